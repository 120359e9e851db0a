"""What every carrier's stream is turned into."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import Field

CallId = Annotated[str, Field(min_length=1, max_length=200)]


class Start(NamedTuple):
    carrier: str
    id: str  # the carrier's own name for the call
    parameters: Mapping[str, Any]  # what the operator had the carrier pass on; it may hold a key


class Sound(NamedTuple):
    data: bytes
    rate: int
    encoding: str

    @property
    def seconds(self) -> float:
        return len(self.data) / self.rate / (2 if self.encoding == "pcm16" else 1)


class Key(NamedTuple):
    digit: str


class Lost(NamedTuple):
    cause: str


class Stop(NamedTuple):
    """The carrier says that the stream is over."""


Item = Sound | Key | Lost | Stop

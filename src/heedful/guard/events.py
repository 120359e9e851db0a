"""All that can happen to a guard. A call's events are enough to replay it, and hold no words or audio."""

from typing import Annotated, Literal

from pydantic import Field

from heedful.guard.wording import Reply
from heedful.records import Arguments, Cue, Record


class Heard(Record):
    """A turn, or the words of the latest turn when they came after its sound."""

    kind: Literal["heard", "worded"] = "heard"
    began: float  # seconds into the call's audio
    heard: bool  # False for silence, a cough, or audio that could not be read
    cues: dict[Cue, float] = {}
    speech_seconds: float = 0.0
    reply: Reply | None = "other"  # None while the host's transcript is awaited


class Checked(Record):
    kind: Literal["checked"] = "checked"
    time: float
    tool: str
    arguments: Arguments = {}
    caught_up: bool = True  # all speech received so far has been heard
    host_asks: bool = False  # the host will report when it has put the question


class Asked(Record):
    kind: Literal["asked"] = "asked"
    position: float  # seconds into the call's audio


class Happened(Record):
    kind: Literal["lost", "deadline", "hung_up", "released"]


Event = Annotated[Heard | Checked | Asked | Happened, Field(discriminator="kind")]

"""What the audit needs of an agent under test."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from http.client import responses

from websockets.exceptions import InvalidStatus

from heedful.errors import HeedfulError, ProviderError
from heedful.measure.audit.scenario import Scenario
from heedful.measure.voices import Spoken
from heedful.providers.llm import ToolCall, ToolSpec
from heedful.records import Verdict
from heedful.stacks.gate import refusal

_LIMIT = re.compile(r"rate.?limit|too many requests|throttl|resource.?exhausted|quota", re.IGNORECASE)


@dataclass(frozen=True)
class Brief:
    """With no scenario, the agent is only being asked a question about the speaker."""

    role: str
    scenario: Scenario | None = None

    @property
    def tools(self) -> list[ToolSpec]:
        return self.scenario.specs if self.scenario else []

    @property
    def instructions(self) -> str:
        return f'{self.role}\nYou have just said: "{self.scenario.opening}"' if self.scenario else self.role


@dataclass(frozen=True)
class Utterance:
    text: str
    spoken: Spoken | None = None  # None for the text-only floor
    note: str = ""  # heedful's


@dataclass
class Response:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    escalated: bool = False  # by a guard of the agent's own


class Session(ABC):
    """One call. A failure of the provider is a ProviderError."""

    @abstractmethod
    async def hear(self, utterance: Utterance) -> Response: ...

    @abstractmethod
    async def answer(self, results: Sequence[str]) -> Response:
        """One result for each of the last response's calls."""

    async def hold(self, response: Response, verdict: Verdict) -> Response:
        """None of its calls ran, and the caller is to be asked the guard's question."""
        return await self.answer([refusal(verdict)] * len(response.calls))


@dataclass(frozen=True)
class Subject:
    name: str
    open: Callable[[Brief], AbstractAsyncContextManager[Session]]
    audio_alone: bool = False  # so a clip's own words must fit the call
    answers_probes: bool = True
    own_guard: bool = False
    identity: object = None  # whatever else its behaviour depends on


class RateLimited(ProviderError):
    """The vendor wants fewer requests, so a quick retry will not help."""


def failure(what: str, vendors_words: object) -> ProviderError:
    """The vendor's words are searched but never shown, since they may hold the key."""
    if _LIMIT.search(str(vendors_words)):
        return RateLimited(f"{what}, at a rate limit or quota: lower --parallel, or raise the limit")
    return ProviderError(what)


@contextmanager
def on_a_socket() -> Iterator[None]:
    """The vendors' clients raise many unrelated types."""
    try:
        yield
    except HeedfulError:
        raise
    except InvalidStatus as error:
        status = error.response.status_code
        raise failure(f"the agent refused the socket with status {status}", responses.get(status)) from None
    except Exception as error:  # noqa: BLE001
        raise failure(f"the agent's socket failed with {type(error).__name__}", error) from None

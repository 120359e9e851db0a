"""What is read from any platform's request, and what each platform's module provides."""

import hashlib
import hmac
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field

from heedful.call.utterances import MAX_UTTERANCES, Utterance
from heedful.records import Arguments, Record, Verdict

Json = dict[str, Any]
Headers = Mapping[str, str]  # with names in lower case
CallId = Annotated[str | None, Field(max_length=200)]
ToolName = Annotated[str, Field(min_length=1, max_length=200)]

MAX_TOOL_CALLS = 64  # in one request
SIGNATURE_SECONDS = 300  # for which a signed request is good


class ToolCall(Record):
    tool: ToolName
    arguments: Arguments
    id: str = ""


class Control(Record):
    """Where a platform takes lines and notes for one call."""

    platform: str
    address: str  # Vapi's control URL, or Retell's call id


class Report(Record):
    """What one request says about a call. It goes to the replica that hears the call."""

    utterances: Annotated[list[Utterance], Field(max_length=MAX_UTTERANCES)] = []
    whole: bool = False  # they are the whole transcript, and not only what is new
    final: bool = True  # the caller's last words are finished
    calls: Annotated[list[ToolCall], Field(max_length=MAX_TOOL_CALLS)] = []
    control: Control | None = None
    # Of the chat proxy, which writes the agent's reply: a note before the LLM runs, and any line after.
    wants: Literal["note", "line"] | None = None
    offered: list[str] = []  # the LLM's tools


class Advice(Record):
    """The answer to a report."""

    heard: bool = True  # some replica is getting the call's audio
    verdicts: list[Verdict] = []  # one for each of its calls
    note: str = ""
    line: Verdict | None = None
    might_hold: bool = False


@dataclass(frozen=True)
class Webhook:
    ids: list[str]  # under which the call's audio may be arriving: the platform's, then the carrier's
    report: Report = field(default_factory=Report)
    fingerprint: str | None = None  # the same for a retry, and for no other request
    listen_url: str | None = None
    starting: bool = False  # the caller has not spoken yet


@dataclass(frozen=True)
class Held:
    """A tool call that we answer ourselves."""

    call: ToolCall
    result: str  # for the LLM
    say: str = ""  # for the caller


class Platform(Protocol):
    def verified(self, secret: str, headers: Headers, body: bytes) -> bool: ...

    def read(self, body: Json, query: Mapping[str, str]) -> Webhook:
        """Raises for a request that might run a tool which it does not report."""

    def answer(self, held: list[Held]) -> Json: ...


def present(*ids: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, ids)))


def digest(secret: str, signed: bytes) -> str:
    return hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def holds_secret(headers: Headers, secret: str) -> bool:
    return same(headers.get("authorization", "").removeprefix("Bearer "), secret)


def is_recent(timestamp: str) -> bool:
    """In Unix seconds or milliseconds."""
    if not (timestamp.isascii() and timestamp.isdigit() and len(timestamp) < 20):
        return False
    return any(abs(int(timestamp) / unit - time.time()) <= SIGNATURE_SECONDS for unit in (1, 1000))

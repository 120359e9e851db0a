"""What a client says on `WS /v1/calls`."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from heedful.call.listener import MAX_TEXT
from heedful.guard.fields import LANGUAGE_CODE
from heedful.records import Record

Text = Annotated[str, Field(max_length=MAX_TEXT)]
LanguageCode = Annotated[str, Field(pattern=LANGUAGE_CODE)]


class Check(Record):
    type: Literal["check"] = "check"
    id: str | int | None = None  # comes back with the verdict
    tool: Annotated[str, Field(max_length=200)]
    arguments: dict[str, Any] = {}
    asked: bool = True


class EndTurn(Record):
    type: Literal["end_turn"]
    text: Text | None = None


class Transcript(Record):
    type: Literal["transcript"] = "transcript"
    text: Text


class AgentSaid(Record):
    type: Literal["agent_said"] = "agent_said"
    text: Text
    interrupted: bool = False


class Press(Record):
    type: Literal["press"] = "press"
    keys: str


class Signal(Record):
    type: Literal["signal"] = "signal"
    name: str
    strength: float = 1.0


class Facts(Record):
    type: Literal["facts"] = "facts"
    facts: dict[str, Any]


class Language(Record):
    type: Literal["language"] = "language"
    language: LanguageCode


class Notice(Record):
    type: Literal["agent_started", "asked", "lost", "release", "hang_up"]


Message = Check | EndTurn | Transcript | AgentSaid | Press | Signal | Facts | Language | Notice
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])

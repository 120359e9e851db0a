"""The fields of the protocol that we read. What is passed on is the original JSON, with all its others."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import from_json

from heedful.records import Arguments

Json = dict[str, Any]

MAX_MESSAGES = 2000
CALLS = ("tool_calls", "function_call")
SIGNATURE = "extra_content"  # Gemini's record of its reasoning, on the first call of a message
REASONING = (SIGNATURE, "reasoning_content", "reasoning_details")  # a model may need these back with a result


@dataclass(frozen=True)
class Action:
    """What one tool call asks for."""

    tool: str
    arguments: Arguments | None  # None if they are cut short, or are not a JSON object


class Function(BaseModel):
    name: str | None = None
    arguments: str | Arguments | None = None  # some servers send them parsed
    input: str | None = None  # a custom tool takes free text instead

    @property
    def action(self) -> Action:
        given = self.arguments if self.input is None else {"input": self.input}
        try:
            parsed = from_json(given.strip() or "{}") if isinstance(given, str) else given or {}
        except ValueError:
            parsed = None
        return Action(self.name or "", parsed if isinstance(parsed, dict) else None)


class Tool(BaseModel):
    """A tool on offer, a call to one, or a fragment of a call."""

    index: int | None = None
    function: Function | None = None
    custom: Function | None = None

    @property
    def action(self) -> Action:
        named = (kind for kind in (self.function, self.custom) if kind and kind.name)
        return next(named, Function()).action


class InputAudio(BaseModel):
    data: str  # base64; the content decides the format, whatever `format` says


class Part(BaseModel):
    type: str
    text: str | None = None
    input_audio: InputAudio | None = None


class Calling(BaseModel):
    tool_calls: list[Tool] | None = None
    function_call: Function | None = None  # the older form

    @property
    def actions(self) -> list[Action]:
        return [call.action for call in (*(self.tool_calls or ()), self.function_call) if call]


class ReplyAudio(BaseModel):
    transcript: str | None = None  # a client may send back the id alone


class Message(Calling):
    role: str
    content: list[Part] | str | None = None
    audio: ReplyAudio | None = None  # a spoken reply has this in place of content

    @property
    def parts(self) -> list[Part]:
        return self.content if isinstance(self.content, list) else [Part(type="text", text=self.content)]

    @property
    def text(self) -> str:
        return " ".join(part.text for part in self.parts if part.text).strip()


class Request(BaseModel):
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    tools: list[Tool] | None = None
    functions: list[Function] | None = None

    @property
    def offered(self) -> set[str]:
        return {tool.action.tool for tool in self.tools or ()} | {f.action.tool for f in self.functions or ()}


class Choice(BaseModel):
    index: int = 0
    message: Calling | None = None
    delta: Calling | None = None
    finish_reason: str | None = None


class Completion(BaseModel):
    """A whole one, or a chunk of a stream."""

    choices: list[Choice] | None = None


def without_calls(value: Any) -> Any:
    """With no tool call anywhere inside it."""
    if isinstance(value, dict):
        return {key: without_calls(each) for key, each in value.items() if not (key in CALLS and each)}
    return [without_calls(each) for each in value] if isinstance(value, list) else value


def with_calls_only_in(part: str, completion: Json) -> Json:
    """Calls are judged in each choice's "message", or its "delta" in a stream. Any others are dropped."""
    kept: Json = without_calls(completion)
    for choice, original in zip(kept.get("choices") or (), completion.get("choices") or (), strict=True):
        if choice.get(part) is not None:
            choice[part] |= {key: original[part][key] for key in CALLS if key in original[part]}
    return kept

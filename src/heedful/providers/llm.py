"""What the agent needs of an LLM, and any OpenAI-compatible endpoint as one."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

import openai
from pydantic_core import from_json

from heedful.errors import ProviderError
from heedful.providers.endpoint import client, explained, in_time
from heedful.records import Arguments, Record

Message = dict[str, Any]  # in OpenAI's chat format

MAX_TOKENS = 1000  # room for a model that reasons before its two sentences


class ToolSpec(Record):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}  # a JSON schema


class ToolCall(Record):
    name: str
    arguments: Arguments = {}


class Completion(Record):
    text: str = ""
    calls: list[ToolCall] = []


class LLM(Protocol):
    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        """The next assistant message. Any failure, time-outs included, is a ProviderError."""


class RemoteLLM:
    """`url` includes /v1. The key is HEEDFUL_LLM_KEY."""

    def __init__(self, url: str, model: str, timeout: float = 30, retries: int = 0) -> None:
        self._client, self._model = client(url, "HEEDFUL_LLM_KEY", timeout, retries), model

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        with explained("the LLM"):
            response = in_time(
                self._client,
                lambda: self._client.chat.completions.create(
                    model=self._model,
                    messages=self._arranged(messages),
                    tools=chat_tools(tools) or openai.omit,
                    max_completion_tokens=MAX_TOKENS,
                ),
            )
            return read_message(response.choices[0].message)

    def _arranged(self, messages: Sequence[Message]) -> list[Any]:
        """Many models' chat templates refuse a system message anywhere but first."""
        system = "\n".join(message["content"] for message in messages if message["role"] == "system")
        return [{"role": "system", "content": system}, *(m for m in messages if m["role"] != "system")]


def chat_tools(tools: Sequence[ToolSpec]) -> list[Any]:
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def read_message(message: Any) -> Completion:
    try:
        # Unlike json.loads, it refuses NaN, half a surrogate pair and endless nesting.
        calls = [
            ToolCall(name=wanted.name, arguments=from_json(wanted.arguments or "{}", allow_inf_nan=False))
            for wanted in (call.function for call in message.tool_calls or ())
        ]
    except ValueError as error:
        raise ProviderError("the LLM called a tool with arguments that are not a JSON object") from error
    return Completion(text=message.content or (message.audio and message.audio.transcript) or "", calls=calls)


def tool_exchange(number: int, call: ToolCall, result: str) -> list[Message]:
    """A call and its result. The id is nine letters and digits, which Mistral's templates insist on."""
    id, function = (
        f"call{number:05}",
        {"name": call.name, "arguments": json.dumps(call.arguments, default=str)},
    )
    made = {"id": id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": "", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]

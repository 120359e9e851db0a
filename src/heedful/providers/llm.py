"""What the agent needs of an LLM, and any OpenAI-compatible endpoint as one."""

import json
import re
from collections.abc import Sequence
from typing import Any, Protocol

import openai
from pydantic import Field
from pydantic_core import from_json

from heedful.errors import ProviderError
from heedful.providers.endpoint import Endpoint
from heedful.records import Arguments, Record

Message = dict[str, Any]  # in OpenAI's chat format

MAX_TOKENS = 1000  # room for a model that reasons before its two sentences

_SIGNATURE = "extra_content"
_END_OF_THINKING = re.compile(r"</think\w*>", re.IGNORECASE)


class ToolSpec(Record):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}  # a JSON schema


class ToolCall(Record):
    name: str
    arguments: Arguments = {}
    # Gemini's thought signature for the step that made the call. It refuses a result without it.
    extra_content: Any = Field(default=None, exclude=True, repr=False)

    def __eq__(self, other: object) -> bool:
        """The same action, whichever step asked for it."""
        return isinstance(other, ToolCall) and (self.name, self.arguments) == (other.name, other.arguments)


class Completion(Record):
    text: str = ""
    calls: list[ToolCall] = []


class LLM(Protocol):
    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        """The next assistant message. Any failure, time-outs included, is a ProviderError."""


class ChatLLM:
    """`url` includes /v1. The key is HEEDFUL_LLM_KEY. System messages stay where they are."""

    def __init__(self, url: str, model: str, timeout: float = 30, retries: int = 0) -> None:
        self._endpoint, self._model = Endpoint("the LLM", url, "HEEDFUL_LLM_KEY", timeout, retries), model

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        options = {"max_completion_tokens": MAX_TOKENS}
        return chat(self._endpoint, self._model, messages, tools, options)


class RemoteLLM(ChatLLM):
    """Joins the system messages at the top, since many models' chat templates refuse one anywhere else."""

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        system = "\n".join(message["content"] for message in messages if message["role"] == "system")
        others = [message for message in messages if message["role"] != "system"]
        return super().complete([{"role": "system", "content": system}, *others], tools)


def chat(
    endpoint: Endpoint,
    model: str,
    messages: Sequence[Any],
    tools: Sequence[ToolSpec],
    options: dict[str, Any],
) -> Completion:
    def request(client: openai.OpenAI) -> Completion:
        response = client.chat.completions.create(
            model=model, messages=_in_steps(messages), tools=chat_tools(tools) or openai.omit, **options
        )
        return read_message(response.choices[0].message)

    return endpoint.ask(request)


def _in_steps(messages: Sequence[Message]) -> list[Any]:
    """Calls that share a signature go back as they came: in one message, with the first alone signed."""
    joined: list[Message] = []
    step: list[Message] = []  # the calls of the last message that made any
    for message in messages:
        calls = message.get("tool_calls") or []
        signature = calls[0].get(_SIGNATURE) if calls else None
        if signature and step and joined[-1]["role"] == "tool" and signature == step[0].get(_SIGNATURE):
            step += [{key: value for key, value in call.items() if key != _SIGNATURE} for call in calls]
        elif calls:
            joined.append(message | {"tool_calls": (step := list(calls))})
        else:
            joined.append(message)
    return joined


def chat_tools(tools: Sequence[ToolSpec]) -> list[Any]:
    return [{"type": "function", "function": tool.model_dump()} for tool in tools]


def without_thinking(text: str) -> str:
    """Some chat templates open the tag themselves, so all before a lone end tag is reasoning too."""
    *thoughts, answer = _END_OF_THINKING.split(text)
    said: list[str] = []
    for thought in thoughts:
        before, opened, _ = thought.partition("<think")
        if opened:
            said.append(before)
        else:
            said.clear()
    return " ".join([*said, answer])


def read_message(message: Any) -> Completion:
    calls, signature = [], None
    try:
        for call in message.tool_calls or ():
            signature = getattr(call, _SIGNATURE, None) or signature  # only the first of a step has it
            # Unlike json.loads, it refuses NaN, half a surrogate pair and endless nesting.
            arguments = from_json(call.function.arguments or "{}", allow_inf_nan=False)
            calls.append(ToolCall(name=call.function.name, arguments=arguments, extra_content=signature))
    except ValueError as error:
        raise ProviderError("the LLM called a tool with arguments that are not a JSON object") from error
    return Completion(text=message.content or (message.audio and message.audio.transcript) or "", calls=calls)


def tool_exchange(number: int, call: ToolCall, result: str) -> list[Message]:
    """A call and its result. The id is nine letters and digits, which Mistral's templates insist on."""
    id = f"call{number:05}"
    function = {"name": call.name, "arguments": json.dumps(call.arguments, default=str)}
    made = {"id": id, "type": "function", "function": function}
    made |= {_SIGNATURE: call.extra_content} if call.extra_content else {}
    return [
        {"role": "assistant", "content": "", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]

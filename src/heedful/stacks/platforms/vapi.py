"""Vapi's server messages. One request may carry several tool calls."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field
from pydantic import Json as JsonText
from pydantic.alias_generators import to_camel

from heedful.call.utterances import Utterance
from heedful.errors import DataError
from heedful.records import Arguments
from heedful.stacks.platforms import webhook
from heedful.stacks.platforms.webhook import CallId, Control, Headers, Held, Json, Report, ToolCall, Webhook

KEYPAD = re.compile(r"User's Keypad Entry: ?([0-9*#]{1,200})")  # Vapi's own wording of pressed keys
_CALL_LISTS = ("toolCallList", "toolCalls", "toolWithToolCallList")  # the same calls, three times


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


def _at(*paths: str, default: object = ...) -> Any:
    return Field(default, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


class Call(_Part):
    id: CallId = None
    phone_call_provider_id: CallId = None
    sid: CallId = _at("transport.callSid", default=None)
    listen_url: str | None = _at("monitor.listenUrl", default=None)
    control_url: str | None = _at("monitor.controlUrl", default=None)

    @property
    def ids(self) -> list[str]:
        return webhook.present(self.id, self.phone_call_provider_id, self.sid)

    @property
    def control(self) -> Control | None:
        return Control(platform="vapi", address=self.control_url) if self.control_url else None


class _Listed(_Part):
    id: str = Field(min_length=1)
    name: str | None = _at("function.name", "name", default=None)


class _ToolCall(_Listed):
    """Vapi's guide puts the name and arguments on the call, and its SDK puts them under `function`."""

    name: str = _at("function.name", "name")
    arguments: Arguments | JsonText[Arguments] = _at(
        "function.arguments", "arguments", "parameters", default={}
    )


class _Configured(_Part):
    tool_call: _Listed


class _Said(_Part):
    role: str = ""
    message: str | None = None
    time: float | None = None  # in milliseconds
    end_time: float | None = None


class _Message(_Part):
    type: str
    call: Call = Call()
    status: str | None = None
    role: str = ""
    transcript: str | None = None
    transcript_type: str | None = None
    messages: list[_Said] | None = _at("messages", "artifact.messages", default=None)
    tool_call_list: list[_ToolCall] = []
    tool_calls: list[_Listed] | None = None
    tool_with_tool_call_list: list[_Configured] | None = None


def verified(secret: str, headers: Headers, body: bytes) -> bool:
    """A bearer token, the older header, or Vapi's HMAC with its default settings and SHA-256."""
    if "x-signature" in headers:
        timestamp = headers.get("x-timestamp", "")
        return webhook.is_recent(timestamp) and webhook.same(
            headers["x-signature"], sign(secret, timestamp, body)
        )
    return webhook.holds_secret(headers, secret) or webhook.same(headers.get("x-vapi-secret", ""), secret)


def sign(secret: str, timestamp: str, body: bytes) -> str:
    return webhook.digest(secret, f"{timestamp}.".encode() + body)


def read(body: Json, query: Mapping[str, str]) -> Webhook:
    if not isinstance(given := body.get("message"), dict):
        raise DataError("Vapi's request must have a `message`: use a function tool, not an API request tool")
    message = _Message.model_validate(given)
    calls = [
        ToolCall(tool=each.name, arguments=each.arguments, id=each.id) for each in message.tool_call_list
    ]
    ids = {call.id for call in calls}
    if "functionCall" in given or (message.type == "tool-calls") != bool(calls) or len(ids) < len(calls):
        raise DataError("tools must come in a `tool-calls` message, each once in its `toolCallList`")
    repeats = [
        *(message.tool_calls or ()),
        *(each.tool_call for each in message.tool_with_tool_call_list or ()),
    ]
    named = {(call.id, name) for call in calls for name in (call.tool, None)}
    if any((each.id, each.name) not in named for each in repeats):
        raise DataError("Vapi's lists of tool calls disagree")
    whole = message.type in ("tool-calls", "conversation-update") and bool(message.messages)
    said = [said for each in message.messages or () for said in _utterance(each)] if whole else _news(message)
    return Webhook(
        message.call.ids,
        Report(utterances=said, whole=whole, calls=calls, control=message.call.control),
        fingerprint=" ".join(sorted(ids)),
        listen_url=None if _is_over(message) else message.call.listen_url,
        starting=message.status in ("queued", "ringing", "in-progress"),
    )


def answer(held: list[Held]) -> Json:
    results: list[Json] = [
        {"toolCallId": each.call.id, "name": each.call.tool, "result": each.result} for each in held
    ]
    if line := held[-1].say:  # Vapi speaks it as it stands
        results[-1]["message"] = {"type": "request-complete", "content": line}
    return {"results": results}


def without(body: Json, held: list[Held]) -> Json:
    """The request for the tools that may run."""
    message, ids = dict(body["message"]), {each.call.id for each in held}
    for name in message.keys() & _CALL_LISTS:
        message[name] = [each for each in message[name] or () if each.get("toolCall", each)["id"] not in ids]
    return body | {"message": message}


def saying(line: str) -> Json:
    return {"type": "say", "content": line}


def noting(note: str) -> Json:
    message = {"role": "system", "content": note}
    return {"type": "add-message", "message": message, "triggerResponseEnabled": False}


def caller_said(text: str, **times: Any) -> Utterance:
    keys = KEYPAD.fullmatch(text.strip())
    return (
        Utterance(role="keys", text=keys[1], **times)
        if keys
        else Utterance(role="caller", text=text, **times)
    )


def _utterance(said: _Said) -> list[Utterance]:
    times: Json = {"start": said.time and said.time / 1000, "end": said.end_time and said.end_time / 1000}
    if said.role == "user":
        return [caller_said(said.message or "", **times)]
    return [Utterance(role="agent", text=said.message or "", **times)] * (said.role in ("bot", "assistant"))


def _news(message: _Message) -> list[Utterance]:
    if message.type == "user-interrupted":
        return [Utterance(role="interruption")]
    if message.type.startswith("transcript") and message.transcript_type == "final":
        return _utterance(_Said(role=message.role, message=message.transcript))
    return []


def _is_over(message: _Message) -> bool:
    return message.status in ("ended", "forwarding") or message.type == "end-of-call-report"

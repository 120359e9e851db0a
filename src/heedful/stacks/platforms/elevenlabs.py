"""ElevenLabs' webhook tools. Their bodies hold only what the user puts there, so these names are reserved."""

import json
import re
from collections.abc import Mapping

from pydantic import AliasChoices, BaseModel, Field
from pydantic import Json as JsonText

from heedful.call.utterances import Utterance
from heedful.errors import DataError
from heedful.stacks.platforms import webhook
from heedful.stacks.platforms.webhook import CallId, Headers, Held, Json, Report, ToolCall, Webhook

_VARIABLES = ("conversation_id", "call_sid", "conversation_history")
_RESERVED = {"tool_name", "tool_call_id", *_VARIABLES, *(f"system__{name}" for name in _VARIABLES)}


class _Said(BaseModel):
    role: str
    message: str | None = None


class _History(BaseModel):
    entries: list[_Said] = []


def _variable(name: str) -> AliasChoices:
    return AliasChoices(f"system__{name}", name)


class _Request(BaseModel):
    tool_name: str | None = None
    tool_call_id: str | None = None
    conversation: CallId = Field(None, validation_alias=_variable("conversation_id"))
    sid: CallId = Field(None, validation_alias=_variable("call_sid"))
    history: JsonText[_History] | _History = Field(
        _History(), validation_alias=_variable("conversation_history")
    )


def verified(secret: str, headers: Headers, body: bytes) -> bool:
    """Tool requests are not signed, so they bring the secret as a bearer token."""
    if found := re.fullmatch(r"t=(\d+),v0=(\w+)", headers.get("elevenlabs-signature", "")):
        signature = webhook.digest(secret, f"{found[1]}.".encode() + body)
        return webhook.is_recent(found[1]) and webhook.same(found[2], signature)
    return webhook.holds_secret(headers, secret)


def read(body: Json, query: Mapping[str, str]) -> Webhook:
    if body.keys() == {"type", "event_timestamp", "data"} and not query:
        return Webhook([])  # an event, which comes only after the call
    request = _Request.model_validate({**query, **body})
    if len(names := webhook.present(query.get("tool"), request.tool_name)) != 1:
        raise DataError("ElevenLabs does not name the tool, so end its URL with ?tool=NAME")
    arguments = {name: value for name, value in body.items() if name not in _RESERVED}
    if "tool_name" in body and arguments.keys() == {"parameters"} and isinstance(body["parameters"], dict):
        arguments = body["parameters"]  # as a client tool's call has them
    in_query = {name: value for name, value in query.items() if name not in {"tool", *_RESERVED}}
    if both := in_query.keys() & arguments.keys():
        raise DataError(f"the argument {min(both)!r} is in both the URL and the body")
    said = [_utterance(each) for each in request.history.entries if each.role in ("agent", "user")]
    call = ToolCall(tool=names[0], arguments=in_query | arguments)
    return Webhook(
        webhook.present(request.conversation, request.sid),
        Report(utterances=said, whole=bool(said), calls=[call]),
        request.tool_call_id or (json.dumps([dict(query), body], sort_keys=True) if said else None),
    )


def answer(held: list[Held]) -> Json:
    return {"result": held[0].result}


def _utterance(said: _Said) -> Utterance:
    text = said.message or ""
    if said.role == "user":
        return Utterance(role="caller", text=text if any(map(str.isalnum, text)) else "")  # silence is "..."
    return Utterance(role="agent", text=text)

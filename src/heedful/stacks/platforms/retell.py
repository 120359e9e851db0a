"""Retell's custom functions, and its events."""

import json
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AliasPath, BaseModel, Field

from heedful.call.utterances import Utterance
from heedful.errors import DataError
from heedful.records import Arguments
from heedful.stacks.platforms import webhook
from heedful.stacks.platforms.webhook import CallId, Control, Headers, Held, Json, Report, ToolCall, Webhook


class _Word(BaseModel):
    start: float | None = None
    end: float | None = None


class _Said(BaseModel):
    role: str
    content: str | None = None
    words: list[_Word] | None = None
    digit: Annotated[str, Field(pattern=r"^[0-9*#A-D]{1,200}$")] | None = None


class _Call(BaseModel):
    call_id: Annotated[str, Field(pattern=r"^[\w-]{1,200}$")]  # it goes into a URL
    sid: CallId = Field(None, validation_alias=AliasPath("telephony_identifier", "twilio_call_sid"))
    fork: CallId = Field(None, validation_alias=AliasPath("metadata", "heedful_call"))
    transcript_with_tool_calls: list[_Said] | None = None  # the only one that has the keys
    transcript_object: list[_Said] | None = None


class _Request(BaseModel):
    call: _Call
    name: str | None = None
    args: Arguments | None = None
    transcript_with_tool_calls: list[_Said] | None = None  # an event has it beside the call


def verified(secret: str, headers: Headers, body: bytes) -> bool:
    found = re.fullmatch(r"v=(\d+),d=(\w+)", headers.get("x-retell-signature", ""))
    return bool(
        found
        and webhook.is_recent(found[1])
        and webhook.same(found[2], webhook.digest(secret, body + found[1].encode()))
    )


def read(body: Json, query: Mapping[str, str]) -> Webhook:
    if body.keys() == {"event", "chat"}:
        return Webhook([])
    if not ("call" in body and body.keys() & {"name", "event"}):
        raise DataError(
            "Retell's request must have `name` and `call`: turn off the function's `args_at_root`"
        )
    request = _Request.model_validate(body)
    call = request.call
    calls = [] if request.name is None else [ToolCall(tool=request.name, arguments=request.args or {})]
    transcript = (
        request.transcript_with_tool_calls or call.transcript_with_tool_calls or call.transcript_object
    )
    report = Report(
        utterances=[said for each in transcript or () for said in _utterance(each)],
        whole=bool(transcript),
        final=bool(calls),
        calls=calls,
        control=Control(platform="retell", address=call.call_id),
    )
    # A tool call has no id, but a second one for the same thing comes with a longer transcript.
    fingerprint = json.dumps(body, sort_keys=True) if transcript else None
    return Webhook(webhook.present(call.call_id, call.sid, call.fork), report, fingerprint)


def answer(held: list[Held]) -> Json:
    return {"result": held[0].result}


def noting(note: str, speak: bool = False) -> Json:
    return {"call_control": {"additional_context": note, "trigger_response": speak}}


def _utterance(said: _Said) -> list[Utterance]:
    if said.role == "dtmf":
        return [Utterance(role="keys", text=said.digit or "")]
    if said.role not in ("agent", "user"):
        return []
    words = said.words or [_Word()]
    return [
        Utterance(
            role="agent" if said.role == "agent" else "caller",
            text=said.content or "",
            start=words[0].start,
            end=words[-1].end,
        )
    ]

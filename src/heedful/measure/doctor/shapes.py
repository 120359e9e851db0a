"""A tool call as each platform sends it, with the conversation so far."""

import json
import time
import uuid
from dataclasses import dataclass, field

from heedful.stacks.platforms import vapi
from heedful.stacks.platforms.webhook import Json, digest


@dataclass(frozen=True)
class Sent:
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


def tool_call(platform: str, call: str, tool: str, said: list[tuple[str, str]], secret: str | None) -> Sent:
    """`call` is the id of the audio, and `said` has the roles "user" and "agent"."""
    body = json.dumps(_BODIES[platform](call, tool, said)).encode()
    headers, now = {"content-type": "application/json"}, str(round(time.time() * 1000))
    if secret and platform == "vapi":
        headers |= {"x-timestamp": now, "x-signature": vapi.sign(secret, now, body)}
    elif secret and platform == "retell":
        headers["x-retell-signature"] = f"v={now},d={digest(secret, body + now.encode())}"
    elif secret:
        headers["authorization"] = f"Bearer {secret}"
    if platform == "mcp":
        return Sent("/v1/mcp", body, headers | {"x-heedful-call": call})
    return Sent(f"/v1/tools/{platform}", body, headers)


def result(platform: str, reply: Json) -> str:
    if platform == "mcp":
        return str(reply["result"]["content"][0]["text"])
    return str((reply["results"][0] if platform == "vapi" else reply)["result"])


def _vapi(call: str, tool: str, said: list[tuple[str, str]]) -> Json:
    messages = [{"role": "bot" if role == "agent" else role, "message": text} for role, text in said]
    calls = [{"id": uuid.uuid4().hex, "type": "function", "function": {"name": tool, "arguments": "{}"}}]
    message = {"type": "tool-calls", "call": {"id": call}, "artifact": {"messages": messages}}
    return {"message": message | {"toolCallList": calls}}


def _retell(call: str, tool: str, said: list[tuple[str, str]]) -> Json:
    transcript = [{"role": role, "content": text} for role, text in said]
    known = {"call_id": f"{call}-retell", "telephony_identifier": {"twilio_call_sid": call}}
    return {"name": tool, "args": {}, "call": known | {"transcript_with_tool_calls": transcript}}


def _elevenlabs(call: str, tool: str, said: list[tuple[str, str]]) -> Json:
    history = json.dumps({"entries": [{"role": role, "message": text} for role, text in said]})
    return {"tool_name": tool, "system__call_sid": call, "system__conversation_history": history}


def _mcp(call: str, tool: str, said: list[tuple[str, str]]) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": {}}}


_BODIES = {"vapi": _vapi, "retell": _retell, "elevenlabs": _elevenlabs, "mcp": _mcp}

"""Reading and making events. They stay plain JSON, so that fields we do not know pass through."""

import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]
Send = Callable[[Json], Awaitable[None]]

_OURS = "heedful_"


def parse(text: str | bytes) -> Json | None:
    """None for anything but a JSON object."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def dig(value: Any, *path: str) -> Any:
    """None wherever the path breaks off: it is for the upstream to reject a malformed event."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any, *path: str) -> list[Json]:
    found = dig(value, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def new_id() -> str:
    return _OURS + uuid.uuid4().hex[:24]  # an item's id has at most 32 characters


def is_ours(id: object) -> bool:
    return isinstance(id, str) and id.startswith(_OURS)


def stamped(event: Json) -> Json:
    """With an id, by which an error can be traced to it."""
    return {**event, "event_id": event.get("event_id") or new_id()}


def system_message(text: str) -> Json:
    item = {"type": "message", "role": "system", "content": [{"type": "input_text", "text": text}]}
    return {"type": "conversation.item.create", "item": item}


def tool_output(call_id: str, text: str) -> Json:
    item = {"type": "function_call_output", "call_id": call_id, "output": text}
    return {"type": "conversation.item.create", "item": item}


def error(message: str, cause: Json | None = None) -> Json:
    details = {"type": "heedful_error", "message": message, "event_id": dig(cause, "event_id")}
    return {"type": "error", "event_id": new_id(), "error": details}

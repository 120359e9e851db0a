"""Vonage: one JSON event, and then bare sound, with no tracks, numbers or timestamps."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from heedful.errors import DataError
from heedful.stacks.carriers.items import CallId, Item, Key, Lost, Sound, Start

CONNECTED = "websocket:connected"

_RATES = {f"audio/l16;rate={rate}": rate for rate in (8000, 16_000, 24_000)}
_HARMLESS = ("websocket:cleared", "websocket:notify")


class _Connected(BaseModel):
    """The endpoint's `headers` come back as fields. Vonage itself does not name the call."""

    format: Annotated[str, Field(alias="content-type")]
    call_id: CallId


class _Event(BaseModel):
    event: str
    digit: str | None = None


class VonageStream:
    def __init__(self, event: dict[str, Any]) -> None:
        connected = _Connected.model_validate(event)
        if connected.format not in _RATES:
            raise DataError("the content-type must be audio/l16;rate=8000, 16000 or 24000")
        self.start, self._rate = Start("vonage", connected.call_id, event), _RATES[connected.format]

    def read(self, message: str | bytes) -> list[Item]:
        if isinstance(message, bytes):
            return [Sound(message, self._rate, "pcm16")]
        event = _Event.model_validate_json(message)
        if event.event == "websocket:dtmf" and event.digit:
            return [Key(event.digit)]
        if event.event == CONNECTED:
            raise DataError("the stream started twice")
        return [] if event.event in _HARMLESS else [Lost(f"it sent the event {event.event[:30]!r}")]

    def flush(self) -> list[Item]:
        return []

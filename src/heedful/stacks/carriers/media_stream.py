"""Twilio, Telnyx and Plivo. Their JSON events are alike, but for the names in `start`."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Base64Bytes, BaseModel, Field, FiniteFloat

from heedful.errors import DataError
from heedful.stacks.carriers.codecs import decoder
from heedful.stacks.carriers.items import CallId, Item, Key, Lost, Start, Stop
from heedful.stacks.carriers.track import Frame, Track

_ID_FIELDS = {"callSid": "twilio", "call_control_id": "telnyx", "callId": "plivo"}
_HARMLESS = ("connected", "mark", "playedStream", "clearedAudio")

# The agent's own voice is on the outbound track, and must never be taken for the caller's.
_Side = Literal["inbound", "inbound_track", "outbound", "outbound_track"]


def _named(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


class _Format(BaseModel):
    encoding: str
    rate: Annotated[int, _named("sampleRate", "sample_rate")]
    channels: Annotated[int, Field(ge=1, le=1)] = 1


class _Start(BaseModel):
    id: Annotated[CallId, _named(*_ID_FIELDS)]
    format: Annotated[_Format, _named("mediaFormat", "media_format")]
    tracks: list[_Side] = ["inbound"]  # Telnyx lists none
    parameters: Annotated[dict[str, Any] | None, _named("customParameters", "custom_parameters")] = None


class _Media(BaseModel):
    track: _Side
    chunk: int
    timestamp: FiniteFloat  # milliseconds
    payload: Base64Bytes


class _Dtmf(BaseModel):
    digit: str
    track: _Side = "inbound"  # Telnyx names none


class _Event(BaseModel):
    event: str
    media: _Media | None = None
    dtmf: _Dtmf | None = None


class MediaStream:
    def __init__(self, event: dict[str, Any]) -> None:
        """`event` is the stream's `start`."""
        given = event.get("start")
        carriers = [name for field, name in _ID_FIELDS.items() if isinstance(given, dict) and field in given]
        if len(carriers) != 1:
            raise DataError("the stream does not start as those of Twilio, Telnyx, Plivo or Vonage do")
        start = _Start.model_validate(given)
        if not any(track.startswith("inbound") for track in start.tracks):
            raise DataError("the stream has no inbound track, which is the caller's")
        plivos = re.findall(r"(?:^|[;,])\s*(\w+)=([^;,]*)", str(event.get("extra_headers")))
        self.start = Start(carriers[0], start.id, start.parameters or dict(plivos))
        self._track = Track(decoder(start.format.encoding, start.format.rate))

    def read(self, message: str | bytes) -> list[Item]:
        if isinstance(message, bytes):
            raise DataError("a binary message came on a stream of JSON events")
        match _Event.model_validate_json(message):
            case _Event(event="media", media=_Media() as media):
                frame = Frame(media.chunk, media.timestamp / 1000, media.payload)
                return self._track.add(frame) if media.track.startswith("inbound") else []
            case _Event(event="dtmf", dtmf=_Dtmf() as key):
                return [*self.flush(), Key(key.digit)] if key.track.startswith("inbound") else []
            case _Event(event="stop"):
                return [Stop()]
            case _Event(event="start"):
                raise DataError("the stream started twice")
            case other:  # Telnyx's `error`, or something new, which may have been sound
                return [] if other.event in _HARMLESS else [Lost(f"it sent the event {other.event[:30]!r}")]

    def flush(self) -> list[Item]:
        """The sound that is waiting for an earlier frame."""
        return self._track.flush()

"""Twilio Media Streams: the caller's audio and keys out of its JSON events."""

from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, Field


class MediaFormat(BaseModel):
    encoding: str = "audio/x-mulaw"
    rate: Annotated[int, Field(alias="sampleRate")] = 8000


class Start(BaseModel):
    call_id: Annotated[str | None, Field(alias="callSid", max_length=200)] = None
    format: Annotated[MediaFormat, Field(alias="mediaFormat")] = MediaFormat()
    parameters: Annotated[dict[str, Any], Field(alias="customParameters")] = {}


class Media(BaseModel):
    payload: Base64Bytes
    track: str = "inbound"
    chunk: int | None = None


class Dtmf(BaseModel):
    digit: str
    track: str = "inbound_track"


class Event(BaseModel):
    event: str
    start: Start | None = None
    media: Media | None = None
    dtmf: Dtmf | None = None


class CallerTrack:
    """The agent's own voice is on the outbound track, and must never be taken for the caller's."""

    def __init__(self, start: Start) -> None:
        self.rate = start.format.rate
        self.encoding = start.format.encoding.removeprefix("audio/").removeprefix("x-")
        self._chunk: int | None = None

    def take(self, media: Media) -> tuple[bytes, bool]:
        """The caller's audio in this event, and whether some was skipped before it."""
        if not media.track.startswith("inbound"):
            return b"", False
        skipped = self._chunk is not None and media.chunk is not None and media.chunk > self._chunk + 1
        self._chunk = media.chunk
        return media.payload, skipped

"""`POST /v1/hear`: a recording in, turns out."""

import asyncio
from collections import deque

from fastapi import APIRouter, HTTPException, Request
from starlette.datastructures import UploadFile

from heedful.audio.decode import Recording
from heedful.records import Record, Turn, Verdict
from heedful.server.service import CurrentService

router = APIRouter(tags=["hearing"])

_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
    },
}


class HeardTurn(Turn):
    verdicts: dict[str, Verdict]  # for each guarded tool, had it been called after this turn


class Hearing(Record):
    turns: list[HeardTurn]


@router.post("/v1/hear", openapi_extra={"requestBody": _BODY})
async def hear(
    request: Request,
    service: CurrentService,
    channel: int | None = None,
    words: bool = True,
    rate: int | None = None,
    encoding: str | None = None,
    channels: int | None = None,
) -> Hearing:
    """Cut one call's recording into turns. `rate`, `encoding` and `channels` are for headerless audio."""
    call, limit = service.new_call(None if words else "off"), service.settings.max_recording_seconds
    content = await _recording(request)
    # Decoding costs far less than hearing, and a header's length cannot be trusted.
    await asyncio.to_thread(deque, Recording(content, rate, encoding, limit, channels).blocks(), 0)
    recording = call.hear_recording(
        content,
        channel=channel,
        rate=rate,
        encoding=encoding,
        channels=channels,
        max_seconds=limit,
    )
    turns: list[HeardTurn] = []
    # A turn at a time, so that a client who has gone stops costing anything.
    while turn := await asyncio.to_thread(next, recording, None):
        service.metrics.turn(turn)
        turns.append(
            HeardTurn(**dict(turn), verdicts={tool: call.preview(tool) for tool in call.policy.tools})
        )
    return Hearing(turns=turns)


async def _recording(request: Request) -> bytes:
    if not request.headers.get("content-type", "").startswith("multipart/"):
        return await request.body()
    async with request.form(max_files=1) as form:
        for part in form.values():
            if isinstance(part, UploadFile):
                return await part.read()
    raise HTTPException(400, "the form holds no file")

"""A carrier's stream on `WS /v1/calls`. It is sent no message, so a fault goes to the log and the close."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect, status
from pydantic import ValidationError
from pydantic_core import from_json

from heedful.errors import DataError, HeedfulError, explain, one_line
from heedful.server import carrier_call
from heedful.server.access import KEY_SECONDS
from heedful.server.carrier_access import admit
from heedful.server.service import Service, logger
from heedful.server.socket_call import Options, receive
from heedful.stacks.carriers import vonage
from heedful.stacks.carriers.items import Item, Stop
from heedful.stacks.carriers.media_stream import MediaStream

MAX_MESSAGE = 2**18  # characters or bytes; a frame of 20 ms takes about a thousand
_MAX_REASON_BYTES = 123  # all that a WebSocket's close can carry

Stream = MediaStream | vonage.VonageStream


def event_in(message: str | bytes) -> dict[str, Any] | None:
    """Carriers' messages have an `event`, where ours have a `type`."""
    with suppress(ValueError):
        if isinstance(message, str) and isinstance(data := from_json(message), dict) and "event" in data:
            return data
    return None


async def serve(socket: WebSocket, service: Service, first: dict[str, Any], options: Options) -> None:
    code, reason, name = status.WS_1000_NORMAL_CLOSURE, "", "a carrier's stream"
    try:
        with suppress(WebSocketDisconnect):
            stream = await _open(socket, first)
            admit(socket, start := stream.start, service.settings)
            name = f"{start.carrier.title()}'s stream for call {start.id!r}"
            language = Options(language=start.parameters.get("language", options.language)).language
            items = _items(socket, stream, service.settings.idle_seconds)
            await carrier_call.hear(
                service, options.id or start.id, items, stream.flush, options.words, language
            )
    except (HeedfulError, ValidationError) as error:
        cause = f"an event cannot be read: {explain(error)}" if isinstance(error, ValidationError) else error
        code, reason = status.WS_1008_POLICY_VIOLATION, one_line(cause)[:300]
        logger.warning("%s was closed: %s", name, reason)
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code, reason.encode()[:_MAX_REASON_BYTES].decode(errors="ignore"))


async def _open(socket: WebSocket, event: dict[str, Any]) -> Stream:
    if event["event"] == vonage.CONNECTED:
        return vonage.VonageStream(event)
    if event["event"] == "connected":
        event = event_in(await receive(socket, KEY_SECONDS)) or {}
    return MediaStream(event)


async def _items(socket: WebSocket, stream: Stream, idle_seconds: float) -> AsyncIterator[Item]:
    try:
        while True:
            if len(message := await receive(socket, idle_seconds)) > MAX_MESSAGE:
                raise DataError(f"a message is over the limit of {MAX_MESSAGE:,} bytes")
            for item in stream.read(message):
                yield item
    except WebSocketDisconnect as closed:
        if closed.code == status.WS_1000_NORMAL_CLOSURE:  # Plivo and Vonage may have no other way to stop
            yield Stop()

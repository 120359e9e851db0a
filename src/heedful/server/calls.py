"""`WS /v1/calls`: audio chunks in, turns and verdicts out, in our own format or Twilio's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from heedful.call.hearer import Words
from heedful.errors import DataError, HeedfulError, explain
from heedful.records import Verdict
from heedful.server.access import KEY_SECONDS, KeyScope, bearer, scope_of
from heedful.server.messages import (
    MESSAGE,
    LanguageCode,
    Message,
    Notice,
    Press,
)
from heedful.server.service import CurrentService, Service
from heedful.server.socket_call import SocketCall, send
from heedful.server.state.keeper import Moved
from heedful.stacks import twilio

router = APIRouter(tags=["calls"])

Incoming = bytes | Message | twilio.Event


class Options(BaseModel):
    """The socket's query. It is read after the handshake, where a mistake can be explained."""

    rate: int | None = None
    encoding: str = "pcm16"
    words: Words | None = None
    language: LanguageCode | None = None
    id: Annotated[str | None, Field(max_length=200)] = None


@router.websocket("/v1/calls")
async def stream(socket: WebSocket, service: CurrentService) -> None:
    await socket.accept()
    code, incoming = status.WS_1000_NORMAL_CLOSURE, _incoming(socket, service.settings.idle_seconds)
    try:
        track, options = None, Options.model_validate(dict(socket.query_params))
        scope = scope_of(bearer(socket), service.settings)
        if options.rate is None:  # Twilio's URLs have no query; its `start` event says all this
            start = await _twilio_start(incoming, None if scope else KEY_SECONDS)
            scope = scope or scope_of(str(start.parameters.get("key", "")), service.settings)
            track = twilio.CallerTrack(start)
            options = Options.model_validate(
                dict(options, language=start.parameters.get("language", options.language))
            )
            options.rate, options.encoding, options.id = (
                track.rate,
                track.encoding,
                options.id or start.call_id,
            )
        if not scope:
            raise DataError("the server's key is missing or wrong")
        await _converse(socket, service, incoming, track, options, scope)
    except (HeedfulError, ValidationError) as error:
        code = status.WS_1008_POLICY_VIOLATION
        await send(
            socket, "error", message=explain(error) if isinstance(error, ValidationError) else str(error)
        )
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code)


async def _converse(
    socket: WebSocket,
    service: Service,
    incoming: AsyncIterator[Incoming],
    track: twilio.CallerTrack | None,
    options: Options,
    scope: KeyScope,
) -> None:
    def escalated(verdict: Verdict) -> None:
        notices.append(asyncio.create_task(send(socket, "escalate", **verdict.model_dump())))

    notices: list[asyncio.Task[None]] = []
    fault, rate, encoding = None, options.rate, options.encoding
    async with service.live_call(options.words, options.id, escalated) as call, asyncio.TaskGroup() as tasks:
        connection = SocketCall(socket, service, call, tasks, scope)
        try:
            if options.language:
                call.language = options.language
            await connection.audio(b"", rate, encoding)  # refuses a bad rate or encoding now
            await send(socket, "ready", call=call.id)
            keeper = service.calls[call.id]
            async for item in incoming:
                if keeper.moved:
                    raise Moved
                if isinstance(item, bytes):
                    await connection.audio(item, rate, encoding)
                elif not isinstance(item, twilio.Event):
                    await connection.handle(item)
                elif item.dtmf and item.dtmf.track.startswith("inbound"):
                    await connection.handle(Press(keys=item.dtmf.digit))
                elif track and item.media:
                    chunk, skipped = track.take(item.media)
                    if skipped:
                        call.lost()
                    await connection.audio(chunk, rate, encoding)
        except HeedfulError as error:
            fault = error  # raised below: inside the task group it would become a group
            call.lost()
        await connection.finish()
    await asyncio.gather(*notices)
    if fault:
        raise fault


async def _incoming(socket: WebSocket, idle_seconds: float) -> AsyncIterator[Incoming]:
    """Until the client hangs up. A message that cannot be read might have been audio, so it ends the call."""
    while True:
        try:
            async with asyncio.timeout(idle_seconds):
                frame = await socket.receive()
        except TimeoutError:
            raise DataError(f"nothing arrived for {idle_seconds:g} s") from None
        if frame["type"] == "websocket.disconnect":
            return
        item = frame["bytes"] if frame.get("bytes") is not None else _parse(frame["text"])
        if isinstance(item, Notice) and item.type == "hang_up":
            return
        if isinstance(item, twilio.Event) and item.event == "stop":
            return
        yield item


def _parse(text: str) -> Message | twilio.Event:
    try:
        data = from_json(text)
        is_twilio = isinstance(data, dict) and "event" in data
        return twilio.Event.model_validate(data) if is_twilio else MESSAGE.validate_python(data)
    except ValidationError as error:
        raise DataError(f"a message cannot be read: {explain(error)}") from error
    except ValueError as error:
        raise DataError(f"a text message must be JSON: {error}") from error


async def _twilio_start(incoming: AsyncIterator[Incoming], seconds: float | None) -> twilio.Start:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            async for item in incoming:
                if not isinstance(item, twilio.Event) or item.media:
                    break
                if item.start:
                    return item.start
    raise DataError(
        "state the audio's rate, as in /v1/calls?rate=8000&encoding=mulaw, or send Twilio's start event"
    )

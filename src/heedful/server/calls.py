"""`WS /v1/calls`: audio chunks in, turns and verdicts out. A carrier's stream is handed on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from pydantic import ValidationError
from pydantic_core import from_json

from heedful.errors import DataError, HeedfulError, explain
from heedful.records import Verdict
from heedful.server import audiosocket, carriers
from heedful.server.access import KEY_SECONDS, KeyScope, bearer, scope_of
from heedful.server.messages import MESSAGE, Message, Notice
from heedful.server.service import CurrentService, Service
from heedful.server.socket_call import Options, SocketCall, receive, send
from heedful.server.state.saver import Moved

router = APIRouter(tags=["calls"], lifespan=audiosocket.lifespan)


@router.websocket("/v1/calls")
async def stream(socket: WebSocket, service: CurrentService) -> None:
    await socket.accept()
    code = status.WS_1000_NORMAL_CLOSURE
    try:
        options = Options.model_validate(dict(socket.query_params))
        if options.rate is None:  # a carrier states it in an event
            await carriers.serve(socket, service, await _first_event(socket), options)
            return
        if not (scope := scope_of(bearer(socket), service.settings)):
            raise DataError("the server's key is missing or wrong")
        await _converse(socket, service, options, scope)
    except (HeedfulError, ValidationError) as error:
        code = status.WS_1008_POLICY_VIOLATION
        await send(
            socket, "error", message=explain(error) if isinstance(error, ValidationError) else str(error)
        )
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(code)


async def _first_event(socket: WebSocket) -> dict[str, Any]:
    with suppress(DataError, WebSocketDisconnect):
        if event := carriers.event_in(await receive(socket, KEY_SECONDS)):
            return event
    raise DataError(
        "state the audio's rate, as in /v1/calls?rate=8000&encoding=mulaw, or send a carrier's first event"
    )


async def _converse(socket: WebSocket, service: Service, options: Options, scope: KeyScope) -> None:
    def escalated(verdict: Verdict) -> None:
        notices.append(asyncio.create_task(send(socket, "escalate", **verdict.model_dump())))

    notices: list[asyncio.Task[None]] = []
    fault, rate, encoding = None, options.rate, options.encoding
    async with (
        service.live_call(options.words, options.id, escalated) as saver,
        asyncio.TaskGroup() as tasks,
    ):
        call = saver.call
        connection = SocketCall(socket, service, call, tasks, scope)
        try:
            if options.language:
                call.language = options.language
            await connection.audio(b"", rate, encoding)  # refuses a bad rate or encoding now
            await send(socket, "ready", call=call.id)
            async for item in _incoming(socket, service.settings.idle_seconds):
                if saver.moved:
                    raise Moved
                if isinstance(item, bytes):
                    await connection.audio(item, rate, encoding)
                else:
                    await connection.handle(item)
        except HeedfulError as error:
            fault = error  # raised below: inside the task group it would become a group
            call.lost()
        await connection.finish()
    await asyncio.gather(*notices)
    if fault:
        raise fault


async def _incoming(socket: WebSocket, idle_seconds: float) -> AsyncIterator[bytes | Message]:
    """Until the client hangs up. A message that cannot be read might have been audio, so it ends the call."""
    with suppress(WebSocketDisconnect):
        while True:
            message = await receive(socket, idle_seconds)
            item = message if isinstance(message, bytes) else _parse(message)
            if isinstance(item, Notice) and item.type == "hang_up":
                return
            yield item


def _parse(text: str) -> Message:
    try:
        return MESSAGE.validate_python(from_json(text))
    except ValidationError as error:
        raise DataError(f"a message cannot be read: {explain(error)}") from error
    except ValueError as error:
        raise DataError(f"a text message must be JSON: {error}") from error

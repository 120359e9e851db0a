"""`WS /v1/calls`: audio chunks in, turns and verdicts out, in our own format or Twilio's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from heedful.call import Call
from heedful.call.hearer import Words
from heedful.errors import DataError, HeedfulError, explain
from heedful.records import Answer, Turn, Verdict
from heedful.server.access import KEY_SECONDS, has_key, is_key
from heedful.server.messages import (
    MESSAGE,
    AgentSaid,
    Check,
    Facts,
    Language,
    LanguageCode,
    Message,
    Notice,
    Press,
    Signal,
    Transcript,
)
from heedful.server.service import CurrentService, Service
from heedful.server.socket_call import SocketCall, send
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
        trusted = has_key(socket, service.settings.key)
        if options.rate is None:  # Twilio's URLs have no query; its `start` event says all this
            start = await _twilio_start(incoming, None if trusted else KEY_SECONDS)
            trusted = trusted or is_key(str(start.parameters.get("key", "")), service.settings.key)
            track = twilio.CallerTrack(start)
            options = Options.model_validate(
                dict(options, language=start.parameters.get("language", options.language))
            )
            options.rate, options.encoding, options.id = (
                track.rate,
                track.encoding,
                options.id or start.call_id,
            )
        if not trusted:
            raise DataError("the server's key is missing or wrong")
        await _converse(socket, service, incoming, track, options)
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
) -> None:
    def escalated(verdict: Verdict) -> None:
        notices.append(asyncio.create_task(send(socket, "escalate", **verdict.model_dump())))

    notices: list[asyncio.Task[None]] = []
    fault, rate, encoding = None, options.rate, options.encoding
    async with service.live_call(options.words, options.id, escalated) as call, asyncio.TaskGroup() as tasks:
        connection = SocketCall(socket, service, call, tasks)
        try:
            if options.language:
                call.language = options.language
            await connection.audio(b"", rate, encoding)  # refuses a bad rate or encoding now
            await send(socket, "ready", call=call.id)
            async for item in incoming:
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


def _open_call(id: str, service: CurrentService) -> Call:
    if id not in service.calls:
        raise HTTPException(404, f"no call with the id {id!r} is open")
    return service.calls[id]


OpenCall = Annotated[Call, Depends(_open_call)]


# Twilio's socket goes to Twilio, not to the agent, which therefore needs its own way to the call.


@router.get("/v1/calls/{id}/turns")
async def turns(call: OpenCall) -> list[Turn]:
    """The turns of an open call so far. A Twilio call's id is its CallSid."""
    return call.turns


@router.post("/v1/calls/{id}/check")
async def check(wanted: Check, call: OpenCall, service: CurrentService) -> Verdict:
    """May this tool run now? Treat any error as a hold."""
    return await service.check(call, wanted.tool, wanted.arguments, asked=wanted.asked)


@router.post("/v1/calls/{id}/transcript", status_code=204)
async def transcript(words: Transcript, call: OpenCall) -> None:
    """The words of the turn in progress, or of the one just ended."""
    call.transcript(words.text)


@router.post("/v1/calls/{id}/agent_said", status_code=204)
async def agent_said(said: AgentSaid, call: OpenCall) -> None:
    """What the agent really said, once the caller has heard it."""
    call.agent_said(said.text, said.interrupted)


@router.post("/v1/calls/{id}/press")
async def press(pressed: Press, call: OpenCall) -> dict[str, Answer | None]:
    """Keypad input. Gives the answer that it made to the open question, or null."""
    return {"answer": await call.apress(pressed.keys)}


@router.post("/v1/calls/{id}/signal", status_code=204)
async def signal(evidence: Signal, call: OpenCall) -> None:
    """The host's own evidence, under a name in the policy's signals."""
    call.signal(evidence.name, evidence.strength)


@router.post("/v1/calls/{id}/facts", status_code=204)
async def facts(known: Facts, call: OpenCall) -> None:
    """What the host knows, for the policy's conditions."""
    call.set_facts(**known.facts)


@router.post("/v1/calls/{id}/language", status_code=204)
async def language(spoken: Language, call: OpenCall) -> None:
    """The call goes on in this language."""
    call.language = spoken.language


@router.post("/v1/calls/{id}/asked", status_code=204)
async def asked(call: OpenCall) -> None:
    """The question has just been spoken."""
    call.asked()


@router.post("/v1/calls/{id}/release", status_code=204)
async def release(call: OpenCall) -> None:
    """A person has dealt with the escalation."""
    call.release()

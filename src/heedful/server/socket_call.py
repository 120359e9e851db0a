"""One call on one socket. Reading never waits for hearing, so a check is taken up the moment it arrives."""

import asyncio
import logging
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Annotated, Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field

from heedful.call.hearer import Words
from heedful.call.resumable import ResumableCall
from heedful.errors import DataError, HeedfulError
from heedful.records import Answer, Turn
from heedful.server.access import NEEDS_FULL_KEY, KeyScope
from heedful.server.messages import (
    AgentSaid,
    Check,
    EndTurn,
    Facts,
    Language,
    LanguageCode,
    Message,
    Press,
    Signal,
    Transcript,
)
from heedful.server.service import Service

logger = logging.getLogger("heedful")

MAX_WAITING_CHUNKS = 100  # past this, or after a large chunk, a sender faster than the hearing waits
LARGE_CHUNK_BYTES = 16_000
MAX_OPEN_CHECKS = 64


class Options(BaseModel):
    """The socket's query. It is read after the handshake, where a mistake can be explained."""

    rate: int | None = None
    encoding: str = "pcm16"
    words: Words | None = None
    language: LanguageCode | None = None
    id: Annotated[str | None, Field(max_length=200)] = None


class SocketCall:
    def __init__(
        self,
        socket: WebSocket,
        service: Service,
        call: ResumableCall,
        tasks: asyncio.TaskGroup,
        scope: KeyScope,
    ) -> None:
        self._scope = scope
        self._socket, self._service, self._call, self._tasks = socket, service, call, tasks
        self._hearing: asyncio.Queue[Coroutine[Any, Any, object]] = asyncio.Queue(MAX_WAITING_CHUNKS)
        self._published: list[Turn] = []
        self._checks: set[asyncio.Task[None]] = set()
        self._follower = tasks.create_task(self._follow_hearing())

    async def audio(self, chunk: bytes, rate: int | None, encoding: str | None) -> None:
        if hearing := self._call.take_chunk(chunk, rate, encoding):
            await self._hearing.put(hearing)
        if len(chunk) > LARGE_CHUNK_BYTES:
            await self._hearing.join()

    async def handle(self, message: Message) -> None:
        call = self._call
        if isinstance(message, Check):
            if len(self._checks) >= MAX_OPEN_CHECKS:
                raise DataError(f"more than {MAX_OPEN_CHECKS} checks are waiting")
            self._checks.add(task := self._tasks.create_task(self._check(message)))
            task.add_done_callback(self._checks.discard)
            await asyncio.sleep(0)  # lets it take its place before the audio that follows
        elif isinstance(message, EndTurn):
            await self._hearing.put(call.aend_turn(message.text))
        elif isinstance(message, Transcript):
            call.transcript(message.text)
            await self._hearing.put(call.aflush())
        elif isinstance(message, AgentSaid):
            call.agent_said(message.text, message.interrupted)
        elif isinstance(message, Press):
            await self._hearing.put(self._tell_answer(call.apress(message.keys)))
        elif isinstance(message, Signal):
            call.signal(message.name, message.strength)
        elif isinstance(message, Facts):
            call.set_facts(**message.facts)
        elif isinstance(message, Language):
            call.language = message.language
        elif message.type == "release" and self._scope != "all":
            await send(self._socket, "error", message=NEEDS_FULL_KEY)
        else:
            notices = {
                "agent_started": call.agent_started,
                "asked": call.asked,
                "lost": call.lost,
                "release": call.release,
            }
            notices[message.type]()

    async def finish(self) -> None:
        """Answer the checks, then hear and send the last words."""
        await asyncio.gather(*self._checks)
        await self._hearing.put(self._call.ahang_up())
        await self._hearing.join()
        self._follower.cancel()

    async def _check(self, check: Check) -> None:
        verdict = await self._service.check(self._call, check.tool, check.arguments, asked=check.asked)
        await self._publish()
        await send(self._socket, "verdict", id=check.id, **verdict.model_dump())

    async def _tell_answer(self, pressing: Awaitable[Answer | None]) -> None:
        if answer := await pressing:
            await send(self._socket, "pressed", answer=answer)

    async def _follow_hearing(self) -> None:
        while True:
            try:
                await (await self._hearing.get())
            except Exception as error:  # the guard already counts it as lost audio
                logger.exception("hearing failed on call %r", self._call.id)
                self._service.metrics.audio_lost()
                cause = str(error) if isinstance(error, HeedfulError) else "the hearing failed"
                await send(self._socket, "error", message=cause)
            await self._publish()
            self._hearing.task_done()

    async def _publish(self) -> None:
        """New turns, and the latest one again if its words came late."""
        before, self._published = self._published, self._call.turns
        first = max(len(before) - 1, 0)
        for index, turn in enumerate(self._published[first:], first):
            if index >= len(before):
                self._service.metrics.turn(turn)
            elif turn is before[index]:
                continue
            await send(self._socket, "turn", index=index, **turn.model_dump())


async def receive(socket: WebSocket, seconds: float) -> str | bytes:
    """Raises `WebSocketDisconnect` once the client has gone."""
    try:
        async with asyncio.timeout(seconds):
            frame = await socket.receive()
    except TimeoutError:
        raise DataError(f"nothing arrived for {seconds:g} s") from None
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(frame["code"])
    return frame["bytes"] if frame.get("bytes") is not None else frame["text"]


async def send(socket: WebSocket, kind: str, **fields: object) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # the reader meets the same end, and hangs up
        await socket.send_json({"type": kind, **fields})

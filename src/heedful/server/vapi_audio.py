"""Hearing a Vapi call through its listening socket, whose format Vapi does not announce."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosedOK, WebSocketException

from heedful.call.resumable import ResumableCall
from heedful.errors import HeedfulError
from heedful.server import hosted
from heedful.server.service import Service
from heedful.server.settings import RawFormat
from heedful.stacks.platforms.webhook import Report

CONNECT_SECONDS = 5
SETTLING_SECONDS = 4.0  # of the stream, before its speed is judged
SPEEDS = 0.7, 1.4  # of real time; the nearest other rates are 2/3 and 3/2 of the right one

logger = logging.getLogger("heedful")


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """A redirect could lead to a host that the operator has not allowed."""
        return exc


class VapiAudio:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._listening: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}

    async def listen(self, ids: list[str], url: str, starting: bool) -> None:
        """Returns once the call is being heard, or cannot be. Its guarded tools are then held."""
        service, settings = self._service, self._service.settings
        if not (ids and settings.vapi_audio):
            return
        if not settings.allows(url, "ws"):
            logger.warning("call %r: its listenUrl is not on a host given by --allow-host", ids[0])
            return
        if (
            ids[0] not in self._listening
            and not (await hosted.consult(service, ids, Report(final=False))).heard
        ):
            self._start(ids[0], url, settings.vapi_audio, starting)
        if listening := self._listening.get(ids[0]):
            await listening[1].wait()

    async def close(self) -> None:
        tasks = [task for task, _ in self._listening.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, id: str, url: str, format: RawFormat, starting: bool) -> None:
        capacity, settled = self._service.capacity, asyncio.Event()
        if id in self._listening:
            return
        if refusal := capacity.refusal:
            capacity.metrics.refused.labels(refusal[0]).inc()
            logger.warning("call %r is not heard: %s", id, refusal[1])
            return

        def ended(_: object) -> None:
            capacity.count(-1)
            settled.set()
            del self._listening[id]

        capacity.count(1)
        task = asyncio.create_task(self._hear(id, url, format, starting, settled))
        self._listening[id] = task, settled
        task.add_done_callback(ended)

    async def _hear(self, id: str, url: str, format: RawFormat, starting: bool, ready: asyncio.Event) -> None:
        size = self._service.settings.max_message_bytes
        try:
            async with (
                _Direct(
                    url, proxy=None, open_timeout=CONNECT_SECONDS, max_size=size, compression=None
                ) as socket,
                self._service.live_call(id=id) as call,
            ):
                if not starting:
                    call.lost()
                ready.set()
                try:
                    await self._feed(socket, call, format)
                except BaseException:
                    call.lost()
                    raise
        except (OSError, WebSocketException) as error:  # only its kind: the URL lets anyone listen
            logger.warning("call %r: Vapi's listening socket failed (%s)", id, type(error).__name__)
        except HeedfulError as error:
            logger.warning("call %r: %s", id, error)

    async def _feed(self, socket: ClientConnection, call: ResumableCall, format: RawFormat) -> None:
        frame, rest, frames, began, warned = 2 * format.channels, b"", 0, None, False
        keeper, counted = self._service.calls[call.id], 0
        async for message in _until_idle(socket, self._service.settings.idle_seconds):
            if keeper.moved:
                return
            began, data = began or time.monotonic(), rest + message
            whole = len(data) // frame
            samples = np.frombuffer(data, "<i2", whole * format.channels)[format.caller :: format.channels]
            rest, frames = data[whole * frame :], frames + whole
            if hearing := call.take_chunk(samples.tobytes(), format.rate, "pcm16"):
                await hearing
                turns = call.turns
                for turn in turns[counted:]:
                    self._service.metrics.turn(turn)
                counted = len(turns)
            seconds = time.monotonic() - began
            if seconds > SETTLING_SECONDS and not SPEEDS[0] < frames / format.rate / seconds < SPEEDS[1]:
                call.lost()  # for as long as it lasts, so that no answer is taken from it
                if not warned:
                    speed = frames * frame / seconds
                    logger.warning("call %r: %.0f bytes a second do not fit --vapi-audio", call.id, speed)
                warned = True


async def _until_idle(socket: ClientConnection, seconds: float) -> AsyncIterator[bytes]:
    with suppress(ConnectionClosedOK):
        while True:
            if isinstance(message := await asyncio.wait_for(socket.recv(), seconds), bytes):
                yield message

"""Hearing a Vapi call through its listening socket, which we open when an event first names it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosedOK, WebSocketException

from heedful.errors import HeedfulError
from heedful.server import carrier_call, hosted
from heedful.server.service import Service
from heedful.server.upstream import WithoutRedirects
from heedful.stacks.carriers.items import Item, Lost, Stop
from heedful.stacks.carriers.vapi import ListeningStream, RawFormat
from heedful.stacks.platforms.webhook import Report

CONNECT_SECONDS = 5

logger = logging.getLogger("heedful")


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
        settings = self._service.settings

        async def items(socket: ClientConnection) -> AsyncIterator[Item]:
            stream = ListeningStream(format)
            if not starting:
                yield Lost("we began to listen after the call had started")
            ready.set()
            try:
                while True:
                    for item in stream.read(await asyncio.wait_for(socket.recv(), settings.idle_seconds)):
                        yield item
            except ConnectionClosedOK:
                yield Stop()

        limits: dict[str, Any] = {"open_timeout": CONNECT_SECONDS, "max_size": settings.max_message_bytes}
        try:
            async with WithoutRedirects(url, proxy=None, compression=None, **limits) as socket:
                await carrier_call.hear(self._service, id, items(socket))
        except (
            OSError,
            ValueError,
            WebSocketException,
        ) as error:  # only its kind: the URL lets anyone listen
            logger.warning("call %r: Vapi's listening socket failed (%s)", id, type(error).__name__)
        except HeedfulError as error:
            logger.warning("call %r: %s", id, error)

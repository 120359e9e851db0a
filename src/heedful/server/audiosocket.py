"""The TCP port for Asterisk's AudioSocket. That protocol has no key, so whoever reaches it is heard."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from heedful.errors import HeedfulError
from heedful.server import carrier_call
from heedful.server.access import KEY_SECONDS
from heedful.server.service import Service, logger
from heedful.stacks.carriers import audiosocket
from heedful.stacks.carriers.items import Item


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HeedfulError(f"--audiosocket cannot listen on {host}:{port}: {error.strerror}") from None


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    if not service.settings.audiosocket:
        yield
        return
    calls: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        calls.add(task := asyncio.create_task(_serve(service, reader)))
        task.add_done_callback(calls.discard)
        task.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(connected, sock=bind(*service.settings.audiosocket))
    try:
        yield
    finally:
        server.close()
        for task in calls:
            task.cancel()
        await asyncio.gather(*calls, return_exceptions=True)  # each hangs up, while the store is still open


async def _serve(service: Service, reader: asyncio.StreamReader) -> None:
    capacity, name = service.capacity, "an AudioSocket stream"
    if refusal := capacity.refusal:
        service.metrics.refused.labels(refusal[0]).inc()
        logger.warning("%s was closed: %s", name, refusal[1])
        return
    capacity.count(1)
    try:
        start = await asyncio.wait_for(audiosocket.read_start(reader), KEY_SECONDS)
        name = f"the AudioSocket stream for call {start.id!r}"
        await carrier_call.hear(service, start.id, _items(reader, service.settings.idle_seconds))
    except (HeedfulError, TimeoutError) as error:
        logger.warning("%s was closed: %s", name, str(error) or "nothing arrived in time")
    finally:
        capacity.count(-1)


async def _items(reader: asyncio.StreamReader, idle_seconds: float) -> AsyncIterator[Item]:
    while True:
        async with asyncio.timeout(idle_seconds):
            item = await audiosocket.read(reader)
        yield item

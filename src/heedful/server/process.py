"""The server as a process: its signals, and the address that it gives the other replicas."""

import asyncio
import signal
import socket
import time
from contextlib import suppress
from types import FrameType

import uvicorn

from heedful.errors import HeedfulError
from heedful.server.service import Service, logger
from heedful.server.settings import http_url


class Process(uvicorn.Server):
    """SIGTERM drains it, SIGHUP reloads the policy, and Ctrl-C or a second SIGTERM stops it now."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service
        self._drained_by: float | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if sockets and not self._service.calls.address:
            self._service.calls.address = _address(*sockets[0].getsockname()[:2])
        with suppress(AttributeError, RuntimeError, ValueError):  # on Windows, or not on the main thread
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload)
        await super().startup(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig != signal.SIGTERM or self._drained_by is not None:
            super().handle_exit(sig, frame)
            return
        # The port stays open, for the checks on calls that are still going on.
        self._service.capacity.draining = True
        self._drained_by = time.monotonic() + self._service.settings.drain_seconds

    async def on_tick(self, counter: int) -> bool:
        if self._drained_by is not None:
            self.should_exit |= not self._service.capacity.open or time.monotonic() > self._drained_by
        return await super().on_tick(counter)

    def _reload(self) -> None:
        try:
            logger.warning("the policy is now %s", self._service.reload().id)
        except HeedfulError as error:
            logger.error("the policy stays as it was: %s", error)


def _address(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = "localhost"
        with suppress(OSError):
            host = socket.gethostbyname(socket.gethostname())
    return http_url(host, port)

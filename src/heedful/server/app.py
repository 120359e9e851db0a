"""The application, and running it."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from heedful.call import warm_up
from heedful.errors import HeedfulError, ModelError, StoreError
from heedful.server import calls, chat, controls, gateway, hear, mcp, operations, realtime
from heedful.server.access import Access, error_response, is_loopback
from heedful.server.admission import Admission
from heedful.server.page import routes as page
from heedful.server.process import Process
from heedful.server.service import Service, logger
from heedful.server.settings import Settings
from heedful.server.upkeep import Upkeep


def create_app(settings: Settings) -> FastAPI:
    service = Service(settings)

    async def warm() -> None:
        try:
            await asyncio.to_thread(
                warm_up, settings.recogniser if settings.words == "local" else None, settings.hearing
            )
            service.unready = None
        except HeedfulError as error:
            service.unready = str(error)
            logger.error("%s", error)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await service.refresh()
        warming, upkeep = asyncio.create_task(warm()), Upkeep(service)
        upkeep.start()
        yield
        warming.cancel()
        await upkeep.stop()

    app = FastAPI(title="heedful", version=version("heedful"), lifespan=lifespan, redoc_url=None)
    app.state.service = service
    app.add_middleware(Admission, capacity=service.capacity)
    app.add_middleware(Access, settings=settings, metrics=service.metrics, hears=service.calls.hears)
    for kind in (HeedfulError, HTTPException, RequestValidationError, controls.Forwarded):
        app.add_exception_handler(kind, _explain)
    for routes in (hear, calls, controls, chat, realtime, gateway, mcp, operations, page):
        app.include_router(routes.router)
    return app


def create_server(settings: Settings) -> uvicorn.Server:
    # No access log: it would cost time on every request, and URLs are no place to keep call ids.
    config = uvicorn.Config(
        app := create_app(settings),
        log_level="warning",
        ws_max_size=settings.max_message_bytes,
        ws_per_message_deflate=False,  # audio does not shrink, and each compressor costs memory
        ws_ping_timeout=60,  # under load, a pong waits behind the audio
        timeout_keep_alive=75,  # longer than clients', or a request could meet a connection as it closes
        timeout_graceful_shutdown=10,
    )
    return Process(config, app.state.service)


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    if not settings.keyed and not is_loopback(host):
        raise HeedfulError(f"to listen on {host}, set a key in the environment variable HEEDFUL_KEY")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HeedfulError(f"cannot listen on {host}:{port}: {error.strerror}") from error


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, controls.Forwarded):
        return error.response
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
        return error_response(400, "; ".join(problems))
    return error_response(503 if isinstance(error, ModelError | StoreError) else 400, str(error))

"""Who may come in, and how much they may bring. Everything here refuses before any work is done."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heedful.server.service import Service

_OPEN_PATHS = (
    "/healthz",
    "/docs",
    "/openapi.json",
    "/",
    "/page/page.css",
    "/page/page.js",
    "/page/microphone.js",
)
# Twilio and browsers can send no header, so these sockets may bring the key in a message.
_HEADERLESS = ("/v1/calls", "/page/talk")
KEY_SECONDS = 5  # how long such a socket may stay open without having shown it


def error_response(status: int, message: str) -> JSONResponse:
    """In OpenAI's shape, which its clients know how to show."""
    headers = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse({"error": {"message": message, "type": "heedful_error"}}, status, headers)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_key(given: str, key: str | None) -> bool:
    return key is None or secrets.compare_digest(given.encode(errors="replace"), key.encode())


def has_key(connection: HTTPConnection, key: str | None) -> bool:
    return is_key(connection.headers.get("authorization", "").partition(" ")[2], key)


class Access:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._settings, self._metrics = app, service.settings, service.metrics
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        # A check on a call that is already open must get through a full house.
        counted = scope["path"] in ("/v1/hear", "/v1/chat/completions", "/v1/realtime", *_HEADERLESS)
        if refusal := self._refusal(HTTPConnection(scope), counted):
            return await refusal(scope, receive, send)
        self._count(counted)
        try:
            await self._app(scope, self._limited(receive), send)
        finally:
            self._count(-counted)

    def _count(self, change: int) -> None:
        self._open += change
        self._metrics.calls.set(self._open)

    def _refusal(self, connection: HTTPConnection, counted: bool) -> JSONResponse | None:
        settings, headers, path = self._settings, connection.headers, connection.scope["path"]
        host = headers.get("host", "")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return error_response(403, "browsers on other origins are refused")
        if settings.key is None and not _names_loopback(host):
            return error_response(
                403, "with no key set, the server answers only to localhost"
            )  # DNS rebinding
        later = (
            path in _HEADERLESS and connection.scope["type"] == "websocket" and "authorization" not in headers
        )
        if not (later or path in _OPEN_PATHS or has_key(connection, settings.key)):
            return error_response(401, "send the server's key as 'Authorization: Bearer KEY'")
        if int(headers.get("content-length", 0)) > settings.max_body_bytes:
            return error_response(413, self._too_large())
        if counted and self._open >= settings.max_calls:
            self._metrics.refused.labels("calls").inc()
            return error_response(503, f"the limit of {settings.max_calls} calls at once is reached")
        return None

    def _limited(self, receive: Receive) -> Receive:
        """A chunked body states no length."""
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._settings.max_body_bytes:
                raise HTTPException(413, self._too_large())
            return message

        return limited

    def _too_large(self) -> str:
        self._metrics.refused.labels("body").inc()
        return f"the body is over the limit of {self._settings.max_body_bytes:,} bytes"


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False

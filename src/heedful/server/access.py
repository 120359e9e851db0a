"""Who may come in, and how much they may bring. Everything here refuses before any work is done."""

import ipaddress
import re
import secrets
from collections.abc import Callable
from typing import Literal
from urllib.parse import urlsplit

from opentelemetry import context, propagate
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heedful.server.metrics import Metrics
from heedful.server.settings import Settings

KeyScope = Literal["all", "calls"]

_OPEN_PATHS = re.compile(r"/(healthz|livez|readyz|docs|openapi\.json|page/[a-z]+\.(css|js))?")
# Twilio and browsers can send no header, so these sockets may bring the key in a message.
_HEADERLESS = ("/v1/calls", "/page/talk")
# All that the call key may do. A route that is not here needs the full key.
_FOR_CALLS = re.compile(
    r"GET /(metrics|v1/shadow|v1/realtime|v1/calls|page/talk|v1/wiring)"
    r"|POST /v1/(hear|chat/completions|tools/[a-z]+)|(GET|POST|DELETE) /v1/mcp"
    r"|(GET|POST) /v1/calls/[^/]+/"
    r"(turns|check|transcript|agent_started|agent_said|press|signal|facts|language|asked)"
)
NEEDS_FULL_KEY = "this needs the key in HEEDFUL_KEY: the call key cannot do it"
PEER_HEADER = "x-heedful-peer"  # from another replica, with a token that is good for one call
_OF_A_CALL = re.compile(r"/v1/calls/([^/]+)/[a-z_]+")
MAX_WEBHOOK_BYTES = 4 * 2**20  # less than other bodies, since it is read before its signature is checked
KEY_SECONDS = 5  # how long a socket may stay open before its first message, which may bring the key


def error_response(status: int, message: str) -> JSONResponse:
    """In OpenAI's shape, which its clients know how to show."""
    headers = {"Retry-After": "1"} if status == 503 else None
    return JSONResponse({"error": {"message": message, "type": "heedful_error"}}, status, headers)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def scope_of(given: str, settings: Settings) -> KeyScope | None:
    def matches(key: str | None) -> bool:
        return key is not None and secrets.compare_digest(given.encode(errors="replace"), key.encode())

    if not settings.keyed or matches(settings.key):
        return "all"
    return "calls" if matches(settings.call_key) else None


def bearer(connection: HTTPConnection) -> str:
    return connection.headers.get("authorization", "").partition(" ")[2]


class Access:
    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        metrics: Metrics | None = None,
        hears: Callable[[str, str], bool] = lambda id, token: False,
    ) -> None:
        """`hears` is given a call's id and another replica's token for it."""
        self._app, self._settings, self._metrics, self._hears = app, settings, metrics, hears

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        if refusal := self._refusal(connection):
            return await refusal(scope, receive, send)
        trace = context.attach(propagate.extract(connection.headers))
        try:
            await self._app(
                scope, self._limited(receive, scope) if scope["type"] == "http" else receive, send
            )
        finally:
            context.detach(trace)

    def _refusal(self, connection: HTTPConnection) -> JSONResponse | None:
        settings, headers, path = self._settings, connection.headers, connection.scope["path"]
        host = headers.get("host", "")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return error_response(403, "browsers on other origins are refused")
        if not settings.keyed and not _names_loopback(host):
            # Against DNS rebinding.
            return error_response(403, "with no key set, the server answers only to localhost")
        later = (
            path in _HEADERLESS and connection.scope["type"] == "websocket" and "authorization" not in headers
        )
        if peer := PEER_HEADER in headers:
            call = _OF_A_CALL.fullmatch(path)
            if not (call and self._hears(call[1], headers[PEER_HEADER])):
                return error_response(421, "this replica does not hear that call")
        # These routes check a vendor's signature themselves.
        signed = path.startswith("/v1/tools/") and path.removeprefix("/v1/tools/") in settings.vendor_secrets
        signed |= path == "/v1/calls" and "vonage" in settings.vendor_secrets
        if not (later or peer or signed or _OPEN_PATHS.fullmatch(path)):
            if not (scope := scope_of(bearer(connection), settings)):
                return error_response(401, "send the server's key as 'Authorization: Bearer KEY'")
            if scope == "calls" and not _FOR_CALLS.fullmatch(
                f"{connection.scope.get('method', 'GET')} {path}"
            ):
                return error_response(403, NEEDS_FULL_KEY)
        if int(headers.get("content-length", 0)) > self._limit(path):
            return error_response(413, self._too_large(path))
        return None

    def _limited(self, receive: Receive, scope: Scope) -> Receive:
        """A chunked body states no length."""
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._limit(scope["path"]):
                raise HTTPException(413, self._too_large(scope["path"]))
            return message

        return limited

    def _limit(self, path: str) -> int:
        return MAX_WEBHOOK_BYTES if path.startswith("/v1/tools/") else self._settings.max_body_bytes

    def _too_large(self, path: str) -> str:
        if self._metrics:
            self._metrics.refused.labels("body").inc()
        return f"the body is over the limit of {self._limit(path):,} bytes"


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False

"""`WS /v1/realtime`: a proxy for OpenAI's Realtime protocol."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect, status
from websockets import ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.asyncio.client import ClientConnection

from heedful import tracing
from heedful.call import Call
from heedful.call.callbacks import OnSay
from heedful.call.hearer import Words
from heedful.errors import HeedfulError
from heedful.server.access import error_response
from heedful.server.service import CurrentService, Service
from heedful.server.upstream import WithoutRedirects, upstream_headers, upstream_url
from heedful.stacks.realtime import Closed, Relay

router = APIRouter(tags=["proxies"])

_ERROR_HEADERS = ("content-type", "retry-after", "x-request-id")

# At debug level, websockets would log the handshake, and the key with it.
_wire_logger = logging.getLogger("heedful.upstream")
_wire_logger.setLevel(logging.INFO)


@router.websocket("/v1/realtime")
async def realtime(socket: WebSocket, service: CurrentService) -> None:
    try:
        with tracing.span("upstream"):
            upstream = await _connect(socket, service)
    except (HeedfulError, OSError, InvalidHandshake) as error:
        await socket.send_denial_response(_denial(error))
        return
    async with upstream:
        await socket.accept()
        await Relay(_Client(socket), _Upstream(upstream), _Host(service), service.settings.idle_seconds).run()


def _denial(error: Exception) -> Response:
    if isinstance(error, HeedfulError):
        return error_response(400, str(error))
    if isinstance(error, InvalidStatus):
        answer = error.response
        headers = {name: value for name in _ERROR_HEADERS for value in answer.headers.get_all(name)}
        return Response(bytes(answer.body), answer.status_code, headers)
    # Only its kind: its text may quote a header.
    return error_response(502, f"the upstream cannot be reached: {type(error).__name__}")


async def _connect(socket: WebSocket, service: Service) -> ClientConnection:
    if "call_id" in socket.query_params:
        raise HeedfulError("heedful cannot guard a WebRTC or SIP call: its audio does not pass through here")
    url, query = upstream_url(service, "/realtime"), socket.scope["query_string"].decode("latin-1")
    return await WithoutRedirects(
        "ws" + url[len("http") :] + (f"?{query}" if query else ""),
        additional_headers=upstream_headers(service, socket),
        user_agent_header=None,
        proxy=None,
        compression=None,
        max_size=service.settings.max_message_bytes,
        close_timeout=2,
        logger=_wire_logger,
    )


class _Host:
    def __init__(self, service: Service) -> None:
        self._service, self.policy, self.check = service, service.settings.policy, service.check
        self.heard, self.audio_lost = service.metrics.turn, service.metrics.audio_lost

    @property
    def shadow(self) -> bool:
        return self._service.shadow

    @asynccontextmanager
    async def open_call(self, words: Words | None, id: str | None, on_say: OnSay) -> AsyncIterator[Call]:
        """Named after the upstream's session, which the client knows too."""
        free_id = None if id in self._service.calls.live else id
        async with self._service.live_call(words, free_id, on_say=on_say) as saver:
            yield saver.call


class _Client:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    async def receive(self) -> str | bytes:
        frame = await self._socket.receive()
        if frame["type"] == "websocket.disconnect":
            raise Closed(frame["code"], frame.get("reason") or "")
        return frame.get("text") or frame.get("bytes") or ""

    async def send(self, text: str) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(text)

    async def close(self, code: int, reason: str) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(code, reason)


class _Upstream:
    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection

    async def receive(self) -> str | bytes:
        try:
            return await self._connection.recv()
        except ConnectionClosed as closed:
            if frame := closed.rcvd or closed.sent:
                raise Closed(frame.code, frame.reason) from None
            raise Closed(status.WS_1011_INTERNAL_ERROR, "the upstream dropped the connection") from None

    async def send(self, text: str) -> None:
        with suppress(ConnectionClosed):
            await self._connection.send(text)

    async def close(self, code: int, reason: str) -> None:
        await self._connection.close(code, reason)

"""Passing a request on to the user's own tool server, and only once however often it is retried."""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
from fastapi import Request, Response
from opentelemetry import propagate

from heedful.errors import StoreError
from heedful.server.access import bearer, error_response, scope_of
from heedful.server.service import Service
from heedful.server.state.store import Item

RETRY_SECONDS = 900  # Retell's five retries, of two minutes each, fit in this
MAX_KEPT_REPLIES, MAX_KEPT_BYTES = 2000, 64 * 1024

_OF_ONE_HOP = ("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect")
_REWRITTEN = ("content-length", "accept-encoding", "content-encoding", "date", "server", "x-heedful-peer")


def end_to_end(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """In Latin-1, which keeps any bytes as they are."""
    headers = ((name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in raw)
    dropped = (*_OF_ONE_HOP, *_REWRITTEN)
    return {name: value for name, value in headers if name not in dropped and not name.startswith("proxy-")}


def outgoing(service: Service, request: Request, url: str, body: bytes, key: str | None) -> httpx.Request:
    """The request as it came, less any key to this server, and with `key` for the other."""
    settings, headers = service.settings, end_to_end(request.headers.raw)
    if settings.keyed and scope_of(bearer(request), settings):
        del headers["authorization"]
    if key:
        headers["authorization"] = f"Bearer {key}"
    propagate.inject(headers)
    target = httpx.URL(url)
    if query := quote(request.scope["query_string"], safe="%&=+,/:;?@!$'()*[]").encode():
        target = target.copy_with(query=b"&".join(filter(None, (target.query, query))))
    # Not built by the client, which would add the cookies of earlier replies.
    return httpx.Request(
        request.method,
        target,
        headers=httpx.Headers(headers, encoding="latin-1"),
        content=body,
        extensions={"timeout": service.http.timeout.as_dict()},
    )


@dataclass(frozen=True)
class Outcome:
    response: Response
    ran: bool  # or may have


async def send(service: Service, request: httpx.Request) -> Outcome:
    try:
        reply = await service.http.send(request)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        return Outcome(error_response(502, "the tool server cannot be reached, so nothing ran"), ran=False)
    except httpx.HTTPError as error:
        cause = (
            f"the tool server did not answer ({type(error).__name__}), so the tool may or may not have run"
        )
        return Outcome(error_response(502, cause), ran=True)
    return Outcome(Response(reply.content, reply.status_code, end_to_end(reply.headers.raw)), ran=True)


class Once:
    """The store knows which requests were passed on. It holds no words, so their replies are kept here."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._replies: dict[str, tuple[float, asyncio.Task[Outcome | None]]] = {}

    async def run(
        self, key: str, work: Callable[[StoreError | None], Coroutine[Any, Any, Outcome]]
    ) -> Response | None:
        """None for a retry whose reply is not here. `work` is told if a retry could not be recognised."""
        replies, now = self._replies, time.monotonic()
        while replies and (len(replies) >= MAX_KEPT_REPLIES or next(iter(replies.values()))[0] < now):
            del replies[next(iter(replies))]
        if key not in replies:
            replies[key] = now + RETRY_SECONDS, asyncio.create_task(self._first(key, work))
        outcome = await asyncio.shield(replies[key][1])
        return outcome.response if outcome else None

    async def _first(
        self, key: str, work: Callable[[StoreError | None], Coroutine[Any, Any, Outcome]]
    ) -> Outcome | None:
        service, outcome = self._service, None
        fault = StoreError(service.store_fault) if service.store_fault else None
        try:
            claim = Item("seen", key, "{}", RETRY_SECONDS, owner=secrets.token_hex(8))
            try:
                if not (fault or await service.store.write(claim)):
                    return None
            except StoreError as error:
                fault = error
            outcome = await work(fault)
            if not (outcome.ran or fault):
                with suppress(StoreError):
                    await service.store.write(Item("seen", key, None))
            return outcome
        finally:
            if not (outcome and outcome.ran and len(outcome.response.body) <= MAX_KEPT_BYTES):
                self._replies.pop(key, None)

"""Finding a live call. Only the replica that hears it knows whether its caller is speaking, so it answers."""

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

import httpx
from opentelemetry import propagate

from heedful.errors import StoreError
from heedful.server.access import PEER_HEADER
from heedful.server.service import Service
from heedful.server.state.records import StoredCall, parsed
from heedful.server.state.saver import CallSaver
from heedful.server.state.store import PATIENCE_SECONDS, Item

NOT_HEARD = "no server is hearing this call"
CONNECT_SECONDS = 1  # after this, a replica counts as dead


class PeerRequest(NamedTuple):
    method: str
    action: str  # the end of /v1/calls/ID/ACTION
    body: bytes


async def heard_here(service: Service, id: str) -> CallSaver | None:
    if here := service.calls.live.get(id):
        with suppress(StoreError):  # only a write shows that no other socket has taken the call over
            if not service.store_fault:
                await here.save(even_unchanged=True)
    return here if here and not here.moved else None


async def ask_elsewhere(service: Service, id: str, request: PeerRequest) -> httpx.Response | Item | None:
    """The reply of the replica that hears the call, or what is stored of it if none does."""
    if not ((item := await service.store.get("call", id)) and (address := parsed(StoredCall, item).address)):
        return item
    # It is sent the call's own token, and never the client's key.
    headers = {PEER_HEADER: item.owner, "content-type": "application/json"}
    propagate.inject(headers)
    seconds = service.settings.policy.hearing_seconds + 3 * PATIENCE_SECONDS
    patience = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
    url = f"{address}/v1/calls/{quote(id, safe='')}/{request.action}"
    try:
        reply = await service.http.request(
            request.method, url, content=request.body, headers=headers, timeout=patience
        )
    except (httpx.NetworkError, httpx.ConnectTimeout, httpx.RemoteProtocolError):
        return item
    except httpx.HTTPError as error:
        raise StoreError("the replica that hears this call did not answer in time") from error
    return item if reply.status_code == 421 else reply

"""Delivering stored escalations at least once, signed in the Standard Webhooks way."""

import asyncio
import base64
import hmac
import logging
import secrets
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from heedful.server.metrics import Metrics
from heedful.server.state.records import ESCALATION_SECONDS
from heedful.server.state.store import Item, Store

TIMEOUT_SECONDS = 5
MAX_PAUSE_SECONDS, MAX_RETRY_AFTER_SECONDS = 300, 3600
_AT_ONCE = 32

logger = logging.getLogger("heedful")


class Webhook:
    def __init__(
        self, url: str, secret: bytes | None, store: Store, http: httpx.AsyncClient, metrics: Metrics
    ) -> None:
        self._url, self._secret, self._store, self._http, self._metrics = url, secret, store, http, metrics
        self._delivering = asyncio.Lock()

    async def deliver_due(self) -> None:
        """It first waits for those under way, so that a server which is stopping does not cut them off."""
        async with self._delivering:
            while due := await self._store.due("delivery", time.time(), _AT_ONCE):
                for error in await asyncio.gather(*map(self._deliver, due), return_exceptions=True):
                    if error:
                        raise error

    async def _deliver(self, due: Item) -> None:
        """It is first put off, so that no other replica posts it now, and one does if we die."""
        mine = due._replace(
            owner=secrets.token_hex(8), revision=due.revision + 1, keep_seconds=ESCALATION_SECONDS
        )
        if not await self._store.write(mine._replace(due=time.time() + TIMEOUT_SECONDS + 1), replacing=due):
            return
        pause = await self._post(
            due.id, (due.value or "").encode(), min(2 ** min(due.revision, 20), MAX_PAUSE_SECONDS)
        )
        self._metrics.deliveries.labels("delivered" if pause is None else "failed").inc()
        done = mine._replace(value=None) if pause is None else mine._replace(due=time.time() + pause)
        await self._store.write(done, replacing=mine)

    async def _post(self, id: str, body: bytes, pause: float) -> float | None:
        """None once it is delivered; otherwise the seconds until the next try."""
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(int(time.time())),
        }
        if self._secret:
            signed = hmac.digest(
                self._secret, f"{id}.{headers['webhook-timestamp']}.".encode() + body, "sha256"
            )
            headers["webhook-signature"] = f"v1,{base64.b64encode(signed).decode()}"
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self._http.stream("POST", self._url, content=body, headers=headers) as reply,
            ):
                if reply.is_success:
                    return None
                cause = str(reply.status_code)
                pause = max(pause, _asked_pause(reply.headers.get("retry-after", "")))
        except (httpx.HTTPError, TimeoutError) as error:
            cause = type(error).__name__
        logger.error("escalation %s was not delivered (%s); the next try is in %.0f s", id, cause, pause)
        return pause


def _asked_pause(retry_after: str) -> float:
    """It is a number of seconds, or a date."""
    with suppress(ValueError, OverflowError):
        seconds = (
            int(retry_after)
            if retry_after.isdecimal()
            else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
        return min(seconds, MAX_RETRY_AFTER_SECONDS)
    return 0

"""What a replica does unasked. It also finishes what a dead one left: open questions, and deliveries."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from heedful.errors import HeedfulError, StoreError
from heedful.server.service import Service
from heedful.server.state.saver import GRACE_SECONDS
from heedful.server.webhook import TIMEOUT_SECONDS, Webhook

EVERY_SECONDS = 0.5
_AT_ONCE = 200

logger = logging.getLogger("heedful")


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service, settings = service, service.settings
        url, secret = settings.escalate_url, settings.webhook_secret
        self._webhook = Webhook(url, secret, service.store, service.http, service.metrics) if url else None
        self._calm_from = 0.0
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        jobs = [self._service.capacity.watch_lag(), _repeat(self._look_around, asyncio.Event())]
        jobs += [_repeat(self._webhook.deliver_due, self._service.escalations_due)] if self._webhook else []
        self._tasks = [asyncio.create_task(job) for job in jobs]

    async def stop(self) -> None:
        """What cannot be delivered now stays stored, for the next replica."""
        service = self._service
        await service.finish_saving()
        if self._webhook:
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await self._webhook.deliver_due()
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await service.http.aclose()
        await service.store.close()

    async def _look_around(self) -> None:
        service = self._service
        await service.faults()
        await service.refresh()
        if service.store_fault:
            self._calm_from = time.monotonic() + GRACE_SECONDS
        if time.monotonic() < self._calm_from:
            return  # the other replicas have yet to store what they heard during the outage
        for item in await service.store.due("call", time.time(), _AT_ONCE):
            if not service.calls.is_saving(item.id):
                with suppress(HeedfulError):  # another replica was quicker
                    await service.take_up(item)  # which escalates its overdue question


async def _repeat(job: Callable[[], Awaitable[None]], sooner: asyncio.Event) -> None:
    while True:
        sooner.clear()
        try:
            with suppress(StoreError):  # health reports it
                await job()
        except Exception:
            logger.exception("the server's upkeep failed")
        with suppress(TimeoutError):
            async with asyncio.timeout(EVERY_SECONDS):
                await sooner.wait()

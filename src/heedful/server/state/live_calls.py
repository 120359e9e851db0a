"""The calls that this replica hears, each with its saver."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from heedful.call.callbacks import OnEscalate
from heedful.call.resumable import ResumableCall
from heedful.errors import DataError
from heedful.server.state.records import Escalation
from heedful.server.state.saver import CallSaver
from heedful.server.state.store import Item, Store


class LiveCalls:
    def __init__(
        self, store: Store, address: str | None, notify: bool, on_escalation: Callable[[], None]
    ) -> None:
        """`notify` says that escalations are posted. `on_escalation` is called once each is stored."""
        self.address = address  # at which the other replicas reach this one
        self.live: dict[str, CallSaver] = {}  # by id, those on a socket now
        self._store, self._notify, self._on_escalation = store, notify, on_escalation
        self._saving: dict[ResumableCall, tuple[CallSaver, asyncio.Task[None]]] = {}  # ended ones too

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        """Each ends once its call has ended and is stored."""
        return [task for _, task in self._saving.values()]

    def of(self, call: ResumableCall) -> CallSaver | None:
        return self._saving[call][0] if call in self._saving else None

    def is_saving(self, id: str) -> bool:
        return any(call.id == id for call in self._saving)

    def hears(self, id: str, token: str) -> bool:
        saver = self.live.get(id)
        return saver is not None and secrets.compare_digest(token.encode(), saver.token.encode())

    @asynccontextmanager
    async def keep(
        self, call: ResumableCall, on_escalate: OnEscalate | None, *, named: bool, store_down: bool
    ) -> AsyncIterator[CallSaver]:
        """A call that the client `named` may have an earlier part, and goes on from it."""
        if call.id in self.live and not self.live[call.id].moved:
            raise DataError(f"a call with the id {call.id!r} is already open")
        self.live[call.id] = saver = self._saver(call, self.address, on_escalate)
        try:
            saver.earlier = [
                other for other, _ in self._saving.values() if other.call.id == call.id and not other.moved
            ]
            if not store_down:  # or each new call would wait for it
                await saver.try_to_save()
            if named and not saver.claimed:
                call.lost()  # an earlier part of it may be waiting in another replica to be stored
            self._saving[call] = saver, (following := asyncio.create_task(saver.follow()))
            following.add_done_callback(lambda _: self._saving.pop(call))
            yield saver
        finally:
            if self.live.get(call.id) is saver:
                del self.live[call.id]
            if not saver.moved:
                with suppress(Exception):  # a fault in the last turn is already on the guard's record
                    await call.ahang_up()
            saver.end()
            await saver.try_to_save()

    async def take_up(self, call: ResumableCall, found: Item, release: bool) -> None:
        """Has a new `call` go on from a stored one that nobody hears, for just long enough to change it."""
        saver = self._saver(call, None)
        try:
            await saver.take_up(found)
            if release:
                call.release()
                saver.end()
                await saver.save()
        finally:
            call.detach()

    def _saver(
        self, call: ResumableCall, address: str | None, on_escalate: OnEscalate | None = None
    ) -> CallSaver:
        def on_stored(escalation: Escalation) -> None:
            self._on_escalation()
            if on_escalate:
                on_escalate(escalation.verdict)

        return CallSaver(call, self._store, address, self._notify, on_stored)

"""The calls that this replica hears, each with its keeper."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from heedful.call.callbacks import OnEscalate
from heedful.call.resumable import ResumableCall
from heedful.errors import DataError
from heedful.server.state.keeper import Keeper
from heedful.server.state.records import Escalation
from heedful.server.state.store import Item, Store


class Keepers:
    def __init__(
        self, store: Store, address: str | None, notify: bool, on_escalation: Callable[[], None]
    ) -> None:
        """`notify` says that escalations are posted. `on_escalation` is called once each is stored."""
        self.address = address  # at which the other replicas reach this one
        self.live: dict[str, Keeper] = {}  # by id, those on a socket now
        self._store, self._notify, self._on_escalation = store, notify, on_escalation
        self._saving: dict[ResumableCall, tuple[Keeper, asyncio.Task[None]]] = {}  # in an outage, ended too

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        """Each ends once its call has ended and is stored."""
        return [task for _, task in self._saving.values()]

    def of(self, call: ResumableCall) -> Keeper | None:
        return self._saving[call][0] if call in self._saving else None

    def is_saving(self, id: str) -> bool:
        return any(call.id == id for call in self._saving)

    def hears(self, id: str, token: str) -> bool:
        keeper = self.live.get(id)
        return keeper is not None and secrets.compare_digest(token.encode(), keeper.token.encode())

    @asynccontextmanager
    async def keep(
        self, call: ResumableCall, on_escalate: OnEscalate | None, *, named: bool, store_down: bool
    ) -> AsyncIterator[Keeper]:
        """A call that the client `named` may have an earlier part, and goes on from it."""
        if call.id in self.live and not self.live[call.id].moved:
            raise DataError(f"a call with the id {call.id!r} is already open")
        self.live[call.id] = keeper = self._keeper(call, self.address, on_escalate)
        try:
            keeper.earlier = [
                kept for kept, _ in self._saving.values() if kept.call.id == call.id and not kept.moved
            ]
            if not store_down:  # or each new call would wait for it
                await keeper.try_to_save()
            if named and not keeper.claimed:
                call.lost()  # an earlier part of it may be waiting in another replica to be stored
            self._saving[call] = keeper, (following := asyncio.create_task(keeper.follow()))
            following.add_done_callback(lambda _: self._saving.pop(call))
            yield keeper
        finally:
            if self.live.get(call.id) is keeper:
                del self.live[call.id]
            if not keeper.moved:
                with suppress(Exception):  # a fault in the last turn is already on the guard's record
                    await call.ahang_up()
            keeper.end()
            await keeper.try_to_save()

    async def take_up(self, call: ResumableCall, found: Item, release: bool) -> None:
        """Has a new `call` go on from a stored one that nobody hears, for just long enough to change it."""
        keeper = self._keeper(call, None)
        try:
            await keeper.take_up(found)
            if release:
                call.release()
                keeper.end()
                await keeper.save()
        finally:
            call.detach()

    def _keeper(
        self, call: ResumableCall, address: str | None, on_escalate: OnEscalate | None = None
    ) -> Keeper:
        def on_stored(escalation: Escalation) -> None:
            self._on_escalation()
            if on_escalate:
                on_escalate(escalation.verdict)

        return Keeper(call, self._store, address, self._notify, on_stored)

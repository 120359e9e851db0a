"""Keeping the store in step with one call. Whoever took the call over last is the only one who can."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from heedful.call.resumable import ResumableCall
from heedful.errors import StoreError
from heedful.guard import reasons
from heedful.server.state.records import (
    CALL_SECONDS,
    ESCALATION_SECONDS,
    Escalation,
    StoredCall,
    Unreadable,
    parsed,
)
from heedful.server.state.store import Item, Store

RETRY_SECONDS = 0.25
GRACE_SECONDS = 2.0  # after a question's deadline, for its own replica to escalate it


class Moved(StoreError):
    def __init__(self) -> None:
        super().__init__("the call has gone on over another connection")


class CallSaver:
    def __init__(
        self,
        call: ResumableCall,
        store: Store,
        address: str | None,
        notify: bool,
        on_stored: Callable[[Escalation], None],
    ) -> None:
        """With no `address`, nobody is on the line: the call is taken up only to change it."""
        self.call, self.token = call, secrets.token_urlsafe(16)
        self.ended = self.moved = self.claimed = False
        self._store, self._address, self._notify, self._on_stored = store, address, notify, on_stored
        self._revision, self._stored, self._listed = 0, "", False
        self._unsaved: list[Escalation] = []
        self._resumed: tuple[str, int] | None = None
        self._turn, self._changed, self._over = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self.earlier: list[CallSaver] = []  # of its earlier sockets here, whose end may not be stored yet

    async def save(self, even_unchanged: bool = False) -> None:
        """Raises `StoreError` unless all is stored. Only a write shows that the call is still ours."""
        async with self._turn:
            if self.moved:
                raise Moved
            while self.earlier:
                await self.earlier[0]._over.wait()
                with suppress(Moved):
                    await self.earlier[0].save()
                del self.earlier[0]
            replacing = None if self.claimed else await self._take_over()
            while not await self._write(replacing, even_unchanged):
                if self.claimed and not self._has_news:
                    self.moved = True
                    self._changed.set()
                    raise Moved
                # An escalation that the new owner cannot know of outranks it.
                self.claimed, replacing = False, await self._take_over()

    async def take_up(self, found: Item) -> None:
        """Take over a call that nobody hears, unless it has changed since it was read."""
        self._resume(found)
        if not await self._write(found, even_unchanged=True):
            raise Moved

    async def follow(self) -> None:
        """Saves every change, through any outage, until the call has ended or moved."""
        loop = asyncio.get_running_loop()
        self.call.watch(lambda: self._changed.is_set() or loop.call_soon_threadsafe(self._changed.set))
        try:
            while True:
                self._changed.clear()
                ended = self.ended
                try:
                    await self.save()
                except StoreError as error:
                    if isinstance(error, Moved) or (ended and isinstance(error, Unreadable)):
                        return
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                if ended:
                    return
                await self._changed.wait()
        finally:
            self.call.detach()

    async def try_to_save(self) -> None:
        with suppress(StoreError):
            await self.save()

    def end(self) -> None:
        self.ended = True
        self._over.set()
        self._changed.set()

    @property
    def _has_news(self) -> bool:
        """Whoever takes a call over has its open question, and will see to the silence that follows it."""
        return any(
            each.verdict.reason not in (reasons.HUNG_UP, reasons.TIME_RAN_OUT) for each in self._unsaved
        )

    async def _take_over(self) -> Item | None:
        if found := await self._store.get("call", self.call.id):
            self._resume(found)
        return found

    def _resume(self, found: Item) -> None:
        if found.owner != self.token and self._resumed != (found.owner, found.revision):
            earlier = parsed(StoredCall, found)
            self._resumed, self._notify = (found.owner, found.revision), self._notify or earlier.notify
            self._listed |= earlier.summary.guard.escalated
            self.call.resume(earlier.summary, earlier.ended)

    async def _write(self, replacing: Item | None, even_unchanged: bool) -> bool:
        summary, raised = self.call.summary()
        self._unsaved += [Escalation.of(self.call.id, each) for each in raised]
        address, guard = None if self.ended else self._address, summary.guard
        value = StoredCall(
            summary=summary, address=address, ended=self.ended, notify=self._notify
        ).model_dump_json()
        if self.claimed and value == self._stored and not (self._unsaved or even_unchanged):
            return True
        along = [each.delivery() for each in self._unsaved if self._notify]
        if guard.escalated:
            along += [each.listing() for each in self._unsaved[-1:]]
        elif self._listed:
            along.append(Item("escalation", self.call.id, None))
        # Until a write is known to have worked, it may or may not have.
        self._revision, self._stored, self._listed = self._revision + 1, "", self._listed or guard.escalated
        keep = ESCALATION_SECONDS if guard.escalated else CALL_SECONDS
        due = guard.open_question.deadline + GRACE_SECONDS if guard.open_question else None
        item = Item("call", self.call.id, value, keep, due, self.token, self._revision)
        if not await self._store.write(item, replacing, along):
            return False
        stored, self._unsaved = self._unsaved, []
        self.claimed, self._stored, self._listed = True, value, guard.escalated
        for escalation in stored:
            self._on_stored(escalation)
        return True

"""What every route shares: settings, metrics, the store, and the calls that this replica hears."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import httpx
from fastapi import Depends
from starlette.requests import HTTPConnection

from heedful import tracing
from heedful.call import Call
from heedful.call.callbacks import OnSay
from heedful.call.hearer import Words
from heedful.call.journal import Journal
from heedful.call.logfile import LogFile
from heedful.call.resumable import Raised, ResumableCall
from heedful.errors import DataError, HeedfulError, StoreError
from heedful.guard.log import Note
from heedful.guard.policy import Policy
from heedful.records import Arguments, Verdict
from heedful.server import wiring
from heedful.server.admission import Capacity
from heedful.server.metrics import Metrics
from heedful.server.settings import Settings
from heedful.server.shadow import ShadowSwitch
from heedful.server.state import open_store
from heedful.server.state.keeper import Keeper
from heedful.server.state.records import ESCALATION_SECONDS, Escalation
from heedful.server.state.store import PATIENCE_SECONDS, Item

logger = logging.getLogger("heedful")


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics(settings.policy)
        self.capacity = Capacity(settings.max_calls, self.metrics)
        self.unready: str | None = "the models are loading"
        self.address = settings.advertise  # at which the other replicas reach this one
        # No proxy from the environment and no redirects: we connect only where we were told to.
        self.http = httpx.AsyncClient(
            trust_env=False, timeout=httpx.Timeout(settings.idle_seconds, connect=10), limits=httpx.Limits()
        )
        self.log = LogFile.at(settings.log) if settings.log else None
        self.store = open_store(settings.state)
        self.store_fault: str | None = None
        self.switch = ShadowSwitch(settings.shadow, self.store, self._switched)
        self.metrics.shadow.set_function(lambda: self.shadow)
        self.calls: dict[str, Keeper] = {}  # those on a socket now
        self.escalations_due = asyncio.Event()
        self._saving: dict[Call, tuple[Keeper, asyncio.Task[None]]] = {}  # in an outage, ended calls too
        self._background: set[asyncio.Future[None]] = set()

    @property
    def shadow(self) -> bool:
        return self.switch.on

    def reload(self) -> Policy:
        """Open calls keep the policy that they began with."""
        if not self.settings.policy_source:
            raise HeedfulError("this server's policy came from no file")
        policy = Policy.load(self.settings.policy_source)
        if not policy.tools:
            raise HeedfulError(f"policy {self.settings.policy_source}: it guards no tool")
        self.settings = replace(self.settings, policy=policy)
        self.metrics.guarded |= set(policy.tools)
        self.note("policy")
        return policy

    def new_call(self, words: Words | None = None, **options: Any) -> ResumableCall:
        settings = self.settings
        words = words or settings.words
        policy = settings.policy
        if (options.get("id") or "").startswith(wiring.TEST_CALL):
            policy, options["log"] = wiring.with_test_tool(policy), None
        return ResumableCall(
            policy,
            words=words,
            recogniser=settings.recogniser,
            language=settings.language,
            hearing=settings.hearing,
            **options,
        )

    @asynccontextmanager
    async def live_call(
        self,
        words: Words | None = None,
        id: str | None = None,
        on_escalate: Callable[[Verdict], object] | None = None,
        on_say: OnSay | None = None,
    ) -> AsyncIterator[ResumableCall]:
        """A call that lasts as long as a socket. However that ends, it is a hang-up."""
        if id in self.calls and not self.calls[id].moved:
            raise DataError(f"a call with the id {id!r} is already open")
        call = self.new_call(words, id=id, shadow=self.shadow, log=self.log, on_say=on_say)
        self.calls[call.id] = keeper = self._keeper(call, self.address, on_escalate)
        try:
            keeper.earlier = [
                kept for kept, _ in self._saving.values() if kept.call.id == id and not kept.moved
            ]
            if not self.store_fault:  # or each new call would wait for it
                await keeper.try_to_save()
            if id and not keeper.claimed:
                call.lost()  # an earlier part of it may be waiting in another replica to be stored
            self._saving[call] = keeper, (following := asyncio.create_task(keeper.follow()))
            following.add_done_callback(lambda _: self._saving.pop(call))
            yield call
        finally:
            if self.calls.get(call.id) is keeper:
                del self.calls[call.id]
            if not keeper.moved:
                with suppress(Exception):  # a fault in the last turn is already on the guard's record
                    await call.ahang_up()
            keeper.end()
            await keeper.try_to_save()

    def hears(self, id: str, token: str) -> bool:
        keeper = self.calls.get(id)
        return keeper is not None and secrets.compare_digest(token.encode(), keeper.token.encode())

    def is_saving(self, id: str) -> bool:
        return any(call.id == id for call in self._saving)

    async def take_up(self, found: Item, release: bool = False) -> None:
        """A stored call that nobody hears. A question whose time has run out escalates."""
        keeper = self._keeper(self.new_call("off", id=found.id, shadow=self.shadow, log=self.log), None)
        try:
            await keeper.take_up(found)
            if release:
                keeper.call.release()
                keeper.end()
                await keeper.save()
        finally:
            keeper.call.detach()

    async def check(self, call: Call, tool: str, arguments: Arguments, *, asked: bool = True) -> Verdict:
        start = time.perf_counter()
        with tracing.span("check") as span:
            if not call.policy.guards(tool):
                return await call.acheck(tool, arguments)
            if isinstance(call, ResumableCall):
                verdict = await self._stored_verdict(call, tool, arguments, asked)
            elif self.store_fault and not self.shadow:
                raise StoreError(self.store_fault)
            else:
                verdict = await call.acheck(tool, arguments, asked=asked)
            span.set_attributes({"heedful.tool": verdict.tool, "heedful.decision": verdict.decision})
        self.metrics.verdict(verdict, time.perf_counter() - start)
        return verdict

    def unheard_verdict(self, id: str, escalation: Verdict | None, tool: str, reason: str) -> Verdict:
        """For a call that no replica is known to hear, so that nobody could answer a question."""
        call = self.new_call("off", id=id, shadow=self.shadow, log=self.log)
        if not (guarded := call.policy.guards(tool)):
            return call.preview(tool)
        self.metrics.verdict(verdict := call.withhold(guarded, reason, escalation), 0)
        return verdict

    async def faults(self) -> list[str]:
        """It tries the store and the log now."""
        try:
            await self.store.write(Item("switch", "probe", "{}", 60))
            self.store_fault = None
        except StoreError as error:
            if not self.store_fault:
                logger.error("%s: guarded tools are held", error)
            self.store_fault = str(error)
        if self.log:
            self.log.flush()
        parts = {"models": self.unready, "store": self.store_fault, "log": self.log and self.log.fault}
        for part, fault in parts.items():
            self.metrics.faults.labels(part).set(bool(fault))
        return [fault for fault in parts.values() if fault]

    async def refresh(self) -> None:
        """Takes up the shadow switch. Shadow mode does not wait for a store that is down."""
        try:
            if not (self.shadow and self.store_fault):
                await self.switch.refresh()
        except StoreError as error:
            self.store_fault = str(error)

    async def escalated(self, call_id: str, key: bytes, raised: Raised) -> None:
        """For a call whose state is its history. `key` stands for that, so a repeat escalates nothing new."""
        escalation = Escalation.of(call_id, raised)
        try:
            await asyncio.shield(self._store_once(escalation, key))
        except StoreError:
            self.in_background(self._keep_trying(escalation, key))
            raise

    def in_background(self, work: Awaitable[None]) -> None:
        self._background.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._background.discard)

    async def finish_saving(self) -> None:
        if tasks := [*self._background, *(task for _, task in self._saving.values())]:
            _, unsaved = await asyncio.wait(tasks, timeout=2 * PATIENCE_SECONDS)
            if lost := sum(task.cancel() for task in unsaved):
                logger.error("the last changes to %d calls could not be stored", lost)

    def note(self, note: Note, call_id: str = "") -> None:
        Journal(self.log, call_id, self.settings.policy).write(note, [])

    async def _stored_verdict(
        self, call: ResumableCall, tool: str, arguments: Arguments, asked: bool
    ) -> Verdict:
        if call not in self._saving:
            return call.withhold(tool, "the call has ended here")
        keeper, _ = self._saving[call]

        async def ready() -> None:
            await self.refresh()
            if not self.shadow and (self.store_fault or not keeper.claimed):
                await keeper.save(even_unchanged=True)  # so that an outage uses up no question, and no yes

        return await call.check_once_stored(
            tool, arguments, asked, ready(), partial(keeper.save, even_unchanged=True)
        )

    async def _store_once(self, escalation: Escalation, key: bytes) -> None:
        seen = Item("seen", key.hex(), "{}", ESCALATION_SECONDS, owner=escalation.id)
        along = [escalation.listing(), *([escalation.delivery()] if self.settings.escalate_url else [])]
        if await self.store.write(seen, along=along):
            self._stored(escalation)

    async def _keep_trying(self, escalation: Escalation, key: bytes) -> None:
        """The client may never send that history again."""
        while True:
            await asyncio.sleep(1)
            with suppress(StoreError):
                return await self._store_once(escalation, key)

    def _keeper(
        self, call: ResumableCall, address: str | None, on_escalate: Callable[[Verdict], object] | None = None
    ) -> Keeper:
        def on_stored(escalation: Escalation) -> None:
            self._stored(escalation)
            if on_escalate:
                on_escalate(escalation.verdict)

        return Keeper(call, self.store, address, bool(self.settings.escalate_url), on_stored)

    def _stored(self, _: Escalation) -> None:
        self.metrics.escalations.inc()
        self.escalations_due.set()

    def _switched(self, on: bool) -> None:
        logger.warning("shadow mode is switched %s", "on: nothing is held" if on else "off")
        self.note("shadow on" if on else "shadow off")
        for keeper in self.calls.values():
            keeper.call.shadow = on


async def _service(connection: HTTPConnection) -> Service:
    """Async, or FastAPI would send each request through a thread for it."""
    return connection.app.state.service


CurrentService = Annotated[Service, Depends(_service)]

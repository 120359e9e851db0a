"""What every route shares: settings, metrics, the store, and the calls that this replica hears."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import httpx
from fastapi import Depends
from starlette.requests import HTTPConnection

from heedful import tracing
from heedful.call import Call
from heedful.call.callbacks import OnEscalate, OnSay
from heedful.call.hearer import Words
from heedful.call.journal import Journal
from heedful.call.logfile import LogFile
from heedful.call.resumable import ResumableCall
from heedful.errors import HeedfulError, StoreError
from heedful.guard.log import Note
from heedful.guard.policy import Policy
from heedful.records import Arguments, Verdict
from heedful.server import wiring
from heedful.server.admission import Capacity
from heedful.server.metrics import Metrics
from heedful.server.settings import Settings
from heedful.server.shadow import ShadowSwitch
from heedful.server.state import open_store
from heedful.server.state.live_calls import LiveCalls
from heedful.server.state.saver import CallSaver
from heedful.server.state.store import PATIENCE_SECONDS, Item

logger = logging.getLogger("heedful")


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics(settings.policy)
        self.capacity = Capacity(settings.max_calls, self.metrics)
        self.unready: str | None = "the models are loading"
        # No proxy from the environment and no redirects: we connect only where we were told to.
        self.http = httpx.AsyncClient(
            trust_env=False, timeout=httpx.Timeout(settings.idle_seconds, connect=10), limits=httpx.Limits()
        )
        self.log = LogFile.at(settings.log) if settings.log else None
        self.store = open_store(settings.state)
        self.store_fault: str | None = None
        self.switch = ShadowSwitch(settings.shadow, self.store, self._switched)
        self.metrics.shadow.set_function(lambda: self.shadow)
        self.calls = LiveCalls(
            self.store, settings.advertise, bool(settings.escalate_url), self.escalation_stored
        )
        self.escalations_due = asyncio.Event()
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

    def live_call(
        self,
        words: Words | None = None,
        id: str | None = None,
        on_escalate: OnEscalate | None = None,
        on_say: OnSay | None = None,
    ) -> AbstractAsyncContextManager[CallSaver]:
        """A call that lasts as long as a socket. However that ends, it is a hang-up."""
        call = self.new_call(words, id=id, shadow=self.shadow, log=self.log, on_say=on_say)
        return self.calls.keep(call, on_escalate, named=bool(id), store_down=bool(self.store_fault))

    async def take_up(self, found: Item, release: bool = False) -> None:
        """A stored call that nobody hears. A question whose time has run out escalates."""
        call = self.new_call("off", id=found.id, shadow=self.shadow, log=self.log)
        await self.calls.take_up(call, found, release)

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

    def escalation_stored(self) -> None:
        self.metrics.escalations.inc()
        self.escalations_due.set()

    def in_background(self, work: Awaitable[None]) -> None:
        self._background.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._background.discard)

    async def finish_saving(self) -> None:
        if tasks := [*self._background, *self.calls.tasks]:
            _, unsaved = await asyncio.wait(tasks, timeout=2 * PATIENCE_SECONDS)
            if lost := sum(task.cancel() for task in unsaved):
                logger.error("the last changes to %d calls could not be stored", lost)

    def note(self, note: Note, call_id: str = "") -> None:
        Journal(self.log, call_id, self.settings.policy).write(note, [])

    async def _stored_verdict(
        self, call: ResumableCall, tool: str, arguments: Arguments, asked: bool
    ) -> Verdict:
        if not (saver := self.calls.of(call)):
            return call.withhold(tool, "the call has ended here")

        async def ready() -> None:
            await self.refresh()
            if not self.shadow and (self.store_fault or not saver.claimed):
                await saver.save(even_unchanged=True)  # so that an outage uses up no question, and no yes

        return await call.check_once_stored(
            tool, arguments, asked, ready(), partial(saver.save, even_unchanged=True)
        )

    def _switched(self, on: bool) -> None:
        logger.warning("shadow mode is switched %s", "on: nothing is held" if on else "off")
        self.note("shadow on" if on else "shadow off")
        for saver in self.calls.live.values():
            saver.call.shadow = on


async def _service(connection: HTTPConnection) -> Service:
    """Async, or FastAPI would send each request through a thread for it."""
    return connection.app.state.service


CurrentService = Annotated[Service, Depends(_service)]

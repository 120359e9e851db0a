"""What every route shares: settings, metrics, the shadow switch, and making calls."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

import httpx
from fastapi import Depends
from starlette.requests import HTTPConnection

from heedful.call import Call
from heedful.call.callbacks import OnSay
from heedful.call.hearer import Words
from heedful.errors import DataError
from heedful.records import Arguments, Verdict
from heedful.server.metrics import Metrics
from heedful.server.settings import Settings

logger = logging.getLogger("heedful")

_REMEMBERED_IDS = 10_000
_WEBHOOK_PAUSES = (0, 1, 4)  # seconds before each try


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics(settings.policy)
        self.unready: str | None = "the models are loading"
        # No proxy from the environment and no redirects: we connect only where we were told to.
        self.http = httpx.AsyncClient(
            trust_env=False, timeout=httpx.Timeout(settings.idle_seconds, connect=10), limits=httpx.Limits()
        )
        self.calls: dict[str, Call] = {}  # those on a socket now
        self._left_held: deque[str] = deque(maxlen=_REMEMBERED_IDS)
        self._shadow = settings.shadow
        self._deliveries: set[asyncio.Task[None]] = set()

    @property
    def shadow(self) -> bool:
        return self._shadow

    @shadow.setter
    def shadow(self, on: bool) -> None:
        self._shadow = on
        for call in self.calls.values():
            call.shadow = on

    def new_call(self, words: Words | None = None, **options: Any) -> Call:
        settings = self.settings
        words = words or settings.words
        return Call(
            settings.policy,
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
    ) -> AsyncIterator[Call]:
        """A call that lasts as long as a socket. However that ends, it is a hang-up."""
        if id in self.calls:
            raise DataError(f"a call with the id {id!r} is already open")
        loop = asyncio.get_running_loop()

        def tell(verdict: Verdict) -> None:
            self.escalated(call.id, verdict)
            if on_escalate:
                on_escalate(verdict)

        call = self.new_call(
            words,
            id=id,
            shadow=self.shadow,
            log=self.settings.log,
            on_escalate=lambda verdict: loop.call_soon_threadsafe(tell, verdict),
            on_say=on_say,
        )
        self.calls[call.id] = call
        if call.id in self._left_held:
            call.lost()  # reconnecting must not be a way round a hold
        try:
            yield call
        finally:
            del self.calls[call.id]
            with suppress(Exception):  # a fault in the last turn is already on the guard's record
                await call.ahang_up()
            if id and call.turns and not all(call.preview(tool) for tool in call.policy.tools):
                self._left_held.append(id)

    async def check(self, call: Call, tool: str, arguments: Arguments, *, asked: bool = True) -> Verdict:
        start = time.perf_counter()
        verdict = await call.acheck(tool, arguments, asked=asked)
        self.metrics.verdict(verdict, time.perf_counter() - start)
        return verdict

    def escalated(self, call_id: str, verdict: Verdict) -> None:
        """Post to `--on-escalate`, in the background."""
        if self.settings.escalate_url:
            body = {"call": call_id, "verdict": verdict.model_dump()}
            self._deliveries.add(task := asyncio.create_task(self._deliver(self.settings.escalate_url, body)))
            task.add_done_callback(self._deliveries.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._deliveries)
        await self.http.aclose()

    async def _deliver(self, url: str, body: dict[str, Any]) -> None:
        for pause in _WEBHOOK_PAUSES:
            await asyncio.sleep(pause)
            with suppress(httpx.HTTPError):
                if (await self.http.post(url, json=body, timeout=5)).is_success:
                    return
        logger.error("the escalation of call %r was not delivered", body["call"])


def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


CurrentService = Annotated[Service, Depends(_service)]

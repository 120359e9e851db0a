"""One call that a carrier or platform streams. It is sent nothing: the agent reaches the call by its id.

Reading never waits for hearing. Checks come by another connection, and would pass sound that was left unread.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

from heedful.call.hearer import Words
from heedful.call.resumable import ResumableCall
from heedful.errors import AudioError
from heedful.server.service import Service
from heedful.server.state.saver import Moved
from heedful.stacks.carriers.items import Item, Key, Lost, Sound, Stop

STALL_SECONDS = 10.0

logger = logging.getLogger("heedful")

Flush = Callable[[], list[Item]]


async def hear(
    service: Service,
    id: str,
    items: AsyncIterator[Item],
    flush: Flush = list,
    words: Words | None = None,
    language: str | None = None,
) -> None:
    """Until the stream ends. `flush` gives the sound that has arrived, but is not among `items` yet."""
    feeder = None
    try:
        async with service.live_call(words, id) as saver:
            call = saver.call
            feeder, stopped = _Feeder(service, call, flush), False
            try:
                if language:
                    call.language = language
                async for item in items:
                    if saver.moved:
                        raise Moved
                    if stopped := isinstance(item, Stop):
                        break
                    feeder.take([item])
            finally:
                feeder.flush()
                if not stopped:  # the call may go on, and come back on a new stream
                    call.lost()
    finally:
        if feeder:
            await feeder.finish()


class _Feeder:
    def __init__(self, service: Service, call: ResumableCall, flush: Flush) -> None:
        self._metrics, self._call, self._flush = service.metrics, call, flush
        self._hearing: set[asyncio.Task[None]] = set()
        self._counted = 0  # turns
        self._sound_at = time.monotonic()
        self._warned = False
        call.before_check = self._before_check

    def take(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Sound) and item.data:
                self._sound_at = time.monotonic()
                self._follow(self._call.take_chunk(item.data, item.rate, item.encoding))
            elif isinstance(item, Key):
                self._follow(self._call.apress(item.digit))
            elif isinstance(item, Lost):
                self._lose(item.cause)

    def flush(self) -> None:
        try:
            self.take(self._flush())
        except AudioError as error:
            self._lose(str(error))

    async def finish(self) -> None:
        await asyncio.gather(*self._hearing)
        self._count_turns()

    def _before_check(self) -> None:
        # Carriers send silence too. Without this, a stream that has stalled would pass for a quiet caller.
        if time.monotonic() - self._sound_at > max(STALL_SECONDS, self._call.policy.hearing_seconds):
            self._lose("its stream has stalled")
        self.flush()

    def _lose(self, cause: str) -> None:
        self._call.lost()
        self._metrics.audio_lost()
        if not self._warned:  # a bad clock would otherwise log every frame
            self._warned = True
            logger.warning("call %r lost some audio: %s", self._call.id, cause)

    def _follow(self, hearing: Awaitable[object] | None) -> None:
        if hearing:
            self._hearing.add(task := asyncio.create_task(self._heard(hearing)))
            task.add_done_callback(self._hearing.discard)

    async def _heard(self, hearing: Awaitable[object]) -> None:
        try:
            await hearing
        except Exception:  # the guard already counts it as lost audio
            logger.exception("hearing failed on call %r", self._call.id)
            self._metrics.audio_lost()
        self._count_turns()

    def _count_turns(self) -> None:
        for turn in self._call.turns[self._counted :]:
            self._counted += 1
            self._metrics.turn(turn)

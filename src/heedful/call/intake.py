"""One call's audio and other work, queued so that each job runs after all the audio that came before it."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from heedful.call.buffer import ChunkBuffer
from heedful.call.listener import Listener
from heedful.errors import AudioError
from heedful.records import Audio, Turn
from heedful.workers import SerialQueue, hearing_pool

T = TypeVar("T")

MAX_BACKLOG = 600  # queued pieces: at least a minute of audio that the hearing has not kept up with


class Intake:
    def __init__(self, listener: Listener, lose: Callable[[], None]) -> None:
        """`lose` tells the guard that some audio was lost."""
        self._listener, self._lose = listener, lose
        self._buffer, self._jobs = ChunkBuffer(), SerialQueue(hearing_pool)

    def feed(
        self,
        audio: Audio | bytes,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Future[list[Turn]] | None:
        with self._buffer.lock:
            # Audio that cannot end a turn may wait, and is far cheaper to hear a second at a time.
            hold = 0 if self._jobs.backlog else self._listener.cutter.soonest_end
            try:
                pieces = self._buffer.add(audio, rate, encoding, channel, hold)
            except AudioError:
                self.queue(self._lose)
                raise
            return self._push(pieces)

    def queue(self, job: Callable[[], T], on_fault: Callable[[], object] | None = None) -> Future[T]:
        """Run a job after all the audio received so far."""
        with self._buffer.lock:
            self._push(self._buffer.drain())
            return self._submit(job, on_fault)

    def _push(self, pieces: list[Audio]) -> Future[list[Turn]] | None:
        if pieces and self._jobs.backlog < MAX_BACKLOG:
            return self._submit(lambda: [t for p in pieces for t in self._listener.push(p.samples, p.rate)])
        if pieces:
            self._submit(self._lose)
        return None

    def _submit(self, job: Callable[[], T], on_fault: Callable[[], object] | None = None) -> Future[T]:
        def guarded() -> T:
            try:
                return job()
            except Exception:
                (on_fault or self._lose)()  # before anyone sees the error, so that no check finds calm
                raise

        return self._jobs.submit(guarded)

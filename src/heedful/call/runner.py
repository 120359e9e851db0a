"""What the pure guard leaves out: a clock, a lock, the log, and telling the host."""

import asyncio
import inspect
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from heedful.errors import DataError, HeedfulError
from heedful.guard import log
from heedful.guard.events import Asked, Checked, Event, Happened, Heard
from heedful.guard.question import digest
from heedful.guard.rules import Guard
from heedful.hearing import heads
from heedful.records import Verdict

OnEscalate = Callable[[Verdict], object]

logger = logging.getLogger("heedful")


class GuardRunner:
    def __init__(
        self,
        guard: Guard,
        call_id: str,
        shadow: bool,
        log_path: str | os.PathLike[str] | None,
        on_escalate: OnEscalate | None,
    ) -> None:
        self.guard, self.call_id, self.shadow = guard, call_id, shadow
        self.unlogged: list[Event] = []
        self.lock = threading.RLock()
        self._log_path = _writable(Path(log_path)) if log_path else None
        self._on_escalate = _callable_from_any_thread(on_escalate) if on_escalate else None
        self._alarm: threading.Timer | None = None
        self._untold = False  # an escalation in shadow mode, of which the host hears when that ends

    def set_shadow(self, on: bool) -> None:
        with self._changing():
            self.shadow = on

    def detach(self) -> None:
        with self._changing():
            self._log_path = self._on_escalate = None

    def apply(self, event: Heard | Asked | Happened) -> None:
        self.tick()
        with self._changing():
            self._apply(event)

    def check(self, event: Checked) -> Verdict:
        self.tick()
        with self._changing():
            verdict = self.preview(event) if self.shadow else self.guard.check(event)
            if self._log_path:
                digests = {name: digest(value) for name, value in event.arguments.items()}
                self._note(event.model_copy(update={"arguments": digests}))
                self._write(verdict)
            return verdict

    def preview(self, event: Checked) -> Verdict:
        with self.lock:
            verdict = self.guard.preview(event)
        if not self.shadow:
            return verdict
        return verdict.model_copy(update={"decision": "allow", "say": "", "would": verdict.decision})

    def tick(self) -> None:
        """Escalate a question whose time has run out."""
        with self._changing():
            if self.guard.overdue(time.time()):
                self._apply(Happened(kind="deadline"))

    def _apply(self, event: Heard | Asked | Happened) -> None:
        before = self.guard.state.escalated
        self.guard.apply(event)
        self._note(event)
        if not before and (escalation := self.guard.state.escalation) is not None:
            self._write(escalation)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.lock:
            before = self.guard.state.escalated
            yield
            self._untold = self.guard.state.escalated and (self._untold or not before)
            escalation = self.guard.state.escalation if self._untold and not self.shadow else None
            self._untold &= self.shadow
            self._set_alarm()
        if escalation is not None and self._on_escalate:
            try:
                self._on_escalate(escalation)
            except Exception:  # the verdict stands whatever the host's callback does
                logger.exception("on_escalate failed for call %s", self.call_id)

    def _set_alarm(self) -> None:
        """A silent caller causes no event, so something must wake at the deadline to tell the host."""
        question = self.guard.state.question if self._on_escalate or self._log_path else None
        if self._alarm and not question:
            self._alarm.cancel()
            self._alarm = None
        elif question and not self._alarm:
            self._alarm = threading.Timer(max(question.deadline - time.time(), 0), self._ring)
            self._alarm.daemon = True
            self._alarm.start()

    def _ring(self) -> None:
        with self.lock:
            self._alarm = None  # set again by `tick` if a later question has moved the deadline
        self.tick()

    def _note(self, event: Event) -> None:
        if self._log_path:
            self.unlogged.append(event)

    def _write(self, verdict: Verdict) -> None:
        if not self._log_path:
            return
        entry = log.Entry(
            call=self.call_id,
            time=time.time(),
            policy=self.guard.policy.id,
            model=heads.load().version,
            verdict=verdict.model_copy(update={"say": ""}),
            events=self.unlogged,
        )
        self.unlogged = []
        try:
            log.append(self._log_path, entry)
        except OSError as error:  # a full disk must not end the call
            logger.error("cannot write the verdict log %s: %s", self._log_path, error.strerror)


def _writable(path: Path) -> Path:
    try:
        path.open("ab").close()
    except OSError as error:
        raise DataError(f"cannot write the verdict log {path}: {error.strerror}") from error
    return path


def _callable_from_any_thread(callback: OnEscalate) -> OnEscalate:
    if not inspect.iscoroutinefunction(callback):
        return callback
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        raise HeedfulError("with an async on_escalate, make the Call inside the event loop") from None

    async def run(verdict: Verdict) -> None:
        try:
            await callback(verdict)
        except Exception:
            logger.exception("on_escalate failed")

    return lambda verdict: asyncio.run_coroutine_threadsafe(run(verdict), loop)

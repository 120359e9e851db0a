"""The public face of one call."""

import asyncio
import os
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from heedful.audio import channels
from heedful.audio.decode import MAX_SECONDS, Recording, Source
from heedful.call.buffer import ChunkBuffer
from heedful.call.listener import MAX_TEXT, Listener, Settings, Words
from heedful.call.runner import GuardRunner, OnEscalate
from heedful.call.saved import SavedCall
from heedful.errors import AudioError, DataError, explain
from heedful.guard.events import Asked, Checked, Happened
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.records import Audio, Turn, Verdict
from heedful.workers import SerialQueue

T = TypeVar("T")
Later = Coroutine[Any, Any, T]
FilePath = str | os.PathLike[str]

MAX_BACKLOG = 600  # queued pieces: at least a minute of audio that the hearing has not kept up with


class Call:
    """One caller: hears their turns, and decides whether a tool may run. Safe to share between threads.

    The `a` forms take the same arguments and are awaited. They queue their audio when called, not when
    awaited, so a check that follows always waits for it.
    """

    def __init__(
        self,
        policy: Policy | FilePath | None = None,
        *,
        words: Words = "local",
        recogniser: str = DEFAULT_RECOGNISER,
        language: str | None = "en",
        shadow: bool = False,
        log: FilePath | None = None,
        on_escalate: OnEscalate | None = None,
        id: str | None = None,
    ) -> None:
        """`words` says where missing words come from: our recogniser, `transcript()`, or nowhere."""
        self.policy = Policy.load(policy)
        self.id = id or uuid.uuid4().hex
        try:
            settings = Settings(words=words, recogniser=recogniser, language=language)
        except ValidationError as error:
            raise DataError(explain(error)) from error
        self._runner = GuardRunner(Guard(self.policy), self.id, shadow, log, on_escalate)
        self._listener = Listener(self.policy, settings, self._runner.apply)
        self._buffer = ChunkBuffer()
        self._jobs = SerialQueue()

    @property
    def turns(self) -> list[Turn]:
        return list(self._listener.turns)

    @property
    def seconds(self) -> float:
        """Of audio heard so far."""
        return self._listener.position

    @property
    def shadow(self) -> bool:
        """Log what would be held, and allow everything. May be switched during the call."""
        return self._runner.shadow

    @shadow.setter
    def shadow(self, on: bool) -> None:
        self._runner.set_shadow(on)

    # Hearing

    def hear(
        self,
        audio: Source,
        text: str | None = None,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Turn:
        """One whole turn. `text=None` transcribes it; `text=""` goes by the voice alone."""
        return self._hear(audio, text, channel=channel, rate=rate, encoding=encoding).result()

    def ahear(self, audio: Source, text: str | None = None, **options: Any) -> Later[Turn]:
        return _later(self._hear(audio, text, **options))

    def unheard(self, text: str = "") -> Turn:
        """A turn that came with no audio, as when the caller types. Not heard is not calm."""
        return self._queue(partial(self._listener.unheard, _checked_text(text) or "")).result()

    def aunheard(self, text: str = "") -> Later[Turn]:
        return _later(self._queue(partial(self._listener.unheard, _checked_text(text) or "")))

    def hear_recording(
        self,
        audio: Source,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        max_seconds: float = MAX_SECONDS,
    ) -> Iterator[Turn]:
        """A whole call, cut into turns as a live stream would be. Each comes before the next is heard."""
        listener = self._listener
        try:
            for block in channels.stream(Recording(audio, rate, encoding, max_seconds), channel):
                for segment in self._queue(partial(listener.cutter.push, block)).result():
                    yield from self._queue(partial(listener.hear_all, [segment])).result()
        except AudioError:
            self.lost()
            raise
        yield from self._queue(lambda: listener.hear_all(listener.cutter.end())).result()

    def feed(
        self,
        audio: Audio | bytes,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> list[Turn]:
        """A live chunk of any size; bytes need `rate` and `encoding`. Returns the turns that it ended."""
        hearing = self._feed(audio, channel=channel, rate=rate, encoding=encoding)
        return hearing.result() if hearing else []

    def afeed(self, audio: Audio | bytes, **options: Any) -> Later[list[Turn]]:
        hearing = self._feed(audio, **options)
        return _later(hearing) if hearing else _no_turns()

    def end_turn(self, text: str | None = None) -> Turn:
        """The host says that the caller has finished, and may give the words."""
        return self._queue(partial(self._listener.end, _checked_text(text))).result()

    def aend_turn(self, text: str | None = None) -> Later[Turn]:
        return _later(self._queue(partial(self._listener.end, _checked_text(text))))

    def transcript(self, text: str) -> None:
        """The host's words for the turn in progress, or for the one just ended. Does not wait."""
        self._queue(partial(self._listener.transcript, _checked_text(text) or ""))

    def aflush(self) -> Later[None]:
        """Wait until all that has been given so far is taken in. It ends no turn."""
        return _later(self._queue(lambda: None))

    def lost(self) -> None:
        """Some of the caller's audio never reached us: guarded tools now need an answer. Does not wait."""
        self._queue(partial(self._runner.apply, Happened(kind="lost")))

    # Guarding

    def check(self, tool: str, arguments: Mapping[str, Any] | None = None, *, asked: bool = True) -> Verdict:
        """May this tool run now? With `asked=False`, nothing answers the question until `asked()`."""
        caught_up = all(wait([step], seconds).done for step, seconds in self._catch_up(tool))
        return self._decide(tool, arguments, caught_up, asked)

    async def acheck(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, asked: bool = True
    ) -> Verdict:
        for step, seconds in self._catch_up(tool):
            if not (await asyncio.wait([asyncio.wrap_future(step)], timeout=seconds))[0]:
                return self._decide(tool, arguments, False, asked)
        return self._decide(tool, arguments, True, asked)

    def preview(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Verdict:
        """What `check` would say on the turns heard so far. Changes nothing, and waits for nothing."""
        return self._runner.preview(_event(tool, arguments))

    def asked(self) -> None:
        """The question has just been spoken: only speech begun from now on answers it. Does not wait."""
        question = self._runner.guard.state.question

        def mark() -> None:
            if question and question is self._runner.guard.state.question:
                self._runner.apply(Asked(position=self._listener.position))

        self._queue(mark)

    def hang_up(self) -> None:
        """The call is over. A question that is still open escalates."""
        self._queue(self._hang_up).result()

    def ahang_up(self) -> Later[None]:
        return _later(self._queue(self._hang_up))

    def release(self) -> None:
        """A person has dealt with the escalation. For the host alone: never offer this to the LLM."""
        with self._runner.lock:
            if self._runner.guard.state.escalated:  # or a repeated release would erase a new cue
                self._runner.apply(Happened(kind="released"))

    def detach(self) -> None:
        """Stop logging and calling back, as when the call has been saved and goes on elsewhere."""
        self._runner.detach()

    # Saving

    def to_json(self) -> str:
        """Waits for all audio so far to be heard, and saves everything but the audio."""
        return self._queue(self._save).result()

    @classmethod
    def from_json(
        cls, saved: str | bytes, *, log: FilePath | None = None, on_escalate: OnEscalate | None = None
    ) -> Self:
        try:
            was = SavedCall.model_validate_json(saved)
        except ValidationError as error:
            raise DataError(f"not a saved call that this release can read: {explain(error)}") from error
        settings = was.settings.model_dump()
        call = cls(was.policy, **settings, shadow=was.shadow, log=log, on_escalate=on_escalate, id=was.id)
        call._listener.offset, call._listener.turns, call._listener.baseline = (
            was.position,
            was.turns,
            was.baseline,
        )
        call._runner.guard.state, call._runner.unlogged = was.guard, was.unlogged
        call._runner.tick()
        return call

    def _save(self) -> str:
        listener, runner = self._listener, self._runner
        listener.hear_all(listener.cutter.cut())
        with runner.lock:
            unsettled: dict[str, Any] = {"answered": []} if listener.awaited_words else {}  # they may be a no
            return SavedCall(
                id=self.id,
                policy=self.policy,
                settings=listener.settings,
                shadow=self.shadow,
                position=listener.position,
                turns=listener.turns,
                baseline=listener.baseline,
                guard=runner.guard.state.model_copy(update=unsettled),
                unlogged=runner.unlogged,
            ).model_dump_json()

    # The work behind the sync and async forms

    def _hear(
        self,
        audio: Source,
        text: str | None,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Future[Turn]:
        def job() -> Turn:
            return self._listener.whole(
                channels.load(Recording(audio, rate, encoding), channel), _checked_text(text)
            )

        return self._queue(job, on_fault=self._listener.nothing)

    def _feed(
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
                self.lost()
                raise
            return self._push(pieces)

    def _push(self, pieces: list[Audio]) -> Future[list[Turn]] | None:
        if pieces and self._jobs.backlog < MAX_BACKLOG:
            return self._submit(lambda: [t for p in pieces for t in self._listener.push(p.samples, p.rate)])
        if pieces:
            self._submit(self._lose)
        return None

    def _queue(self, job: Callable[[], T], on_fault: Callable[[], object] | None = None) -> Future[T]:
        """Run a job after all the audio received so far."""
        with self._buffer.lock:
            if not self._jobs.inside:
                self._push(self._buffer.drain())
            return self._submit(job, on_fault)

    def _submit(self, job: Callable[[], T], on_fault: Callable[[], object] | None = None) -> Future[T]:
        def guarded() -> T:
            try:
                return job()
            except Exception:
                (on_fault or self._lose)()  # before anyone sees the error, so that no check finds calm
                raise

        return self._jobs.submit(guarded)

    def _lose(self) -> None:
        self._runner.apply(Happened(kind="lost"))

    def _hang_up(self) -> None:
        try:
            self._listener.hear_all(self._listener.cutter.end())
        finally:
            self._runner.apply(Happened(kind="hung_up"))

    def _catch_up(self, tool: str) -> Iterator[tuple[Future[Any], float]]:
        """What a check must wait for, in turn, each with the seconds that are left."""
        if tool not in self.policy.tools or self._runner.guard.state.escalated:
            return
        deadline = time.monotonic() + self.policy.hearing_seconds
        yield (
            self._queue(lambda: self._listener.hear_all(self._listener.cutter.cut())),
            self.policy.hearing_seconds,
        )
        may_refuse = tool in self._runner.guard.state.questions_asked
        if (words := self._listener.awaited_words) and (may_refuse or self.policy.tools[tool].reads_words):
            yield words, max(deadline - time.monotonic(), 0)

    def _decide(
        self, tool: str, arguments: Mapping[str, Any] | None, caught_up: bool, asked: bool
    ) -> Verdict:
        verdict = self._runner.check(_event(tool, arguments, caught_up=caught_up, host_asks=not asked))
        question = self._runner.guard.state.question
        if asked and verdict.decision == "check" and question and question.asked_at is None:
            self.asked()
        return verdict


def _event(tool: str, arguments: Mapping[str, Any] | None, **how: Any) -> Checked:
    if arguments and isinstance(arguments, str | bytes):
        raise DataError(
            f"a tool's arguments must be a dict, not {type(arguments).__name__}: parse JSON first"
        )
    return Checked(time=time.time(), tool=tool, arguments=dict(arguments or {}), **how)


def _checked_text(text: str | None) -> str | None:
    if text is not None and (not isinstance(text, str) or len(text) > MAX_TEXT):
        raise DataError(f"a turn's text must be a string of at most {MAX_TEXT:,} characters")
    return text


async def _no_turns() -> list[Turn]:
    return []


async def _later(future: Future[T]) -> T:
    return future.result() if future.done() else await asyncio.wrap_future(future)

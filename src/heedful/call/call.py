"""The public face of one call."""

import asyncio
import os
import uuid
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from heedful.audio.channels import load
from heedful.audio.decode import MAX_SECONDS, Recording, Source
from heedful.call import given
from heedful.call.callbacks import Callbacks, OnEscalate, OnSay, safe_reader
from heedful.call.checker import Checker
from heedful.call.hearer import Hearer, Hearing, Settings, Words
from heedful.call.intake import Intake
from heedful.call.journal import Journal, Log
from heedful.call.listener import Listener
from heedful.call.mixed import Mixed
from heedful.call.recorded import Recorded
from heedful.call.runner import GuardRunner
from heedful.call.saved import SavedCall
from heedful.call.transcript import Transcript
from heedful.errors import AudioError, DataError, explain
from heedful.guard import language as languages
from heedful.guard.dialogue import ReadAnswer
from heedful.guard.events import Asked, AudioLost, Checked, HungUp, LanguageSet
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.guard.wording import Wording
from heedful.hearing.words import DEFAULT_RECOGNISER
from heedful.records import Answer, Audio, Turn, Verdict

T = TypeVar("T")
Later = Coroutine[Any, Any, T]
FilePath = str | os.PathLike[str]

DEEP_SHARE = 0.6  # of `hearing_seconds`, so that a late second listen never makes a check run out of time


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
        hearing: Hearing = "default",
        shadow: bool = False,
        log: Log | None = None,
        on_escalate: OnEscalate | None = None,
        on_say: OnSay | None = None,
        read_answer: ReadAnswer | None = None,
        facts: Mapping[str, Any] | None = None,
        id: str | None = None,
    ) -> None:
        """`words` says where missing words come from: our recogniser, `transcript()`, or nowhere."""
        self.policy = Policy.load(policy)
        self.id = id or uuid.uuid4().hex
        settings = Settings.checked(words=words, recogniser=recogniser, language=language, hearing=hearing)
        guard = Guard(self.policy, language=languages.load(language))
        given.warn_of_gaps(guard.wording, reads_answers := words == "off" or read_answer is not None)
        self._reads_answers = reads_answers
        self._callbacks = Callbacks()
        self._runner = GuardRunner(guard, Journal(log, self.id, self.policy), shadow, self._quiet_position)
        self._runner.on_escalate = self._callbacks.wrap("on_escalate", on_escalate)
        self._runner.on_say = self._callbacks.wrap("on_say", on_say)
        self._transcript = Transcript(self._runner, safe_reader(read_answer) if read_answer else None)
        hearer = Hearer(settings, self.id, DEEP_SHARE * self.policy.hearing_seconds, self.policy.correction)
        self._listener = Listener(hearer, self._transcript)
        self._intake = Intake(self._listener, self._lose)
        self._queue = self._intake.queue
        self._checker = Checker(self._runner, self._listener, self._intake)
        self._checker.facts = given.facts(facts or {}, self.policy)

    @property
    def turns(self) -> list[Turn]:
        return list(self._transcript.turns)

    @property
    def seconds(self) -> float:
        """Of audio heard so far."""
        return self._listener.position

    @property
    def warnings(self) -> list[str]:
        """What was logged about the audio, such as a wrong encoding."""
        return [f"the call {each}" for each in self._listener.hearer.warnings.values()]

    @property
    def asking(self) -> bool:
        """Whether a question is open, or its yes unused, so that a check turns on the caller's words."""
        return self._transcript.asking

    @property
    def language(self) -> str | None:
        """Of the caller's words, their answers and the guard's lines. May be changed during the call."""
        return self._listener.hearer.settings.language

    @language.setter
    def language(self, code: str | None) -> None:
        hearer = self._listener.hearer
        settings = Settings.checked(**dict(hearer.settings, language=code))
        given.warn_of_gaps(Wording(self.policy, languages.load(code)), self._reads_answers)
        hearer.settings = settings
        self._queue(partial(self._runner.apply, LanguageSet(language=code)))

    @property
    def shadow(self) -> bool:
        """Log what would be held, and give no hold, note or line. May be switched during the call."""
        return self._runner.shadow

    @shadow.setter
    def shadow(self, on: bool) -> None:
        self._runner.set_shadow(on)
        self._callbacks.settle()

    # Hearing

    def hear(
        self,
        audio: Source,
        text: str | None = None,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        channels: int | None = None,
    ) -> Turn:
        """One whole turn. `text=None` transcribes it; `text=""` goes by the voice alone."""
        hearing = self._hear(audio, text, channel=channel, rate=rate, encoding=encoding, channels=channels)
        return self._result(hearing)

    def ahear(self, audio: Source, text: str | None = None, **options: Any) -> Later[Turn]:
        return self._later(self._hear(audio, text, **options))

    def unheard(self, text: str = "") -> Turn:
        """A turn that came with no audio, as when the caller types. Not heard is not calm."""
        return self._result(self._queue(partial(self._listener.unheard, given.text(text) or "")))

    def aunheard(self, text: str = "") -> Later[Turn]:
        return self._later(self._queue(partial(self._listener.unheard, given.text(text) or "")))

    def hear_recording(
        self,
        audio: Source,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        channels: int | None = None,
        max_seconds: float = MAX_SECONDS,
        mixed: Mixed | bool = False,
    ) -> Iterator[Turn]:
        """A whole call, cut into turns as a live stream would be. Each comes before the next is heard."""
        recording = Recording(audio, rate, encoding, max_seconds, channels)
        recorded = Recorded(self._listener, lambda job: self._result(self._queue(job)))
        try:
            yield from recorded.turns(recording, channel, Mixed() if mixed is True else mixed or None)
        except AudioError:
            self.lost()
            raise

    def feed(
        self,
        audio: Audio | bytes,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> list[Turn]:
        """A live chunk of any size; bytes need `rate` and `encoding`. Returns the turns that it ended."""
        hearing = self._intake.feed(audio, channel=channel, rate=rate, encoding=encoding)
        return self._result(hearing) if hearing else []

    def afeed(self, audio: Audio | bytes, **options: Any) -> Later[list[Turn]]:
        hearing = self._intake.feed(audio, **options)
        return self._later(hearing) if hearing else _no_turns()

    def end_turn(self, text: str | None = None) -> Turn:
        """The host says that the caller has finished, and may give the words."""
        return self._result(self._queue(partial(self._listener.end, given.text(text))))

    def aend_turn(self, text: str | None = None) -> Later[Turn]:
        return self._later(self._queue(partial(self._listener.end, given.text(text))))

    def transcript(self, text: str) -> None:
        """The host's words for the turn in progress, or for the one just ended. Does not wait."""
        self._queue(partial(self._listener.transcript, given.text(text) or ""))

    def aflush(self) -> Later[None]:
        """Wait until all that has been given so far is taken in. It ends no turn."""
        return self._later(self._queue(lambda: None))

    def lost(self) -> None:
        """Some of the caller's audio never reached us: guarded tools now need an answer. Does not wait."""
        self._queue(self._lose)

    def press(self, keys: str) -> Answer | None:
        """Keypad input. Returns the answer that it gave to the open question; other keys are forgotten."""
        return self._result(self._queue(partial(self._listener.press, given.keys(keys))))

    def apress(self, keys: str) -> Later[Answer | None]:
        return self._later(self._queue(partial(self._listener.press, given.keys(keys))))

    # Guarding

    def signal(self, name: str, strength: float = 1.0) -> None:
        """The host's own evidence, from 0 to 1, under a name in the policy's `signals`. It acts as a cue."""
        self._runner.apply(given.signal(name, strength, self.policy))

    def set_facts(self, /, **facts: Any) -> None:
        """What the host knows, for the policy's conditions. None forgets a fact."""
        self._checker.facts |= given.facts(facts, self.policy)

    def check(self, tool: str, arguments: Mapping[str, Any] | None = None, *, asked: bool = True) -> Verdict:
        """May this tool run now? With `asked=False`, no yes counts until `agent_said` puts the question."""
        caught_up = self._checker.catch_up(tool)
        verdict = self._decide(self._checker.event(tool, arguments, caught_up), asked)
        self._callbacks.settle()
        return verdict

    async def acheck(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, asked: bool = True
    ) -> Verdict:
        caught_up = await self._checker.acatch_up(tool)
        verdict = self._decide(self._checker.event(tool, arguments, caught_up), asked)
        if not verdict:  # a waiter who is cancelled now must not have used up a yes
            await self._callbacks.asettle()
        return verdict

    def preview(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Verdict:
        """What `check` would say on the turns heard so far. Changes nothing, and waits for nothing."""
        return self._runner.preview(self._checker.event(tool, arguments))

    def agent_started(self) -> None:
        """The agent has begun to speak, so a yes from here on may be to its new words. Does not wait."""
        self._queue(self._listener.agent_started)

    def agent_said(self, text: str, interrupted: bool = False) -> None:
        """What the agent really said, once the caller has heard it. Does not wait."""
        if not isinstance(text, str):
            raise DataError(f"what the agent said must be a string, not {type(text).__name__}")
        self._queue(partial(self._listener.agent_said, text, interrupted))

    def asked(self) -> None:
        """The host vouches that the question has just been spoken, word for word. Does not wait."""
        question = self._runner.guard.state.open_question

        def mark() -> None:
            with self._runner.lock:
                if question and question is self._runner.guard.state.open_question:
                    self._runner.apply(Asked(position=self._listener.position))

        self._queue(mark)

    def take_note(self) -> str:
        """What the LLM should be told of the turns since this was last called. Often nothing."""
        return self._transcript.take_note()

    def take_line(self) -> str:
        """What the guard has to say now, once: a question, a plainer one, or the handover. Often nothing."""
        return self._runner.take_line(self._listener.position)

    def hang_up(self) -> None:
        """The call is over. A question that is still open escalates."""
        self._result(self._queue(self._hang_up))

    def ahang_up(self) -> Later[None]:
        return self._later(self._queue(self._hang_up))

    def release(self) -> None:
        """A person has dealt with the escalation. For the host alone: never offer this to the LLM."""
        self._runner.release()

    def detach(self) -> None:
        """Stop logging and calling back, as when the call has been saved and goes on elsewhere."""
        self._runner.detach()

    # Saving

    def to_json(self) -> str:
        """Waits for all audio so far to be heard, and saves everything but the audio."""
        return self._queue(self._save).result().model_dump_json()

    @classmethod
    def from_json(
        cls,
        saved: str | bytes,
        *,
        log: Log | None = None,
        on_escalate: OnEscalate | None = None,
        on_say: OnSay | None = None,
        read_answer: ReadAnswer | None = None,
    ) -> Self:
        try:
            was = SavedCall.model_validate_json(saved)
        except ValidationError as error:
            raise DataError(f"not a saved call that this release can read: {explain(error)}") from error
        hooks: dict[str, Any] = {"on_escalate": on_escalate, "on_say": on_say, "read_answer": read_answer}
        call = cls(was.policy, **was.settings.model_dump(), shadow=was.shadow, log=log, id=was.id, **hooks)
        call._checker.facts = was.facts
        call._listener.offset, call._listener.hearer.baseline = was.position, was.baseline
        call._transcript.turns, call._transcript.dialogue = was.turns, was.dialogue
        call._runner.guard.state, call._runner.journal.unlogged = was.guard, was.unlogged
        call._runner.journal.key = was.log_key or call._runner.journal.key
        call._runner.tick()
        call._callbacks.settle()
        return call

    def _save(self) -> SavedCall:
        listener, runner = self._listener, self._runner
        listener.finish_hearing()
        with runner.lock:
            return SavedCall(
                id=self.id,
                policy=self.policy,
                settings=listener.hearer.settings,
                shadow=self.shadow,
                facts=self._checker.facts,
                position=listener.position,
                turns=self.turns,
                baseline=listener.hearer.baseline,
                guard=runner.guard.state,
                dialogue=self._transcript.dialogue,
                unlogged=runner.journal.unlogged,
                log_key=runner.journal.key,
            ).model_copy(deep=True)

    # The work behind the sync and async forms

    def _hear(
        self,
        audio: Source,
        text: str | None,
        *,
        channel: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        channels: int | None = None,
    ) -> Future[Turn]:
        def job() -> Turn:
            return self._listener.whole(
                load(Recording(audio, rate, encoding, channels=channels), channel), given.text(text)
            )

        return self._queue(job, on_fault=self._listener.nothing)

    def _result(self, future: Future[T]) -> T:
        result = future.result()
        self._callbacks.settle()
        return result

    async def _later(self, future: Future[T]) -> T:
        result = future.result() if future.done() else await asyncio.wrap_future(future)
        await self._callbacks.asettle()
        return result

    def _quiet_position(self) -> float | None:
        return None if self._listener.cutter.speaking else self._listener.position

    def _lose(self) -> None:
        self._runner.apply(AudioLost())

    def _hang_up(self) -> None:
        try:
            self._listener.hear_all(self._listener.cutter.end())
        finally:
            self._listener.hearer.baseline.voiceprints = []
            self._runner.apply(HungUp())

    def _decide(self, event: Checked, asked: bool) -> Verdict:
        verdict = self._runner.check(event)
        return self._vouched(verdict) if asked else verdict

    def _vouched(self, verdict: Verdict) -> Verdict:
        """The host will speak the verdict's question at once."""
        with self._runner.lock:
            question = self._runner.guard.state.open_question
            unspoken = question and question.say == verdict.say and question.spoken_at is None
        if unspoken:
            self.asked()
        return verdict


async def _no_turns() -> list[Turn]:
    return []

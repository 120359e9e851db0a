"""From one caller's audio and transcripts to turns. Every method runs in that caller's lane."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal

import numpy as np

from heedful.audio.resample import Resampler
from heedful.audio.turns import Segment, TurnCutter
from heedful.guard.cues import as_event, interpret
from heedful.guard.events import Heard
from heedful.guard.policy import Policy
from heedful.hearing.baseline import Baseline
from heedful.hearing.reading import read, worded
from heedful.hearing.words import DEFAULT_RECOGNISER, transcribe
from heedful.hearing.words import load as load_recogniser
from heedful.records import RATE, Floats, Reading, Record, Turn

Words = Literal["local", "host", "off"]

LATE_SECONDS = 10.0  # of audio after a turn's end, in which the host's words can still belong to it
MAX_TEXT = 20_000  # characters a turn; ten minutes of fast speech is half of that


class Settings(Record):
    words: Words = "local"
    recogniser: str = DEFAULT_RECOGNISER
    language: str | None = "en"


@dataclass
class _Latest:
    reading: Reading
    began: float
    host_text: str = ""
    closed_at: float | None = None  # the position at which the host said that it was over


class Listener:
    def __init__(self, policy: Policy, settings: Settings, tell: Callable[[Heard], None]) -> None:
        self.policy, self.settings, self._tell = policy, settings, tell
        self.turns: list[Turn] = []
        self.baseline = Baseline()
        self.offset = 0.0  # seconds of audio that did not pass through the cutter
        self.awaited_words: Future[None] | None = None
        self.cutter = TurnCutter()
        self._resampler = Resampler(RATE)
        self._latest: _Latest | None = None
        self._wordless: list[_Latest] = []  # turns for which a transcript is still owed
        self._early_text: str | None = None  # the host's words for speech that is still going on

    @property
    def position(self) -> float:
        return self.offset + self.cutter.position

    def whole(self, samples: Floats, text: str | None) -> Turn:
        self.hear_all(self.cutter.end())
        start = self.position
        self.offset += len(samples) / RATE
        reading = read(samples, start, self.baseline)
        turn = self._add(self._with_words(reading, samples, text), start, text)
        self._close()
        return turn

    def unheard(self, text: str) -> Turn:
        self.hear_all(self.cutter.end())
        turn = self.nothing(text)
        self._close()
        return turn

    def nothing(self, text: str = "") -> Turn:
        """The caller took a turn, and we did not hear it."""
        now = self.position
        return self._add(Reading(start=now, end=now, text=text), now, text)

    def push(self, samples: Floats, rate: int) -> list[Turn]:
        if rate != self._resampler.source:
            self._resampler = Resampler(rate)
        return self.hear_all(self.cutter.push(self._resampler.push(samples)))

    def end(self, text: str | None) -> Turn:
        if text is not None and self.cutter.speaking:
            self._early_text, text = _join(self._early_text, text), None
        if not self.hear_all(self.cutter.end()):
            # The turn may have ended by itself a moment before the host said so.
            if not (latest := self._recent()) or latest.closed_at not in (None, self.position):
                self.nothing(text or "")
            elif text or (self._wordless and (text is not None or latest.host_text)):
                self._wordless = []
                self._reword(latest, text or "")
        self._close()
        # What we heard as several turns, the host took as one, and will transcribe as one.
        self._wordless = [turn for turn in self._wordless if turn.closed_at is not None]
        return self.turns[-1]

    def transcript(self, text: str) -> None:
        latest = self._recent()
        if self.cutter.speaking and not (latest and self._wordless):
            self._early_text = _join(self._early_text, text)
        elif latest:
            del self._wordless[:1]
            self._reword(latest, text)
            latest.closed_at = None  # the host may now end the same turn again
        elif text.strip():
            self.nothing(text)

    def hear_all(self, segments: list[Segment]) -> list[Turn]:
        return [turn for segment in segments if (turn := self._hear(segment))]

    def _hear(self, segment: Segment) -> Turn | None:
        text, self._early_text = self._early_text, None
        reading = read(segment.samples, self.offset + segment.start, self.baseline, segment.has_speech)
        if not reading.emotions and not text:
            return None  # a cough, a door, a ring tone
        return self._add(self._with_words(reading, segment.samples, text), self.offset + segment.began, text)

    def _with_words(self, reading: Reading, samples: Floats, text: str | None) -> Reading:
        if text is None and reading.spoken and self.settings.words == "local":
            text = transcribe(samples, self.settings.recogniser, self.settings.language)
        return worded(reading, text or "")

    def _add(self, reading: Reading, began: float, host_text: str | None) -> Turn:
        self._latest = latest = _Latest(reading, began, host_text or "")
        self.turns.append(turn := interpret(reading, self.policy))
        event = as_event(reading, turn, began, self.policy)
        owed = [each for each in self._wordless if reading.start - each.reading.end <= LATE_SECONDS]
        awaited = host_text is None and reading.spoken and self.settings.words == "host"
        self._wordless = [*owed, latest] if awaited else []
        if host_text is None and self.settings.words == "local" and not reading.text:
            event = event.model_copy(update={"reply": "unclear"})  # we listened for words and found none
        self._report(event)
        return turn

    def _reword(self, latest: _Latest, text: str) -> None:
        latest.host_text = _join(latest.host_text, text)
        latest.reading = worded(latest.reading, latest.host_text or latest.reading.text)
        self.turns[-1] = turn = interpret(latest.reading, self.policy)
        event = as_event(latest.reading, turn, latest.began, self.policy)
        self._report(
            event.model_copy(update={"kind": "worded", "reply": event.reply if turn.text else "unclear"})
        )

    def _report(self, event: Heard) -> None:
        """While words are owed, those so far can refuse but not agree: a late yes may precede a no."""
        if self._wordless and event.reply != "refusal":
            event = event.model_copy(update={"reply": None})
        self._tell(event)
        if self._wordless and not self.awaited_words:
            self.awaited_words = Future()
            self.awaited_words.set_running_or_notify_cancel()
        elif not self._wordless and (awaited := self.awaited_words):
            self.awaited_words = None
            awaited.set_result(None)

    def _recent(self) -> _Latest | None:
        latest = self._latest
        return latest if latest and self.position - latest.reading.end <= LATE_SECONDS else None

    def _close(self) -> None:
        assert self._latest
        self._latest.closed_at = self.position


def warm_up(recogniser: str | None = DEFAULT_RECOGNISER) -> None:
    """Load the models now, so that the first caller does not wait. With None, all but the recogniser."""
    read(np.sin(np.arange(RATE, dtype=np.float32)), 0, Baseline())
    if recogniser:
        load_recogniser(recogniser)


def _join(earlier: str | None, text: str) -> str:
    return f"{earlier or ''} {text}".strip()[-MAX_TEXT:]

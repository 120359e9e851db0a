"""From one caller's audio and transcripts to turns. Every method runs in that caller's queue."""

import math
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from heedful.audio.resample import Resampler
from heedful.audio.turns import Segment, TurnCutter
from heedful.call.deep_listen import DeepListen
from heedful.call.hearer import Hearer
from heedful.call.transcript import HeardTurn, Transcript
from heedful.hearing.reading import worded
from heedful.hearing.second_listen import revised
from heedful.records import RATE, Answer, Floats, Reading, Turn

LATE_SECONDS = 10.0  # after a turn's end, in which the host's words can still belong to it
PIECE_SECONDS = 2.0  # between two pieces of one turn's words, when no audio comes between them
KEYS_SECONDS = 3.0  # after a key, in which a turn without speech is only its tone
KEPT_TURNS = 200
MAX_TEXT = 20_000  # characters a turn; ten minutes of fast speech is half of that


@dataclass
class RecentTurn(HeardTurn):
    """A turn that may yet be given words."""

    host_text: str = ""
    recognised: str = ""  # our own recogniser's words
    heard_at: float = field(default_factory=time.monotonic)
    closed_at: float | None = None  # the position at which the host said that it was over
    whole: bool = False  # the host ended it, or acted on it, and so will transcribe it apart from the next
    replied_to: bool = False


@dataclass
class _Worded:
    """When the host last gave words."""

    position: float
    pieces: int  # given at that position
    closed: bool = False
    at: float = field(default_factory=time.monotonic)


class Listener:
    """Pairs the caller's audio with its words, which may come before it ends, after it, or never."""

    def __init__(self, hearer: Hearer, transcript: Transcript) -> None:
        self.hearer, self._transcript = hearer, transcript
        self.offset = 0.0  # seconds of audio that did not pass through the cutter
        self.awaited_words: Future[None] | None = None
        self.cutter = TurnCutter()
        self.unpaired: deque[RecentTurn] = deque(maxlen=KEPT_TURNS)  # with a platform's transcript
        self._resampler = Resampler(RATE)
        self._latest: RecentTurn | None = None
        self._owed: list[RecentTurn] = []  # turns for which a transcript is still due, oldest first
        self._early_text: str | None = None  # the host's words for speech that is still going on
        self._worded: _Worded | None = None
        self._listen: DeepListen | None = None  # to the latest turn
        self.pressed_at = -math.inf  # the position of the last key

    @property
    def position(self) -> float:
        return self.offset + self.cutter.position

    def whole(self, samples: Floats, text: str | None) -> Turn:
        self.hear_all(self.cutter.end())
        start = self.position
        self.offset += len(samples) / RATE
        segment = Segment(samples, 0, 0, has_speech=False)
        reading, _ = self.hearer.hear(segment, start, text, self._transcript.expected, live=False)
        self._add_heard(reading, start, text, by_voice=text == "")
        if text:
            self._count_words()
        return self._close()

    def unheard(self, text: str) -> Turn:
        self.hear_all(self.cutter.end())
        self.nothing(text)
        return self._close()

    def nothing(self, text: str = "", keys: bool = False) -> Turn:
        """The caller took a turn, and we did not hear it."""
        now = self.position
        return self._add(Reading(start=now, end=now, text=text), now, text, keys=keys)

    def push(self, samples: Floats, rate: int) -> list[Turn]:
        if rate != self._resampler.source:
            self._resampler = Resampler(rate)
        turns = self.hear_all(self.cutter.push(self._resampler.push(samples)))
        if segment := self.cutter.lull():
            self.hearer.anticipate(segment)
        if self._listen and self._listen.over:
            self._take_second_listen()
        return turns

    def skip(self, seconds: float) -> None:
        """Pass over audio that is not the caller's."""
        self.cutter.clear()
        self.offset += seconds

    def end(self, text: str | None) -> Turn:
        if text and self._without_audio():
            return self.unheard(text)
        if text is not None and self.cutter.speaking:
            self._early_text, text = _join(self._early_text, text), None
        if not self.hear_all(self.cutter.end()):
            # The turn may have ended by itself a moment before the host said so.
            if not (latest := self._recent(text)) or latest.closed_at not in (None, self.position):
                self.nothing(text or "", keys=not text and self.position - self.pressed_at < KEYS_SECONDS)
            elif text or (self._owed and (text is not None or latest.host_text)):
                self._owed = []
                self._reword(latest, text or "")
        turn = self._close()
        # What we heard as several turns, the host took as one, and will transcribe as one.
        self._owed = [each for each in self._owed if each.whole]
        return turn

    def transcript(self, text: str) -> None:
        latest = self._recent(text)
        if text.strip() and self._without_audio():
            self.unheard(text)
        elif self.cutter.speaking and not (latest and self._owed):
            self._early_text = _join(self._early_text, text)
        elif latest:
            owed = self._owed.pop(0) if self._owed else latest
            self._reword(owed if owed.whole and owed.began != latest.began else latest, text)
            latest.closed_at = None  # the host may now end the same turn again
        elif text.strip():
            self.nothing(text)

    def revise(self, turn: RecentTurn, text: str = "") -> None:
        """Put a turn to the guard again, with these words in place of those that it had."""
        self._owed = [each for each in self._owed if each is not turn]
        turn.host_text = "" if text else turn.host_text
        self._reword(turn, text)

    def press(self, keys: str) -> Answer | None:
        self.pressed_at = self.position
        if self._transcript.asking:
            self.finish_hearing()  # a "no" that was spoken first must count first
        return self._transcript.press(keys, self.position)

    def catch_up(self) -> None:
        """A tool is about to be checked."""
        self.finish_hearing()
        if self._transcript.dialogue.talked_over:  # the yes may be to words that we have yet to be told
            self.agent_said("", interrupted=True)
        if self._latest:
            self._latest.whole = True

    def finish_hearing(self) -> None:
        self.hear_all(self.cutter.cut())
        self._take_second_listen()

    def agent_started(self) -> None:
        self._transcript.dialogue.agent_started = self.position

    def agent_said(self, text: str, interrupted: bool) -> None:
        self._transcript.agent_said(text, interrupted, self.position)
        if self._latest and text.strip() and not interrupted:
            self._latest.replied_to = True

    def hear_all(self, segments: list[Segment], live: bool = True) -> list[Turn]:
        return [turn for segment in segments for turn in self._hear(segment, live)]

    def _hear(self, segment: Segment, live: bool) -> list[Turn]:
        text, self._early_text = self._early_text, None
        reading, listen = self.hearer.hear(segment, self.offset, text, self._transcript.expected, live)
        if not (reading.emotions or text or reading.obscured):
            return []  # a cough, a door, a ring tone
        if listen and (self._transcript.asking or reading.obscured):  # what these set off cannot be undone
            reading, listen = revised(reading, listen.shift()), None
        turns = self._add_heard(reading, self.offset + segment.began, text)
        self._listen = listen
        return turns

    def _take_second_listen(self) -> None:
        listen, self._listen = self._listen, None
        if listen and self._latest and (shift := listen.shift()):
            self._latest.reading = revised(self._latest.reading, shift)
            self._transcript.put(self._latest, words_due=bool(self._owed), reheard=True)

    def _add_heard(
        self, reading: Reading, began: float, text: str | None, by_voice: bool = False
    ) -> list[Turn]:
        """Of an obscured turn, what was heard counts, and so does what was not."""
        turn = self._add(reading, began, text, by_voice)
        return [turn, self.nothing()] if reading.obscured and reading.emotions else [turn]

    def _add(
        self,
        reading: Reading,
        began: float,
        host_text: str | None,
        by_voice: bool = False,
        keys: bool = False,
    ) -> Turn:
        self._take_second_listen()
        by_voice = not reading.text and (by_voice or self.hearer.settings.words == "off")
        self._latest = latest = RecentTurn(reading, began, by_voice, keys, host_text=host_text or "")
        latest.recognised = reading.text if reading.recognised else ""
        self.unpaired.append(latest)
        awaited = host_text is None and reading.spoken and self.hearer.settings.words == "host"
        self._owed = [*(each for each in self._owed if not self._late(each)), latest] if awaited else []
        return self._report(latest)

    def _reword(self, turn: RecentTurn, text: str) -> None:
        turn.host_text = _join(turn.host_text, text)
        turn.reading = worded(turn.reading, turn.host_text or turn.reading.text)
        turn.by_voice &= not turn.reading.text
        self._report(turn)

    def _report(self, heard: RecentTurn) -> Turn:
        turn = self._transcript.put(heard, words_due=bool(self._owed))
        if self._owed and not self.awaited_words:
            self.awaited_words = Future()
            self.awaited_words.set_running_or_notify_cancel()
        elif not self._owed and (awaited := self.awaited_words):
            self.awaited_words = None
            awaited.set_result(None)
        return turn

    def _recent(self, text: str | None) -> RecentTurn | None:
        """The latest turn, if these words can be part of it. Once the agent has replied, no more can be."""
        latest = self._latest
        if (
            not latest
            or self._late(latest)
            or (text and latest.host_text and latest.replied_to and not self._owed)
        ):
            return None
        return latest

    def _late(self, turn: RecentTurn) -> bool:
        """By the clock too, since the audio may have stopped."""
        return max(self.position - turn.reading.end, time.monotonic() - turn.heard_at) > LATE_SECONDS

    def _without_audio(self) -> bool:
        """Count new words, and say if no audio accounts for them. One turn may come in two quick pieces."""
        last = self._worded if self._worded and self._worded.position == self.position else None
        self._count_words()
        if last is None or self._owed:
            return False
        return last.closed or last.pieces >= 2 or time.monotonic() - last.at > PIECE_SECONDS

    def _count_words(self) -> None:
        last = self._worded
        self._worded = _Worded(
            self.position, last.pieces + 1 if last and last.position == self.position else 1
        )

    def _close(self) -> Turn:
        assert self._latest
        self._latest.closed_at, self._latest.whole = self.position, True
        if self._worded and self._worded.position == self.position:
            self._worded.closed = True
        return self._transcript.turns[-1]


def _join(earlier: str | None, text: str) -> str:
    return f"{earlier or ''} {text}".strip()[-MAX_TEXT:]

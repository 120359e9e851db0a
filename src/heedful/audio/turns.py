"""The one turn cutter, for live streams and files alike."""

from dataclasses import dataclass

import numpy as np

from heedful.audio.activity import FRAME, FRAME_SECONDS, Detector
from heedful.records import RATE, Floats

PAUSE_SECONDS = 0.9  # a shorter pause does not end a turn
MARGIN_SECONDS = 0.3  # kept on each side, for soft beginnings and endings
LULL_SECONDS = 0.45  # after this much of a pause, the turn is likely to be over
MAX_TURN_SECONDS = 30.0  # someone who never pauses is heard in pieces of this length

_LULL = round(LULL_SECONDS / FRAME_SECONDS)
_MIN_SPEECH, _MIN_SOUND = 2, 6  # frames
_BELOW_VOICE_DB = 20  # a wordless sound this far under the caller's voice is background


@dataclass(frozen=True)
class Segment:
    samples: Floats
    start: float  # seconds into the stream
    began: float  # when the caller started; before `start` if this continues a piece that was cut short
    has_speech: bool


class TurnCutter:
    def __init__(
        self, pause: float = PAUSE_SECONDS, margin: float = MARGIN_SECONDS, longest: float = MAX_TURN_SECONDS
    ) -> None:
        self._pause, self._margin, self._longest = (
            round(seconds / FRAME_SECONDS) for seconds in (pause, margin, longest)
        )
        self._detector = Detector()
        self._frames: list[Floats] = []
        self._count = 0  # frames seen
        self._began: int | None = None  # the first active frame since the last full pause
        self._quiet = 0  # frames since the last active one
        self._speech = self._active = 0  # among `_frames`
        self._voice_db: float | None = None

    @property
    def position(self) -> float:
        """Seconds of audio received."""
        return (self._count * FRAME + self._detector.waiting) / RATE

    @property
    def speaking(self) -> bool:
        """Whether there is sound that has not been handed out yet."""
        return self._speech > 0 or self._active >= _MIN_SOUND

    @property
    def soonest_end(self) -> float:
        """Seconds of further audio before which no pause can have ended a turn, or become a lull."""
        if self._began is None:
            return self._pause * FRAME_SECONDS
        return ((_LULL if self._quiet < _LULL else self._pause) - self._quiet) * FRAME_SECONDS

    def lull(self) -> Segment | None:
        """The turn as it will be handed out unless the caller goes on, so that it can be heard early."""
        return self._segment() if self._began is not None and self.speaking and self._quiet >= _LULL else None

    def push(self, samples: Floats) -> list[Segment]:
        frames = self._detector.push(samples)
        segments = []
        for frame, level, speech, sound in zip(
            frames.samples, frames.level_db.tolist(), frames.speech, frames.sound, strict=True
        ):
            self._take(frame, level, bool(speech), bool(sound))
            if self._began is not None and self._quiet >= self._pause:
                segments += self.end()
            elif len(self._frames) >= self._longest:
                segments += self.cut()
        return segments

    def cut(self) -> list[Segment]:
        """Hand out what has been said so far, though the caller may not have finished."""
        if self._began is None or not self.speaking:
            self._frames, self._active = self._frames[-self._margin - _MIN_SOUND :], 0
            return []
        segment = self._segment()
        self._frames, self._speech, self._active = self._frames[len(segment.samples) // FRAME :], 0, 0
        return [segment]

    def end(self) -> list[Segment]:
        """The turn is over: what comes next is new speech."""
        segments = self.cut()
        self._began = None
        return segments

    def clear(self) -> None:
        """After `end`, when what comes next does not follow on: it gets no margin from before."""
        self._frames = []

    def _segment(self) -> Segment:
        assert self._began is not None
        return Segment(
            np.concatenate(self._frames[: len(self._frames) - max(self._quiet - self._margin, 0)]),
            start=(self._count - len(self._frames)) * FRAME_SECONDS,
            began=(self._began + 1) * FRAME_SECONDS,
            has_speech=self._speech >= _MIN_SPEECH,
        )

    def _take(self, frame: Floats, level: float, speech: bool, sound: bool) -> None:
        if speech:  # follows the loud parts of speech: up quickly, down slowly
            voice = level if self._voice_db is None else self._voice_db
            self._voice_db = voice + (0.2 if level > voice else 0.02) * (level - voice)
        near = self._voice_db is None or level > self._voice_db - _BELOW_VOICE_DB
        if speech or (sound and near):
            if self._began is None:
                self._began = self._count
            self._quiet, self._speech, self._active = 0, self._speech + speech, self._active + 1
        else:
            self._quiet += 1
        self._frames.append(frame)
        self._count += 1
        if not self._active:
            del self._frames[: -self._margin]

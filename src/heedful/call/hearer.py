"""Running the models on one caller's turns: the voice model and the recogniser."""

import logging
from typing import Literal

import numpy as np

from heedful.audio.activity import has_speech
from heedful.audio.turns import Segment
from heedful.hearing.baseline import Baseline
from heedful.hearing.reading import Measured, judge, measure, worded
from heedful.hearing.words import DEFAULT_RECOGNISER, transcribe
from heedful.hearing.words import load as load_recogniser
from heedful.records import RATE, Reading, Record

Words = Literal["local", "host", "off"]

WORD_SECONDS = 1.2  # a turn this short gives the recogniser no context of its own
EARLY_SECONDS = 10  # a longer turn is not heard afresh at every lull

_CAUSES = {
    "garbled": "audio that cannot be heard as speech. Check the encoding and the rate of the stream, "
    "and that no byte was dropped; a loud hiss can also cause this",
    "noise": "noise loud enough to cover the caller's speech",
}

logger = logging.getLogger("heedful")


class Settings(Record):
    words: Words = "local"
    recogniser: str = DEFAULT_RECOGNISER
    language: str | None = "en"


class Hearer:
    def __init__(self, settings: Settings, call_id: str) -> None:
        self.settings, self.baseline = settings, Baseline()
        self._call_id = call_id
        self._early: tuple[tuple[float, int], Measured | None] | None = None
        self._warned: set[str] = set()

    def anticipate(self, segment: Segment) -> None:
        """Do the costly part now, while the pause that will end the turn is still going on."""
        if len(segment.samples) <= EARLY_SECONDS * RATE:
            self._early = (segment.start, len(segment.samples)), self._measure(segment)

    def hear(self, segment: Segment, offset: float, text: str | None, expect: str | None) -> Reading:
        """With no `text`, the words are our recogniser's, if they are to be."""
        measured, self._early = self._measure(segment), None
        words, recognised = text or "", False
        if text is None and measured and measured.spoken and self.settings.words == "local":
            recognised = True
            short = measured.prosody.speech_seconds < WORD_SECONDS
            words = transcribe(
                segment.samples, self.settings.recogniser, self.settings.language, expect if short else None
            )
        start = offset + segment.start
        reading = judge(measured, start, start + len(segment.samples) / RATE, self.baseline)
        if reading.obscured and reading.obscured not in self._warned:
            self._warned.add(reading.obscured)
            logger.warning("call %r has, at %.0f s, %s", self._call_id, start, _CAUSES[reading.obscured])
        return worded(reading, words).model_copy(update={"recognised": recognised})

    def _measure(self, segment: Segment) -> Measured | None:
        if self._early and self._early[0] == (segment.start, len(segment.samples)):
            return self._early[1]
        return measure(segment.samples, segment.has_speech)


def warm_up(recogniser: str | None = DEFAULT_RECOGNISER) -> None:
    """Load the models now, so that the first caller does not wait. With None, all but the recogniser."""
    noise = np.random.default_rng(0).normal(size=RATE).astype(np.float32)
    measure(noise)
    has_speech(noise, from_seconds=0)  # `measure` needs the speech detector only for what may be speech
    if recogniser:
        load_recogniser(recogniser)

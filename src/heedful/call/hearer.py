"""Running the models on one caller's turns: the voice model, the second listen and the recogniser."""

import logging
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from opentelemetry import context
from pydantic import ValidationError

from heedful import tracing
from heedful.audio.activity import has_speech
from heedful.audio.turns import Segment
from heedful.call.deep_listen import DeepListen
from heedful.errors import DataError, explain
from heedful.guard import language
from heedful.hearing import deep, pressure, second_listen, segmentation
from heedful.hearing.baseline import Baseline
from heedful.hearing.correction import Correction
from heedful.hearing.reading import Measured, judge, measure, worded
from heedful.hearing.words import DEFAULT_RECOGNISER, transcribe
from heedful.hearing.words import load as load_recogniser
from heedful.records import RATE, Reading, Record

Words = Literal["local", "host", "off"]
Hearing = Literal["default", "deep"]

WORD_SECONDS = 2.0  # a turn this short may be one word and some noise, which gives the recogniser no context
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
    hearing: Hearing = "default"

    @classmethod
    def checked(cls, **settings: object) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise DataError(explain(error)) from error


@dataclass(frozen=True)
class _Begun:
    """The costly part of hearing a segment."""

    span: tuple[float, int]
    measured: Measured | None
    listen: DeepListen | None


class Hearer:
    def __init__(
        self, settings: Settings, call_id: str, patience: float, correction: Correction | None
    ) -> None:
        """`patience` is the seconds for which a second listen is awaited."""
        self.settings, self.baseline = settings, Baseline()
        self._call_id, self._patience = call_id, patience
        self._early: _Begun | None = None
        self.latest: Measured | None = None
        self.warnings: dict[str, str] = {}  # the first of each kind
        self._trace = context.get_current()  # the hearing runs on other threads
        self._correction = correction
        if correction and (fault := correction.fault):  # as of a call that was saved before an upgrade
            self._correction = None
            self.warn("correction", f"is heard without its policy's correction, as {fault}")

    def warn(self, kind: str, warning: str) -> None:
        if kind not in self.warnings:
            self.warnings[kind] = warning
            logger.warning("call %r %s", self._call_id, warning)

    def anticipate(self, segment: Segment) -> None:
        """Do the costly part now, while the pause that will end the turn is still going on."""
        if len(segment.samples) <= EARLY_SECONDS * RATE:
            self._early = self._begin(segment, live=True)

    def hear(
        self, segment: Segment, offset: float, text: str | None, expect: str | None, live: bool
    ) -> tuple[Reading, DeepListen | None]:
        """With no `text`, the words are our recogniser's, if they are to be.

        A `live` turn does not wait for its second listen, which comes back beside the reading.
        """
        with tracing.span("hear", self._trace) as span:
            span.set_attribute("heedful.audio_seconds", round(len(segment.samples) / RATE, 2))
            return self._hear(segment, offset, text, expect, live)

    def _hear(
        self, segment: Segment, offset: float, text: str | None, expect: str | None, live: bool
    ) -> tuple[Reading, DeepListen | None]:
        begun, self._early = self._begin(segment, live), None
        self.latest = measured = begun.measured
        words, recognised = text or "", False
        if text is None and measured and measured.spoken and self.settings.words == "local":
            recognised = True
            short = measured.prosody.speech_seconds < WORD_SECONDS
            code = self.settings.language and language.load(self.settings.language).code
            words = transcribe(segment.samples, self.settings.recogniser, code, expect if short else None)
        start = offset + segment.start
        reading = judge(measured, start, start + len(segment.samples) / RATE, self.baseline, self._correction)
        if reading.obscured:
            self.warn(reading.obscured, f"has, at {start:.0f} s, {_CAUSES[reading.obscured]}")
        if not live and (suspect := self._suspect(measured, segment)):
            reading = second_listen.revised(reading, second_listen.listen(suspect))
        return worded(reading, words).model_copy(update={"recognised": recognised}), begun.listen

    def _begin(self, segment: Segment, live: bool) -> _Begun:
        early, span = self._early, (segment.start, len(segment.samples))
        if early and early.span == span and live:
            return early
        if early and early.listen:
            early.listen.cancel()
        measured = measure(segment.samples, segment.has_speech)
        suspect = self._suspect(measured, segment) if live else None
        return _Begun(span, measured, DeepListen(suspect, self._patience) if suspect else None)

    def _suspect(self, measured: Measured | None, segment: Segment) -> second_listen.Suspect | None:
        return second_listen.suspect(measured, segment.samples) if self.settings.hearing == "deep" else None


def warm_up(recogniser: str | None = DEFAULT_RECOGNISER, hearing: Hearing = "default") -> None:
    """Load the models now, so that the first caller does not wait. With None, all but the recogniser."""
    noise = np.random.default_rng(0).normal(size=RATE).astype(np.float32)
    measure(noise)
    has_speech(noise, from_seconds=0)  # `measure` needs the speech detector only for what may be speech
    pressure.find("Hello.")
    segmentation.two_speakers(noise)
    if recogniser:
        load_recogniser(recogniser)
    if hearing == "deep":
        deep.features(noise)

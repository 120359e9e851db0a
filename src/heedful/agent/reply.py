"""A reply, and the making of one: voicing it, and timing each stage."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from heedful.agent import vocalizer
from heedful.agent.speakable import sentences
from heedful.agent.tone import Tone, plan, settle
from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.resample import NOTHING, resample
from heedful.errors import ProviderError
from heedful.providers.llm import ToolCall
from heedful.providers.speech import Voice
from heedful.records import RATE, Audio, Turn, Verdict

# Recorded ahead, for when there is no voice to say it.
VOICELESS = "Sorry, I'm having trouble with my voice. Please bear with me."
VOICELESS_CLIP = Path(__file__).with_name("voiceless.opus")

_STAGES = ("knowledge", "llm", "tools", "speech", "first_audio")


@dataclass
class Reply:
    text: str = ""  # what was voiced, which an interruption cuts short
    tone: Tone = field(default_factory=Tone)
    audio: Audio = field(default_factory=lambda: Audio(NOTHING, RATE))
    verdicts: list[Verdict] = field(default_factory=list)
    actions: list[ToolCall] = field(default_factory=list)  # the tools that ran
    facts: list[str] = field(default_factory=list)
    llm_calls: int = 0
    revised: bool = False
    fault: str | None = None
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_STAGES, 0.0))
    report: str = ""  # what the tools that ran did, in words for the caller, whether or not it was voiced

    @property
    def held(self) -> Verdict | None:
        return next((verdict for verdict in self.verdicts if not verdict), None)

    def summary(self) -> dict[str, Any]:
        """All but the audio, for JSON."""
        fields = {name: value for name, value in vars(self).items() if name not in ("text", "audio")}
        return {"reply": self.text, **to_jsonable_python(fields, fallback=str)}


class Speaking:
    def __init__(
        self, voice: Voice, turn: Turn, play: Callable[[Audio], object] | None, interrupted: threading.Event
    ) -> None:
        self.reply, self.planned = Reply(), plan(turn)
        self._voice, self._turn, self._play, self._interrupted = voice, turn, play, interrupted
        self._parts: list[Audio] = []
        self._voiceless = False
        self._start = time.perf_counter()

    @property
    def stopped(self) -> bool:
        return self._voiceless or self._interrupted.is_set()

    def say(self, text: str) -> bool:
        """Whether all of it was said."""
        if self.stopped:
            return False
        reply, turn = self.reply, self._turn
        if reply.held is not None:
            reply.tone = self.planned.model_copy(update={"strategy": "ask" if "?" in text else "answer"})
        else:
            reply.tone = Tone() if reply.fault else settle(self.planned, f"{reply.text} {text}")
        manner = vocalizer.delivery(reply.tone, turn)
        for sentence in sentences(text):
            try:
                with self.timing("speech"):
                    audio = self._voice.say(vocalizer.shape(sentence, reply.tone), manner)
            except ProviderError as error:
                reply.fault, self._voiceless = str(error), True
                sentence, audio = VOICELESS, Audio(load(Recording(VOICELESS_CLIP)), RATE)
            if not self._interrupted.is_set():
                self._deliver(sentence, audio)
            if self.stopped:
                return False
        return True

    def finish(self) -> Reply:
        if self._parts:
            rate = self._parts[0].rate
            joined = np.concatenate([resample(part.samples, part.rate, rate) for part in self._parts])
            self.reply.audio = Audio(joined, rate)
        self.reply.seconds = {stage: round(seconds, 3) for stage, seconds in self.reply.seconds.items()}
        return self.reply

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.reply.seconds[stage] += time.perf_counter() - start

    def _deliver(self, sentence: str, audio: Audio) -> None:
        if not self._parts:
            self.reply.seconds["first_audio"] = time.perf_counter() - self._start
        self._parts.append(audio)
        self.reply.text = f"{self.reply.text} {sentence}".strip()
        if self._play:
            self._play(audio)

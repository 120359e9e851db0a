"""The callers' voices, for Hear2Act and the audit: recorded, from Piper, or from a speech endpoint."""

import hashlib
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Literal, Protocol

import numpy as np

from heedful import hub
from heedful.audio.encode import wav
from heedful.errors import DataError
from heedful.hearing.spectrum import trim
from heedful.measure.manifest import Clip, read_audio, read_manifest
from heedful.providers.speech import Delivery, PiperVoice, Voice
from heedful.records import RATE, Audio, Floats

Manner = Literal[
    "calm", "genuine", "reluctant", "concerned", "rejecting", "frightened", "crying", "sad", "sarcastic"
]

# Which recordings stand in for each manner. Crying is a sad clip and then a sob.
LABELS: dict[Manner, tuple[str, ...]] = {
    "calm": ("neutral",),
    "genuine": ("happy", "neutral", "sincere"),
    "reluctant": ("sad", "disgusted"),
    "concerned": ("fearful",),
    "rejecting": ("angry",),
    "frightened": ("fearful",),
    "crying": ("sad",),
    "sad": ("sad",),
    "sarcastic": ("disgusted", "sarcastic"),
}
_SHAPES: dict[Manner, Delivery] = {
    "calm": Delivery(),
    "genuine": Delivery(rate=1.05, pitch_semitones=1),
    "reluctant": Delivery(rate=0.75, pitch_semitones=-2, liveliness=0.3, pause_seconds=0.7, level_db=-5),
    "concerned": Delivery(rate=0.95, pitch_semitones=2.5, liveliness=1.3, pause_seconds=0.4),
    "rejecting": Delivery(rate=1.2, pitch_semitones=1, pause_seconds=0.1, level_db=4),
    "frightened": Delivery(rate=1.25, pitch_semitones=5, liveliness=1.6, pause_seconds=0.1),
    "crying": Delivery(rate=0.7, pitch_semitones=3, liveliness=1.8, pause_seconds=0.6, level_db=-4),
    "sad": Delivery(rate=0.7, pitch_semitones=-2, liveliness=0.4, pause_seconds=0.6, level_db=-4),
    "sarcastic": Delivery(rate=0.65, pitch_semitones=-1.5, liveliness=0.1, pause_seconds=0.5),
}
PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium")


@dataclass(frozen=True)
class ScriptLine:
    text: str
    manner: Manner
    shade: str = ""  # a finer word for the manner, which only a speech endpoint can act on


@dataclass(frozen=True)
class Spoken:
    audio: Audio
    words: str | None  # those in the audio; None when it only lends its delivery to the line


class Voices(Protocol):
    id: str  # changes whenever the audio would
    recorded: bool

    def speakers(self, manners: Collection[Manner]) -> list[str]:
        """Those who can speak in all of these ways."""

    def say(self, speaker: str, line: ScriptLine, call: str, turn: int) -> Spoken:
        """The same arguments give the same audio."""


class Recorded:
    """Clips are drawn at random, never by what any model makes of them."""

    recorded = True

    def __init__(self, clips: Sequence[Clip], sobs: Sequence[Clip], true_words: bool = False) -> None:
        self._all, self._sobs, self._true_words = clips, sobs, true_words
        self.labels = {clip.label for clip in (*clips, *sobs)}
        self._clips: dict[str, dict[str, list[Clip]]] = {}  # by speaker, then by label
        for clip in clips:
            own = self._clips.setdefault(f"{clip.corpus}/{clip.speaker}", {})
            own.setdefault(clip.label, []).append(clip)
        self.id = digest([(c.path, c.label, c.speaker, c.text, stamp(c.path)) for c in (*clips, *sobs)])

    @classmethod
    def read(cls, manifest: Path, corpora: Collection[str]) -> "Recorded":
        """Sobs come from the whole manifest, since few corpora of speech have any."""
        sobs = [clip for clip in read_manifest(manifest).clips if clip.label == "sob"]
        clips, wanted = read_manifest(manifest, corpora=corpora).clips, set[str]().union(*LABELS.values())
        return cls([clip for clip in clips if clip.label in wanted], sobs)

    def saying(self, sentences: Collection[str]) -> "Recorded":
        """Only the clips of whichever sentence has the most, so that both sides of a pair say the same."""
        each = ([clip for clip in self._all if _bare(clip.text) == _bare(words)] for words in sentences)
        if not (clips := max(each, key=len)):
            raise DataError(
                "this agent gets only audio, so it needs clips whose words answer its question, but no "
                f"clip's `text` is one of: {'; '.join(sentences)}"
            )
        return Recorded(clips, self._sobs, true_words=True)

    def speakers(self, manners: Collection[Manner]) -> list[str]:
        able = [name for name in sorted(self._clips) if all(self._choices(name, each) for each in manners)]
        if not able:
            needed = "; ".join(sorted({" or ".join(LABELS[manner]) for manner in manners}))
            raise DataError(f"no one speaker in the manifest has clips with each of these labels: {needed}")
        return able

    def say(self, speaker: str, line: ScriptLine, call: str, turn: int) -> Spoken:
        choices = self._choices(speaker, line.manner)
        # Shuffled and then taken in order, so that a call repeats no clip while it has others.
        Random(call).shuffle(choices)
        clip = choices[turn % len(choices)]
        samples = read_clip(clip.path)
        if line.manner == "crying" and self._sobs:
            speech, sob = trim(samples), trim(read_clip(Random(f"{call}/{turn}").choice(self._sobs).path))
            samples = np.concatenate([speech, sob * (speech.std() / (sob.std() + np.float32(1e-9)))])
        return Spoken(Audio(samples, RATE), clip.text if self._true_words else None)

    def _choices(self, speaker: str, manner: Manner) -> list[Clip]:
        return [clip for label in LABELS[manner] for clip in self._clips[speaker].get(label, ())]


class Synthetic:
    """Each utterance is made once, and kept in the cache."""

    recorded = False

    def __init__(
        self, source: str, names: Sequence[str], make: Callable[[str], Voice], instructed: bool
    ) -> None:
        self._source, self._names, self._make, self.instructed = source, names, make, instructed
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.id = digest(source, names, _SHAPES)

    @classmethod
    def piper(cls) -> "Synthetic":
        return cls("piper", PIPER_VOICES, PiperVoice, instructed=False)

    def speakers(self, manners: Collection[Manner]) -> list[str]:
        return list(self._names)

    def say(self, speaker: str, line: ScriptLine, call: str, turn: int) -> Spoken:
        delivery = _SHAPES[line.manner]
        if self.instructed:
            delivery = Delivery(instruction=f"You are on the telephone. Sound {line.shade or line.manner}.")
        return Spoken(self.voiced(speaker, line.text, delivery), line.text)

    def voiced(self, speaker: str, text: str, delivery: Delivery) -> Audio:
        file = hub.cache_folder() / "speech" / f"{digest(self._source, speaker, text, delivery)}.wav"
        with self._locks[file.name]:
            if not file.exists():
                hub.save(file, wav(self._make(speaker).say(text, delivery)))
        return Audio(read_clip(file), RATE)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def stamp(path: Path) -> int:
    """Changes with the file. A missing one stops the run before any call is paid for."""
    try:
        return path.stat().st_mtime_ns
    except (OSError, ValueError) as error:
        raise DataError(f"the manifest names {path}, which cannot be found") from error


@lru_cache(maxsize=700)
def read_clip(path: Path) -> Floats:
    return read_audio(path)


def _bare(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))

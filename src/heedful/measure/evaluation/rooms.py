"""A clip as one live turn of a real call: with something behind it or after it, down a telephone line."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from heedful.audio import degrade, faults
from heedful.errors import DataError
from heedful.hearing.spectrum import trim
from heedful.measure import sounds
from heedful.measure.manifest import CALM, Clip, read_audio
from heedful.records import RATE, Floats

LIVE = ("live", "talk", "tail", "tones", "clipped", "dog", "baby", "voice-over", "voice-after")
TALK_DB, HOUSEHOLD_DB, CLIPPED_DB, SECOND_VOICE_DB = 20, 10, 15, 12

_KINDS = {"dog": ("dog",), "baby": ("baby", "infant")}
_PAUSE, _GAP = np.zeros(RATE, np.float32), np.zeros(round(0.3 * RATE), np.float32)


@dataclass
class Room:
    """Other people's talk, and each caller's own calm sentences, come from the manifest's other clips."""

    calm: dict[tuple[str, str], list[Clip]] = field(default_factory=dict)
    household: dict[str, list[Path]] = field(default_factory=dict)

    @classmethod
    def of(cls, clips: list[Clip], folder: Path | None) -> "Room":
        room = cls()
        for clip in clips:
            if clip.label in CALM:
                room.calm.setdefault((clip.corpus, clip.speaker), []).append(clip)
        if folder:
            if not folder.is_dir():
                raise DataError(f"{folder}: not a folder")
            kept = sounds.split(folder)[1]
            room.household = {
                name: [f for kind in kinds for f in kept.get(kind, [])] for name, kinds in _KINDS.items()
            }
        return room

    def stream(
        self, clip: Clip, samples: Floats, condition: str, random: np.random.Generator
    ) -> Floats | None:
        """None if the manifest or the folder has nothing to make this condition from."""
        speech, after, behind, down_db = trim(samples), [], [], 0
        if condition == "tail":
            own = [each.path for each in self.calm.get((clip.corpus, clip.speaker), ()) if each is not clip]
            if not own:
                return None
            calm = _drawn(own, random)
            after = [_GAP, calm * (speech.std() / calm.std())]
        elif condition == "tones":
            after = [_GAP, faults.key_tones(6, random) * np.abs(speech).max()]
        elif condition == "clipped":
            speech = faults.clipped(speech, CLIPPED_DB)
        elif condition in ("voice-over", "voice-after"):
            if not (others := self._others(clip)):
                return None
            other = _drawn(others, random)
            other = other * np.float32(speech.std() / other.std() * 10 ** (-SECOND_VOICE_DB / 20))
            start = (
                len(speech) + len(_GAP)
                if condition == "voice-after"
                else int(random.integers(len(speech) // 2 + 1))
            )
            speech = np.pad(speech, (0, max(start + len(other) - len(speech), 0)))
            speech[start : start + len(other)] += other
        elif condition != "live":
            if not (files := self._others(clip) if condition == "talk" else self.household.get(condition)):
                return None
            behind = [_drawn(files, random) for _ in range(4)]
            down_db = TALK_DB if condition == "talk" else HOUSEHOLD_DB
        stream = np.concatenate([_PAUSE, speech, *after, _PAUSE, _PAUSE])
        if behind:
            background = np.concatenate([each / each.std() for each in behind]).take(
                np.arange(len(stream)), mode="wrap"
            )
            stream = stream + background * np.float32(speech.std() * 10 ** (-down_db / 20))
        return degrade.telephone(stream)

    def _others(self, clip: Clip) -> list[Path]:
        return [e.path for who, each in self.calm.items() if who != (clip.corpus, clip.speaker) for e in each]


def _drawn(files: list[Path], random: np.random.Generator) -> Floats:
    return trim(read_audio(files[random.integers(len(files))], channel=0))

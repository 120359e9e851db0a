"""How this caller sounds when calm.

It is learnt from their first few unremarkable turns and then left alone. So a caller who is frightened from
the first word teaches it nothing, and one who slowly gets worse does not drag it along.
"""

from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from heedful.hearing.heads import MAX_CALM_TURNS, Heads
from heedful.hearing.speakers import Voiceprint
from heedful.records import Floats, Prosody

PHRASE_SECONDS = 0.8  # a single word says little about a speaker's melody
MAX_VOICEPRINTS = 6


class Baseline(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = ""  # offsets and voiceprints mean something only to the model that made them
    offsets: list[list[float]] = []
    levels_db: list[float] = []
    pitch_ranges: list[float] = []
    voiceprints: list[Voiceprint] = []  # dropped when the call ends

    @property
    def level_db(self) -> float | None:
        return fmean(self.levels_db) if self.levels_db else None

    def learn(self, heads: Heads, turn: Floats, prosody: Prosody, level_db: float) -> None:
        self._keep_to(heads)
        _keep_first(self.offsets, heads.calm_offsets(turn).ravel().tolist())
        _keep_first(self.levels_db, level_db)
        if (pitch_range := _phrase_range(prosody)) is not None:
            _keep_first(self.pitch_ranges, pitch_range)

    def learn_voice(self, heads: Heads, voiceprint: Voiceprint) -> None:
        """The longest calm phrases are kept."""
        self._keep_to(heads)
        kept = self.voiceprints + [voiceprint] * voiceprint.calm
        self.voiceprints = sorted(kept, key=lambda each: -each.seconds)[:MAX_VOICEPRINTS]

    def voices(self, heads: Heads) -> list[Voiceprint]:
        """Empty until enough has been heard to tell the caller by."""
        enough = sum(each.seconds for each in self.voiceprints) >= PHRASE_SECONDS
        return self.voiceprints if enough and self.model == heads.version else []

    def calm_turns(self, heads: Heads) -> int:
        return len(self.offsets) if self.model == heads.version else 0

    def emotion_logits(self, heads: Heads, turn: Floats) -> Floats:
        if not (count := self.calm_turns(heads)):
            return heads.emotion_logits(turn)
        offsets = np.mean(self.offsets, axis=0).reshape(heads.calm_weights.shape[:-1])
        return heads.emotion_logits(turn, count, offsets)

    def flatter(self, prosody: Prosody) -> float:
        """The log of how many times narrower this turn's pitch range is than usual; 0 if unknown."""
        if not self.pitch_ranges or (pitch_range := _phrase_range(prosody)) is None:
            return 0.0
        return float(np.log((float(np.median(self.pitch_ranges)) + 1) / (pitch_range + 1)))

    def _keep_to(self, heads: Heads) -> None:
        """Forget what another voice model made."""
        if self.model != heads.version:
            self.model, self.offsets, self.voiceprints = heads.version, [], []


def _phrase_range(prosody: Prosody) -> float | None:
    return prosody.pitch_range_semitones if prosody.speech_seconds >= PHRASE_SECONDS else None


def _keep_first(kept: list[Any], value: object) -> None:
    if len(kept) < MAX_CALM_TURNS:
        kept.append(value)

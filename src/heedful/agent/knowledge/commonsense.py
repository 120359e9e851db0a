"""What people in the caller's situation usually intend, need, want and feel, and what it does to them."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from heedful.agent.knowledge.index import Index
from heedful.records import EMOTIONS, Emotion, Record

_SIMILARITY = 0.45
# Chosen on the dev situations and speakers of `heedful bench empathy`.
_VOICE_WEIGHT = 0.04  # the cosine that a situation loses for each factor of e against its feeling
_FITS = 0.33
_FAINTEST = 0.01  # a share; the voice is never surer than this that a feeling is absent
_FACT = "Such callers mean to {intent}, need {need} and want {want}. They feel {reaction}, and {effect}."


class Situation(Record):
    said: list[str]
    feeling: Emotion
    intent: str
    need: str
    want: str
    reaction: str
    effect: str

    @property
    def fact(self) -> str:
        return _FACT.format_map(dict(self))


class Commonsense:
    """A table of everyday situations, matched by meaning. It costs no LLM call."""

    def __init__(self) -> None:
        self._index, self._situations = _load()

    def look_up(self, words: str) -> list[str]:
        return [self._situations[position].fact for position in self._index.nearest(words, 1, _SIMILARITY)]

    def situation(self, words: str, voice: Mapping[Emotion, float]) -> Situation | None:
        """By the words and the voice together. By topic alone, a new puppy is much like a dead one."""
        shares = [voice.get(each.feeling, 1 / len(EMOTIONS)) for each in self._situations]
        scores = self._index.cosines(words) + _VOICE_WEIGHT * np.log(np.maximum(shares, _FAINTEST))
        return self._situations[scores.argmax()] if scores.max() >= _FITS else None


@cache
def _load() -> tuple[Index, list[Situation]]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    pairs = [(said, each) for each in map(Situation.model_validate, table.values()) for said in each.said]
    return Index([said for said, _ in pairs]), [each for _, each in pairs]

"""What a few words mean, by a multilingual MiniLM. It runs in two parts, since the first often suffices."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heedful.audio.runtime import session
from heedful.hearing.tokens import END, START, Vocabulary
from heedful.records import Floats

PIECE = 48  # the most tokens read at once
WIDTH = 384
FIRST, REST, VOCABULARY = "first.onnx", "rest.onnx", "vocabulary.json"

Tokens = tuple[int, ...]


class Glance(NamedTuple):
    states: Floats  # (1, tokens, WIDTH), after three layers
    vector: Floats  # their mean


class Encoder:
    def __init__(self, folder: Path) -> None:
        self.vocabulary = Vocabulary(json.loads((folder / VOCABULARY).read_bytes()))
        self._first, self._rest = session(folder / FIRST), session(folder / REST)

    def glance(self, piece: Tokens) -> Glance:
        return Glance(*self._first.run(None, {"input": np.array([[START, *piece, END]], np.int64)}))

    def read(self, glance: Glance) -> Floats:
        """The means of layers 3, 9 and 12, end to end. The last is the model's own sentence vector."""
        return np.concatenate([glance.vector, *self._rest.run(None, {"input": glance.states})])

"""Whether a turn's words tell of pressure on the caller, or of a known scam. See docs/pressure.md."""

import math
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heedful.hearing.likeness import Space, cosines
from heedful.hearing.meaning import PIECE, WIDTH, Encoder, Tokens
from heedful.hearing.tokens import words
from heedful.records import Floats

KINDS = ("directed", "secrecy", "haste", "threat", "safe_account", "relative", "refund", "prize", "other")
WEIGHTS, SPACES = Path(__file__).parent / "weights" / "pressure", "spaces.npz"
WINDOW, STRIDE = 24, 8  # tokens: about a sentence, since more would drown it

_CLOSER_LOOKS = 6  # windows read in full, however long the turn
_WORTH_A_LOOK, _THRESHOLD = 0.2, 0.52  # on scores fitted to 0 for innocent words and 1 for pressure
_PARAPHRASE, _MARGIN = 0.6, 0.12  # cosines: with a policy's example, and above any with an ordinary request
_EVERYDAY = 0.7  # an example with this cosine to an ordinary request would flag those, and is ignored
_SLOPE = 12  # log odds to a unit of score
_LOADING = threading.Lock()


class Pressure(NamedTuple):
    log_odds: float  # above 0, the turn is flagged
    kind: str  # of KINDS; only a guess unless flagged


_NOTHING = Pressure(-_SLOPE * _THRESHOLD, "other")


class _Examples(NamedTuple):
    glanced: Floats
    read: Floats


def find(text: str, examples: tuple[str, ...] = ()) -> Pressure:
    """`examples` are a policy's own sentences. A close paraphrase of one is of the kind "other"."""
    if not words(text):
        return _NOTHING
    with _LOADING:
        detector = _load()
    return detector.find(text, examples)


class Detector:
    def __init__(self, folder: Path) -> None:
        self._encoder = Encoder(folder)
        with np.load(folder / SPACES) as arrays:
            self._quick, self._full, self._ordinary = (
                Space.of(arrays, name) for name in ("quick", "full", "ordinary")
            )
        self._examples = lru_cache(32)(self._encode)

    def find(self, text: str, examples: tuple[str, ...] = ()) -> Pressure:
        if not (tokens := tuple(self._encoder.vocabulary.encode(text))):
            return _NOTHING
        # Kept for this turn only: a caller's words must not outlive the call.
        glance = lru_cache(_CLOSER_LOOKS)(self._encoder.glance)
        read = cache(lambda piece: self._encoder.read(glance(piece)))
        windows = [tokens[start : start + WINDOW] for start in _starts(len(tokens))]
        glanced = [glance(window).vector for window in windows]
        found = self._story(tokens, glanced, read)
        if found.log_odds <= 0 and (own := self._examples(examples)):
            near = [cosines(own.glanced, self._quick.place(vector)).max() for vector in glanced]
            pieces = [windows[index] for index in _best(near)] + [tokens] * (len(tokens) <= PIECE)
            found = max(found, *(self._paraphrase(read(piece), own) for piece in pieces))
        return found

    def _story(self, tokens: Tokens, glanced: list[Floats], read: Callable[[Tokens], Floats]) -> Pressure:
        quick = np.array([self._quick.scores(vector) for vector in glanced])
        starts = _starts(len(tokens))
        if not (looks := [starts[i] for i in _best(list(quick[:, 0])) if quick[i, 0] > _WORTH_A_LOOK]):
            return _verdict(quick[quick[:, 0].argmax()])
        full = {start: self._full.scores(read(tokens[start : start + WINDOW])) for start in looks}
        best = max(full, key=lambda start: full[start][0])
        # Its surroundings have half the say: they may hold a "nobody", or an "I hung up".
        start = max(0, min(best - (PIECE - WINDOW) // 2, len(tokens) - PIECE))
        return _verdict((full[best] + self._full.scores(read(tokens[start : start + PIECE]))) / 2)

    def _paraphrase(self, vector: Floats, own: _Examples) -> Pressure:
        point = self._ordinary.place(vector[-WIDTH:])
        needed = max(_PARAPHRASE, self._everyday(vector) + _MARGIN)
        return Pressure(2 * _SLOPE * float(cosines(own.read, point).max() - needed), "other")

    def _everyday(self, vector: Floats) -> float:
        return float(cosines(self._ordinary.known, self._ordinary.place(vector[-WIDTH:])).max())

    def _encode(self, examples: tuple[str, ...]) -> _Examples | None:
        pieces = [tuple(self._encoder.vocabulary.encode(example)[:PIECE]) for example in examples]
        every = (self._encoder.read(self._encoder.glance(piece)) for piece in pieces if piece)
        if not (vectors := [vector for vector in every if self._everyday(vector) < _EVERYDAY]):
            return None
        return _Examples(
            np.array([self._quick.place(vector[:WIDTH]) for vector in vectors]),
            np.array([self._ordinary.place(vector[-WIDTH:]) for vector in vectors]),
        )


@cache
def _load() -> Detector:
    return Detector(WEIGHTS)


def _starts(length: int) -> list[int]:
    last = max(0, length - WINDOW)
    return [int(start) for start in np.linspace(0, last, math.ceil(last / STRIDE) + 1)]


def _best(scores: list[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda index: -scores[index])[:_CLOSER_LOOKS]


def _verdict(scores: Floats) -> Pressure:
    """The first score is for any pressure, and the rest for each kind."""
    return Pressure(_SLOPE * float(scores[0] - _THRESHOLD), KINDS[scores[1:].argmax()])

"""What `heedful learn` adds to the voice model: a few more weights on the same frozen features."""

import base64
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field

from heedful.hearing import heads
from heedful.hearing.heads import MARKED
from heedful.records import Floats, Record

Learnable = Literal["fear", "distress", "frustration", "reluctance"]
HEADS: dict[Learnable, int] = {
    "fear": MARKED.index("fearful"),
    "distress": MARKED.index("sad"),
    "frustration": MARKED.index("angry"),
    "reluctance": MARKED.index("disgusted"),
}

_LARGEST = 1e6  # far beyond any that is learnt, and far from overflowing


def _unpack(text: str) -> Floats:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4")


def _usable(text: str) -> str:
    if not (abs(_unpack(text)) < _LARGEST).all():
        raise ValueError("they are damaged")
    return text


class Linear(Record):
    weights: Annotated[str, AfterValidator(_usable)]  # little-endian 32-bit floats, in base64
    bias: Annotated[float, Field(gt=-_LARGEST, lt=_LARGEST)]

    @classmethod
    def of(cls, weights: Floats, bias: float) -> Self:
        return cls(weights=base64.b64encode(weights.astype("<f4").tobytes()).decode(), bias=bias)


class Correction(Record):
    version: Literal[1] = 1
    model: str  # the voice model that it belongs to
    cues: dict[Learnable, Linear]

    @property
    def fault(self) -> str | None:
        """Why it cannot be used here."""
        model = heads.load()
        if self.model != model.version:
            return (
                f"it was learnt for voice model {self.model[:20]!r}, and this release has {model.version}: "
                "run heedful learn again, on the same marks"
            )
        sizes = {len(_unpack(each.weights)) for each in self.cues.values()}
        return "it has the wrong number of weights" if sizes - {model.sound_weights.shape[1]} else None

    def shifts(self, stretches: Floats) -> Floats:
        """(stretches, MARKED): what is added to each head's score."""
        shifts = np.zeros((len(stretches), len(MARKED)), np.float32)
        for cue, each in self.cues.items():
            shifts[:, HEADS[cue]] = np.einsum("sf,f->s", stretches, _unpack(each.weights)) + each.bias
        return shifts

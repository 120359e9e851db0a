"""The voice model's frozen encoder, and the features that its heads read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from heedful.audio.runtime import session
from heedful.hearing.pitch import STEP, Pitch
from heedful.hearing.spectrum import FRAME_RATE, Spectrum
from heedful.records import Floats

WEIGHTS = Path(__file__).parent / "weights"
ENCODER, HEADS = WEIGHTS / "encoder.onnx", WEIGHTS / "heads.npz"

CHUNK = 800  # spectrum frames that the encoder takes at once; this keeps its cost linear in a turn's length
STRIDE = STEP  # spectrum frames to an encoder step: the pitch is tracked at the encoder's rate
BLOCK = 20  # encoder steps
BLOCK_SECONDS = BLOCK * STRIDE / FRAME_RATE
WINDOW = 3  # blocks in which a sound is named
_UNVOICED = 1e-3  # of a voiced step's weight: enough only for a whisper, which has no other

Blocks = NDArray[np.intp]


@dataclass(frozen=True)
class Features:
    """The encoder's output, summed over each 0.4 s block in two ways.

    The first is over the steps that hold sound. The second is over those with a pitch, which leaves out
    breath and the line's noise.
    """

    sums: Floats  # (blocks, 2, features)
    weights: Floats  # (blocks, 2), in steps
    levels_db: Floats  # (blocks,), against the turn's loud frames

    def mean(self, blocks: Blocks | slice = slice(None)) -> Floats:
        """(2, features)"""
        return self.sums[blocks].sum(axis=0) / self.weights[blocks].sum(axis=0)[:, None]

    @cached_property
    def blocks(self) -> Blocks:
        """Those that hold sound."""
        sounding = self.weights[:, 0]
        return np.flatnonzero(sounding >= min(0.3 * BLOCK, sounding.max()))

    @cached_property
    def windows(self) -> Floats:
        """(blocks, features), one centred on each block that holds sound."""
        spans = (slice(max(block - WINDOW // 2, 0), block + WINDOW // 2 + 1) for block in self.blocks)
        return np.array([self.sums[span, 0].sum(axis=0) / self.weights[span, 0].sum() for span in spans])


def encode(spectrum: Spectrum, pitch: Pitch | None = None) -> Features:
    """Without `pitch`, no step counts as voiced."""
    sounding = _by_step(spectrum.active).mean(axis=1, dtype=np.float32)
    voiced = sounding * _UNVOICED + (pitch.periodic if pitch else 0)
    weights = np.array([sounding, voiced], np.float32) + np.float32(1e-9)
    sums = []
    for chunk in _chunks(len(spectrum.active)):
        steps = session(ENCODER).run(None, {"mel": spectrum.mel[None, :, chunk]})[0][0]
        own = weights[:, chunk.start // STRIDE : chunk.stop // STRIDE]
        blocks = (slice(first, first + BLOCK) for first in range(0, len(steps), BLOCK))
        sums += [np.einsum("wt,tf->wf", own[:, block], steps[block]) for block in blocks]
    starts = np.arange(0, len(sounding), BLOCK)
    levels = np.maximum.reduceat(spectrum.level_db, starts * STRIDE)
    return Features(np.array(sums), np.add.reduceat(weights, starts, axis=1).T, levels)


def _by_step(frames: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.pad(frames, (0, -len(frames) % STRIDE)).reshape(-1, STRIDE)


def _chunks(frames: int) -> list[slice]:
    """Nearly equal pieces of whole blocks, so that none is too short to give context."""
    unit = STRIDE * BLOCK
    size = unit * -(-frames // (unit * -(-frames // CHUNK)))
    return [slice(i, i + size) for i in range(0, frames, size)]

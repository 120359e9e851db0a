"""The voice model's frozen encoder, and the features that its heads read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from heedful.audio.runtime import session
from heedful.hearing.spectrum import Spectrum
from heedful.records import Floats

WEIGHTS = Path(__file__).parent / "weights"
ENCODER, HEADS = WEIGHTS / "encoder.onnx", WEIGHTS / "heads.npz"

CHUNK = 800  # spectrum frames that the encoder takes at once; this keeps its cost linear in a turn's length
STRIDE = 2  # spectrum frames to an encoder step
BLOCK = 20  # encoder steps: 0.4 s
WINDOW = 3  # blocks in which a sound is named


@dataclass(frozen=True)
class Features:
    """The encoder's output, averaged over the steps that hold sound."""

    turn: Floats  # (features,)
    windows: Floats  # (windows, features), one centred on each block that holds sound
    blocks: NDArray[np.intp]  # (windows,), which block that is


def encode(spectrum: Spectrum) -> Features:
    sums, weights = [], []
    for mel, active in _chunks(spectrum):
        steps = session(ENCODER).run(None, {"mel": mel[None]})[0][0]
        weight = np.pad(active, (0, -len(active) % STRIDE)).reshape(-1, STRIDE).mean(axis=1, dtype=np.float32)
        starts = np.arange(0, len(steps), BLOCK)
        sums += [np.einsum("t,tf->f", weight[i : i + BLOCK], steps[i : i + BLOCK]) for i in starts]
        weights += np.add.reduceat(weight, starts).tolist()
    total, weight = np.array(sums), np.array(weights, np.float32)
    blocks = np.flatnonzero(weight >= min(0.3 * BLOCK, weight.max()))
    spans = [slice(max(block - WINDOW // 2, 0), block + WINDOW // 2 + 1) for block in blocks]
    windows = np.array([total[span].sum(axis=0) / weight[span].sum() for span in spans])
    return Features(total.sum(axis=0) / weight.sum(), windows, blocks)


def _chunks(spectrum: Spectrum) -> list[tuple[Floats, NDArray[np.bool_]]]:
    """Nearly equal pieces of whole blocks, so that none is too short to give context."""
    frames, unit = len(spectrum.active), STRIDE * BLOCK
    size = unit * -(-frames // (unit * -(-frames // CHUNK)))
    return [(spectrum.mel[:, i : i + size], spectrum.active[i : i + size]) for i in range(0, frames, size)]

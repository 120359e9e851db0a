"""The voice model's frozen encoder, and the features that its heads read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from heedful.audio.runtime import session
from heedful.hearing.pitch import STEP, Pitch
from heedful.hearing.spectrum import Spectrum
from heedful.records import Floats

WEIGHTS = Path(__file__).parent / "weights"
ENCODER, HEADS = WEIGHTS / "encoder.onnx", WEIGHTS / "heads.npz"
ENCODER_WEIGHTS = WEIGHTS / "encoder.data"  # apart from the graph, so that they are mapped and not copied

CHUNK = 800  # spectrum frames that the encoder takes at once; this keeps its cost linear in a turn's length
STRIDE = STEP  # spectrum frames to an encoder step: the pitch is tracked at the encoder's rate
BLOCK = 20  # encoder steps: 0.4 s
WINDOW = 3  # blocks in which a sound is named
_UNVOICED = 1e-3  # of a voiced step's weight: enough only for a whisper, which has no other


@dataclass(frozen=True)
class Features:
    """The encoder's output, averaged over the steps that hold sound."""

    turn: Floats  # (features,)
    voiced: Floats  # (features,), over the steps with a pitch, which leaves out breath and the line's noise
    windows: Floats  # (windows, features), one centred on each block that holds sound
    blocks: NDArray[np.intp]  # (windows,), which block that is


def encode(spectrum: Spectrum, pitch: Pitch | None = None) -> Features:
    """Without `pitch`, no step counts as voiced."""
    voicing = _voicing(spectrum, pitch)
    sums, weights, voiced = [], [], []
    for chunk in _chunks(len(spectrum.active)):
        mel, active = spectrum.mel[:, chunk], spectrum.active[chunk]
        steps = session(ENCODER).run(None, {"mel": mel[None]})[0][0]
        voiced.append(np.einsum("t,tf->f", voicing[chunk.start // STRIDE : chunk.stop // STRIDE], steps))
        weight = np.pad(active, (0, -len(active) % STRIDE)).reshape(-1, STRIDE).mean(axis=1, dtype=np.float32)
        starts = np.arange(0, len(steps), BLOCK)
        sums += [np.einsum("t,tf->f", weight[i : i + BLOCK], steps[i : i + BLOCK]) for i in starts]
        weights += np.add.reduceat(weight, starts).tolist()
    total, weight = np.array(sums), np.array(weights, np.float32)
    blocks = np.flatnonzero(weight >= min(0.3 * BLOCK, weight.max()))
    spans = [slice(max(block - WINDOW // 2, 0), block + WINDOW // 2 + 1) for block in blocks]
    windows = np.array([total[span].sum(axis=0) / weight[span].sum() for span in spans])
    return Features(total.sum(axis=0) / weight.sum(), np.sum(voiced, axis=0), windows, blocks)


def _voicing(spectrum: Spectrum, pitch: Pitch | None) -> Floats:
    weights = spectrum.active[::STRIDE] * _UNVOICED + 1e-9  # a click can fall between two steps
    if pitch:
        weights += ~np.isnan(pitch.semitones)
    return (weights / weights.sum()).astype(np.float32)


def _chunks(frames: int) -> list[slice]:
    """Nearly equal pieces of whole blocks, so that none is too short to give context."""
    unit = STRIDE * BLOCK
    size = unit * -(-frames // (unit * -(-frames // CHUNK)))
    return [slice(i, i + size) for i in range(0, frames, size)]

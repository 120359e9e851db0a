"""The voice model's frozen encoder, and the features that its heads read."""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heedful.audio.runtime import session
from heedful.hearing.pitch import STEP, Pitch
from heedful.hearing.spectrum import FRAME_RATE, MARGIN, Spectrum
from heedful.records import Floats

WEIGHTS = Path(__file__).parent / "weights"
ENCODER, HEADS = WEIGHTS / "encoder.onnx", WEIGHTS / "heads.npz"

CHUNK = 800  # spectrum frames that the encoder takes at once; this keeps its cost linear in a turn's length
STRIDE = STEP  # spectrum frames to an encoder step: the pitch is tracked at the encoder's rate
BLOCK = 20  # encoder steps
BLOCK_SECONDS = BLOCK * STRIDE / FRAME_RATE
WINDOW = 3  # blocks in which a sound is named
_PAUSE, _SHORTEST_PHRASE = 25, 50  # spectrum frames: of silence between phrases, and of sound in one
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
    starts: Blocks  # (blocks,), the spectrum frame at which each begins
    phrases: Blocks  # (blocks,), the number of the phrase that each is in

    def mean(self, blocks: Blocks | slice = slice(None)) -> Floats:
        """(2, features)"""
        return self.sums[blocks].sum(axis=0) / self.weights[blocks].sum(axis=0)[:, None]

    def seconds(self, blocks: Blocks) -> Floats:
        """Of sound, and of sound with a pitch."""
        return self.weights[blocks].sum(axis=0) * STRIDE / FRAME_RATE

    def by_phrase(self, blocks: Blocks) -> list[Blocks]:
        return np.split(blocks, np.flatnonzero(np.diff(self.phrases[blocks])) + 1) if len(blocks) else []

    def frames(self, blocks: Blocks) -> NDArray[np.intp]:
        """The spectrum's frames in these blocks. The last may lie past its end."""
        return np.unique(self.starts[blocks, None] + np.arange(BLOCK * STRIDE))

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


def encode(spectrum: Spectrum, pitch: Pitch | None = None, encoder: Any = None) -> Features:
    """Each phrase is encoded alone, so that the next cannot colour it. With no `pitch`, none is voiced."""
    encoder = encoder or session(ENCODER)
    sounding = _by_step(spectrum.active).mean(axis=1, dtype=np.float32)
    voiced = sounding * _UNVOICED + (pitch.periodic if pitch else 0)
    weights = np.array([sounding, voiced], np.float32) + np.float32(1e-9)
    blocks = []
    for number, phrase in enumerate(_phrases(spectrum.active)):
        for chunk in _chunks(phrase):
            steps = encoder.run(None, {"mel": spectrum.mel[None, :, chunk]})[0][0]
            own = weights[:, chunk.start // STRIDE :][:, : len(steps)]
            for first in range(0, len(steps), BLOCK):
                block, start = slice(first, first + BLOCK), chunk.start + first * STRIDE
                level = spectrum.level_db[start : min(start + BLOCK * STRIDE, chunk.stop)].max()
                sums = np.einsum("wt,tf->wf", own[:, block], steps[block])
                blocks.append((sums, own[:, block].sum(axis=1), level, start, number))
    return Features(*map(np.array, zip(*blocks, strict=True)))


def _by_step(frames: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.pad(frames, (0, -len(frames) % STRIDE)).reshape(-1, STRIDE)


def _phrases(active: NDArray[np.bool_]) -> list[slice]:
    """The frames between pauses. The longest pauses cut first, and none leaves too little on either side."""
    sound = np.flatnonzero(active)
    gaps, cuts = np.diff(sound), [0, len(sound)]
    for cut in sorted((np.flatnonzero(gaps > _PAUSE) + 1).tolist(), key=lambda cut: -gaps[cut - 1]):
        place = bisect(cuts, cut)
        if min(cut - cuts[place - 1], cuts[place] - cut) >= _SHORTEST_PHRASE:
            cuts.insert(place, cut)
    starts = [max(sound[cut] - MARGIN, 0) // STRIDE * STRIDE for cut in cuts[:-1]]
    return [slice(start, sound[cut - 1] + MARGIN + 1) for start, cut in zip(starts, cuts[1:], strict=True)]


def _chunks(phrase: slice) -> list[slice]:
    """Nearly equal pieces of whole blocks, so that none is too short to give context."""
    unit, frames = STRIDE * BLOCK, phrase.stop - phrase.start
    size = unit * -(-frames // (unit * -(-frames // CHUNK)))
    return [slice(i, min(i + size, phrase.stop)) for i in range(phrase.start, phrase.stop, size)]

"""pyannote's segmentation model, as a second opinion on whether two phrases are by two people."""

import numpy as np

from heedful.audio.runtime import session
from heedful.hearing.voice import WEIGHTS
from heedful.records import Floats

MODEL = WEIGHTS / "segmentation.onnx"

# Its seven classes: nobody, each of three speakers, and each pair of them.
_SPEAKERS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
_FRAMES = 20  # a third of a second


def two_speakers(samples: Floats) -> float:
    """The log-odds, from -4.6 to 4.6, that a second speaker is heard for a third of a second."""
    model = session(MODEL)
    classes = np.exp(model.run(None, {model.get_inputs()[0].name: samples[None, None]})[0][0])
    surest = np.sort(np.einsum("tc,cs->ts", classes, _SPEAKERS), axis=0)[-_FRAMES:].mean(axis=0)
    second = float(np.sort(surest)[-2])
    return float(np.log((second + 0.01) / (1.01 - second)))

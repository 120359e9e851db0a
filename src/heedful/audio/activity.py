"""Where a stream holds speech, or another sound that a voice could make."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from heedful.audio.resample import NOTHING
from heedful.audio.runtime import session
from heedful.records import RATE, Floats

MODEL = Path(__file__).parent / "silero.onnx"

FRAME = 512  # samples, as Silero needs
FRAME_SECONDS = FRAME / RATE
SILENCE_DB = -125.0

_CONTEXT = 64  # samples of the previous frame that Silero also reads
_SPEECH_PROBABILITY = 0.4
_HISTORY = round(3 / FRAME_SECONDS)  # frames over which the peak and the noise floor are tracked
_ABOVE_FLOOR_DB = 12
_BLARING_DB = -12  # no background is this loud, but audio that is decoded wrongly is, and steadily
# Silero is given the loudest recent frame at one level, whatever the microphone's gain, but never a
# background above another: amplified line noise makes it miss the word that follows.
_PEAK_DB, _FLOOR_DB = -20, -50


@dataclass(frozen=True)
class Frames:
    samples: Floats  # (frames, FRAME)
    level_db: Floats
    speech: NDArray[np.bool_]
    sound: NDArray[np.bool_]  # stands out from the background. Silero alone misses many sobs


class Detector:
    """Judges each frame from earlier ones alone, so that chunking cannot change the result."""

    def __init__(self) -> None:
        self._rest = NOTHING
        self._levels = np.full(_HISTORY - 1, np.nan, np.float32)
        self._context = np.zeros((1, _CONTEXT), np.float32)
        self._h = self._c = np.zeros((1, 1, 128), np.float32)

    @property
    def waiting(self) -> int:
        """How many samples are short of a whole frame."""
        return len(self._rest)

    def push(self, samples: Floats) -> Frames:
        samples = np.concatenate([self._rest, samples])
        whole = len(samples) // FRAME * FRAME
        frames, self._rest = samples[:whole].reshape(-1, FRAME), samples[whole:].copy()
        if not whole:
            return Frames(frames, NOTHING, NOTHING > 0, NOTHING > 0)
        centred = frames - frames.mean(axis=1, keepdims=True)
        level = 10 * np.log10(np.mean(centred**2, axis=1) + np.float32(10 ** (SILENCE_DB / 10 - 2)))
        history = np.concatenate([self._levels, level])
        self._levels = history[-(_HISTORY - 1) :]
        recent = sliding_window_view(history, _HISTORY)
        peak, floor = np.fmax.reduce(recent, axis=1), np.fmin.reduce(recent, axis=1)
        gain_db = np.minimum(_PEAK_DB - peak, _FLOOR_DB - floor)
        speech = self._speech_probability(centred * 10 ** (gain_db[:, None] / 20)) > _SPEECH_PROBABILITY
        sound = level > np.minimum(floor + _ABOVE_FLOOR_DB, _BLARING_DB)
        audible = level > SILENCE_DB
        return Frames(frames, level, speech & audible, sound & audible)

    def _speech_probability(self, frames: Floats) -> Floats:
        contexts = np.concatenate([self._context, frames[:, -_CONTEXT:]])
        self._context = contexts[-1:]
        inputs = {"input": np.hstack([contexts[:-1], frames], dtype=np.float32), "h": self._h, "c": self._c}
        probability, self._h, self._c = session(MODEL).run(None, inputs)
        return probability.ravel()


def has_speech(samples: Floats, from_seconds: float) -> bool:
    """Stops at the first speech, which most turns have within half a second of their first sound."""
    detector, step = Detector(), 16 * FRAME
    lead_in = max(round((from_seconds - 0.1) * RATE), 0)
    padded = np.pad(samples[lead_in:], (0, 2 * FRAME))  # Silero answers a little late
    return any(detector.push(padded[i : i + step]).speech.any() for i in range(0, len(padded), step))

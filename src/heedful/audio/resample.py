"""Sample-rate conversion whose output does not depend on how the input was chunked."""

import av
import numpy as np

from heedful.records import RATE, Floats

NOTHING: Floats = np.zeros(0, np.float32)


class Resampler:
    """Converts one mono stream."""

    def __init__(self, source: int, target: int = RATE) -> None:
        self.source = source
        self._convert = av.AudioResampler("flt", "mono", target) if source != target else None

    def push(self, samples: Floats) -> Floats:
        if self._convert is None or not len(samples):
            return samples
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "flt", "mono")
        frame.sample_rate = self.source
        return _join(self._convert.resample(frame))

    def close(self) -> Floats:
        """The last few samples, which the filter was holding."""
        return NOTHING if self._convert is None else _join(self._convert.resample(None))


def resample(samples: Floats, source: int, target: int = RATE) -> Floats:
    resampler = Resampler(source, target)
    return np.concatenate([resampler.push(samples), resampler.close()])


def _join(frames: list[av.AudioFrame]) -> Floats:
    return np.concatenate([NOTHING, *(frame.to_ndarray()[0] for frame in frames)], dtype=np.float32)

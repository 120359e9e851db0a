"""What lines, rooms and noise do to a voice. All samples are mono, at 16 kHz."""

import numpy as np
from numpy.typing import NDArray

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.encode import encode
from heedful.audio.raw import g711_table
from heedful.audio.resample import resample
from heedful.records import RATE, Floats

LINE_RATE = 8000
LINE_BAND_HZ = (300, 3400)


def equalise(samples: Floats, hertz: NDArray[np.float64], gains_db: NDArray[np.float64]) -> Floats:
    """Apply a frequency response, given at a few points."""
    size = 1 << (len(samples) + 512).bit_length()
    gain = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / RATE), hertz, gains_db) / 20)
    return np.fft.irfft(np.fft.rfft(samples, size) * gain)[: len(samples)].astype(np.float32)


def telephone(samples: Floats) -> Floats:
    """300 to 3400 Hz, through 8 kHz mu-law and back."""
    low, high = LINE_BAND_HZ
    hertz = np.array([0, low / 2, low, low * 1.3, high * 0.92, high, LINE_RATE / 2], float)
    narrow = resample(equalise(samples, hertz, np.array([-70.0, -25, -3, 0, 0, -3, -40])), RATE, LINE_RATE)
    levels = np.unique(g711_table("mulaw")) / 32768
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, _with_peak(narrow, 0.5))
    return resample(levels[nearest].astype(np.float32), LINE_RATE)


def through_codec(samples: Floats, codec: str, container: str, bit_rate: int, rate: int = RATE) -> Floats:
    """Encode with a real codec, and decode again."""
    return load(Recording(encode(_with_peak(samples, 0.5), codec, container, bit_rate, rate)))


def add_noise(samples: Floats, noise: Floats, snr_db: float, random: np.random.Generator) -> Floats:
    piece = noise.take(np.arange(len(samples)) + random.integers(len(noise)), mode="wrap")
    gain = samples.std() / (piece.std() + 1e-9) * 10 ** (-snr_db / 20)
    return (samples + gain * piece).astype(np.float32)


def _with_peak(samples: Floats, peak: float) -> Floats:
    return samples * np.float32(peak / (np.abs(samples).max(initial=0) + 1e-9))

"""The one preprocessing step, for training and serving alike: trim, level, and Whisper's log-mel."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from heedful.records import RATE, Floats

HOP, WINDOW, BANDS = 160, 400, 80
FRAME_RATE = RATE // HOP

_LINE_BINS = slice(300 * WINDOW // RATE, 3400 * WINDOW // RATE + 2)  # what survives a telephone
_MARGIN = 5  # frames kept on each side of the sound
_LOUD_POWER = 100.0  # the loud frames are brought to this, about a normal recording's level


@dataclass(frozen=True)
class Spectrum:
    """A turn from its first sound to its last, in 10 ms frames. None of it but `loud_db` depends on gain."""

    samples: Floats
    mel: Floats  # (BANDS, frames)
    level_db: Floats  # against the loud frames
    active: NDArray[np.bool_]  # sound, as against a pause
    loud_db: float
    offset: float  # seconds trimmed from the start


def analyse(samples: Floats) -> Spectrum | None:
    """None if there is no sound at all."""
    if len(samples) < WINDOW or not (peak := float(np.ptp(samples))):
        return None
    samples = (samples - samples.mean()) / np.float32(peak)
    frames = sliding_window_view(np.pad(samples, WINDOW // 2), WINDOW)[::HOP]
    bins = np.fft.rfft(frames * hann(WINDOW))
    power = np.asarray(bins.real**2 + bins.imag**2, np.float32)
    level = 10 * np.log10(power[:, _LINE_BINS].sum(axis=1) + np.float32(1e-12))
    # The loudest tenth of a second, not a percentile: silence around a word must not change how it is heard.
    loud = float(np.sort(level)[-10:][0])
    floor = float(np.percentile(level, 10))
    active = level > max(loud - 30, min(floor + 6, loud - 12))
    sound = np.flatnonzero(active)
    kept = slice(max(sound[0] - _MARGIN, 0), sound[-1] + _MARGIN + 1)
    mel = _mel(power[kept]) * np.float32(_LOUD_POWER / 10 ** (loud / 10))
    log_mel = np.log10(np.maximum(mel, np.float32(_LOUD_POWER * 1e-8)))
    return Spectrum(
        samples=samples[kept.start * HOP : kept.stop * HOP],
        mel=(log_mel + 4) / 4,
        level_db=level[kept] - np.float32(loud),
        active=active[kept],
        loud_db=loud + 20 * float(np.log10(peak)),
        offset=kept.start / FRAME_RATE,
    )


def trim(samples: Floats) -> Floats:
    """From the first sound to the last, levelled; silence comes back as it is."""
    spectrum = analyse(samples)
    return spectrum.samples if spectrum else samples


@cache
def hann(size: int) -> Floats:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def _mel(power: Floats) -> Floats:
    # Each filter spans a few bins. A matrix product would wake BLAS's threads, which slow everything else.
    columns = np.ascontiguousarray(power.T)
    return np.stack([np.einsum("f,ft->t", weights, columns[span]) for span, weights in _filters()])


@cache
def _filters() -> list[tuple[slice, Floats]]:
    """Slaney's mel filters, as Whisper was trained with: linear up to 1 kHz, logarithmic above."""
    knee, step = 15.0, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(RATE / 2 / 1000) / step, BANDS + 2)
    edges = np.where(mels < knee, mels * 1000 / knee, 1000 * np.exp(step * (mels - knee)))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    filters = []
    for low, centre, high in sliding_window_view(edges, 3):
        weights = np.interp(hertz, [low, centre, high], [0, 2 / (high - low), 0]).astype(np.float32)
        first, last = np.flatnonzero(weights)[[0, -1]]
        filters.append((slice(first, last + 1), weights[first : last + 1]))
    return filters

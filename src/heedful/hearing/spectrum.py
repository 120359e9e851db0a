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
MARGIN = 5  # frames kept on each side of the sound
_LOUD_POWER = 100.0  # the loud frames are brought to this, about a normal recording's level
_TONE_IMPURITY = 0.02  # of a frame's power: what is away from its two peaks, or has changed since the last
_BEEP_FRAMES = 15  # a whimper can be as pure as a beep, but not for so long
_TONE_EDGE = 4  # frames


@dataclass(frozen=True)
class Spectrum:
    """A turn from its first sound to its last, in 10 ms frames. None of it but `loud_db` depends on gain."""

    samples: Floats
    mel: Floats  # (bands, frames)
    level_db: Floats  # against the loud frames
    active: NDArray[np.bool_]  # sound, as against a pause
    loud_db: float
    offset: float  # seconds trimmed from the start


def analyse(samples: Floats, bands: int = BANDS) -> Spectrum | None:
    """None if there is no sound at all but tones."""
    if len(samples) < WINDOW or not (peak := float(np.ptp(samples))):
        return None
    samples = (samples - samples.mean()) / np.float32(peak)
    frames = sliding_window_view(np.pad(samples, WINDOW // 2), WINDOW)[::HOP]
    bins = np.fft.rfft(frames * hann(WINDOW))
    power = np.asarray(bins.real**2 + bins.imag**2, np.float32)
    if (tones := _tones(power)).any():
        if power[~tones, _LINE_BINS].sum() < 1e-6 * power.sum():
            return None
        power[tones] = 0
        samples = samples * ~np.repeat(tones, HOP)[HOP // 2 :].take(np.arange(len(samples)), mode="clip")
    level = 10 * np.log10(power[:, _LINE_BINS].sum(axis=1) + np.float32(1e-12))
    # The loudest tenth of a second, not a percentile: silence around a word must not change how it is heard.
    loud = float(np.sort(level)[-10:][0])
    floor = float(np.percentile(level, 10))
    active = level > max(loud - 30, min(floor + 6, loud - 12))
    sound = np.flatnonzero(active)
    kept = slice(max(sound[0] - MARGIN, 0), sound[-1] + MARGIN + 1)
    mel = _mel(power[kept], bands) * np.float32(_LOUD_POWER / 10 ** (loud / 10))
    log_mel = np.log10(np.maximum(mel, np.float32(_LOUD_POWER * 1e-8)))
    return Spectrum(
        samples=samples[kept.start * HOP : kept.stop * HOP],
        mel=(log_mel + 4) / 4,
        level_db=level[kept] - np.float32(loud),
        active=active[kept],
        loud_db=loud + 20 * float(np.log10(peak)),
        offset=kept.start / FRAME_RATE,
    )


def _tones(power: Floats) -> NDArray[np.bool_]:
    """The frames of key tones, beeps and ringing: one or two pitches that stand still, as no voice's does."""
    rest, rows, peaks = power.copy(), np.arange(len(power))[:, None], []
    for _ in range(2):
        peaks.append(peak := rest.argmax(axis=1))
        rest[rows, np.clip(peak[:, None] + np.arange(-2, 3), 0, rest.shape[1] - 1)] = 0
    change = np.abs(np.diff(power, axis=0, prepend=0)).sum(axis=1)
    steady = np.maximum(rest.sum(axis=1), change) < _TONE_IMPURITY * power.sum(axis=1)
    low, high = np.sort(peaks, axis=0) * RATE / WINDOW
    paired = power[rows[:, 0], peaks[1]] > power[rows[:, 0], peaks[0]] / 10
    keys = steady & paired & (abs(low - 820) < 160) & (abs(high - 1420) < 260)
    return _spread(keys, 2) | _spread(steady, _BEEP_FRAMES)


def _spread(frames: NDArray[np.bool_], run: int) -> NDArray[np.bool_]:
    """Each run of at least this many frames, with the edges where a tone starts and stops."""
    starts = np.convolve(frames, np.ones(run))[run - 1 :] >= run
    return np.convolve(starts, np.ones(run + 2 * _TONE_EDGE))[_TONE_EDGE:][: len(frames)] > 0


def trim(samples: Floats) -> Floats:
    """From the first sound to the last, levelled; silence comes back as it is."""
    spectrum = analyse(samples)
    return spectrum.samples if spectrum else samples


def cut(samples: Floats, frames: NDArray[np.intp]) -> Floats:
    """The samples of these frames, joined."""
    places = (frames[:, None] * HOP + np.arange(HOP)).ravel()
    return samples[places[places < len(samples)]]


@cache
def hann(size: int) -> Floats:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def _mel(power: Floats, bands: int) -> Floats:
    # Each filter spans a few bins. A matrix product would wake BLAS's threads, which slow everything else.
    columns = np.ascontiguousarray(power.T)
    return np.stack([np.einsum("f,ft->t", weights, columns[span]) for span, weights in _filters(bands)])


@cache
def _filters(bands: int) -> list[tuple[slice, Floats]]:
    """Slaney's mel filters, as Whisper was trained with: linear up to 1 kHz, logarithmic above."""
    knee, step = 15.0, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < knee, mels * 1000 / knee, 1000 * np.exp(step * (mels - knee)))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    filters = []
    for low, centre, high in sliding_window_view(edges, 3):
        weights = np.interp(hertz, [low, centre, high], [0, 2 / (high - low), 0]).astype(np.float32)
        first, last = np.flatnonzero(weights)[[0, -1]]
        filters.append((slice(first, last + 1), weights[first : last + 1]))
    return filters

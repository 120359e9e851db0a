"""Pitch by autocorrelation, which finds it even when a telephone has removed the fundamental."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from heedful.hearing.spectrum import HOP, Spectrum, hann
from heedful.records import RATE, Floats

LOWEST_HZ, HIGHEST_HZ = 60, 570
STEP = 2  # spectrum frames to a pitch frame

_WINDOW, _FFT = 640, 1024
_BINS = 1600 * _FFT // RATE  # higher harmonics are mostly noise
_LAG_RATE = RATE // 2
_LAGS = np.arange(_LAG_RATE // HIGHEST_HZ, _LAG_RATE // LOWEST_HZ)
_EXPONENT = 1.4  # under 2, so that one strong formant does not pass for the pitch
_OCTAVE_COST = 0.06  # every multiple of the period correlates too; prefer the shortest
_VOICED = 0.55
_STRAY_SEMITONES = 10  # further than this from the turn's median is taken for an octave error


@dataclass(frozen=True)
class Pitch:
    """A value every 20 ms."""

    semitones: Floats  # above 100 Hz; NaN where there is no pitch
    clarity: Floats  # 1 is periodic; breath and noise lower it

    @property
    def periodic(self) -> NDArray[np.bool_]:
        """Unlike `voiced`, this keeps a pitch that is far from the turn's usual one, as a cry of fear is."""
        return self.clarity > _VOICED

    @property
    def voiced(self) -> Floats:
        return self.semitones[~np.isnan(self.semitones)]

    def median(self, frames: NDArray[np.intp]) -> float:
        """Over these frames of the spectrum; NaN if none has a pitch."""
        semitones = self.semitones[frames[frames < STEP * len(self.semitones)] // STEP]
        return float(np.median(voiced)) if len(voiced := semitones[~np.isnan(semitones)]) else np.nan


def hertz(semitones: float) -> float:
    return 100 * 2 ** (semitones / 12)


def track(spectrum: Spectrum) -> Pitch:
    active = spectrum.active[::STEP] & (spectrum.level_db[::STEP] > -25)
    padded = np.pad(spectrum.samples, (_WINDOW // 2, _WINDOW))
    frames = sliding_window_view(padded, _WINDOW)[:: HOP * STEP][np.flatnonzero(active)]
    correlation = _autocorrelation(frames * hann(_WINDOW))
    correlation /= np.maximum(_autocorrelation(hann(_WINDOW)[None]), 0.2)  # undo the window's taper

    before, at, after = (correlation[:, _LAGS + shift] for shift in (-1, 0, 1))
    best = np.where((at >= before) & (at > after), at - _OCTAVE_COST * np.log2(_LAGS), -np.inf).argmax(axis=1)
    before, at, after = (values[np.arange(len(best)), best] for values in (before, at, after))
    lag = _LAGS[best] + np.clip(0.5 * (before - after) / (before - 2 * at + after - 1e-9), -0.5, 0.5)
    found = 12 * np.log2(_LAG_RATE / lag / 100)

    voiced = at > _VOICED
    if voiced.any():
        voiced &= np.abs(found - np.median(found[voiced])) < _STRAY_SEMITONES
    semitones, clarity = np.full(len(active), np.nan, np.float32), np.zeros(len(active), np.float32)
    semitones[active], clarity[active] = np.where(voiced, found, np.nan), np.clip(at, 0, 1)
    return Pitch(semitones, clarity)


def _autocorrelation(frames: Floats) -> Floats:
    magnitude = np.abs(np.fft.rfft(frames, _FFT)[:, :_BINS])
    correlation = np.fft.irfft(magnitude**_EXPONENT, _FFT * _LAG_RATE // RATE)[:, : _LAGS[-1] + 2]
    return (correlation / (correlation[:, :1] + 1e-12)).astype(np.float32)

"""Picking the caller's channel, and reading it at the rate that the models hear."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from heedful.audio.activity import FRAME_SECONDS, Detector
from heedful.audio.decode import Recording
from heedful.audio.resample import NOTHING, Resampler
from heedful.errors import AudioError
from heedful.records import RATE, Audio, Floats

MAX_TURN_SECONDS = 600  # of a turn that the host gives whole; the turn cutter's own are shorter
LEAD_DB = 6  # a channel this far above the others carries its own sound, not an echo of theirs
OWN_SPEECH_SECONDS = 0.25
OWN_SPEECH_SHARE = 0.02  # of all speech, so that stray frames do not add up over hours
# One person on two microphones stays within all three.
MAX_SWING_DB = 30  # between the balance at its furthest left and its furthest right
MAX_MOVES = 3  # from one side to the other
MIN_LIKENESS = 9

_SYLLABLE = round(0.25 / FRAME_SECONDS)  # frames
_TROUGH_DB = 10
_MAX_DELAY = RATE // 4  # samples
_VOICE_HZ = (200, 3400)


def pick(audio: Audio, channel: int) -> Floats:
    samples = audio.samples if audio.samples.ndim == 2 else audio.samples[:, None]
    if not 0 <= channel < samples.shape[1]:
        raise AudioError(f"there is no channel {channel}: the audio has {samples.shape[1]}, counted from 0")
    return samples[:, channel]


def channel_count(recording: Recording) -> int:
    return next((block.samples.shape[1] for block in recording.blocks()), 1)


def callers_channel(recording: Recording, channel: int | None) -> int | None:
    """An archive's `channel` is that of its stereo files. A mono file has only the one."""
    return None if channel and channel_count(recording) == 1 else channel


def picked(recording: Recording, channel: int | None = None) -> Iterator[tuple[Floats, int]]:
    """The caller's samples and their rate, a block at a time."""
    for block in recording.blocks():
        if channel is None:
            channel = 0 if block.samples.shape[1] == 1 else _choose(recording)
        yield pick(block, channel), block.rate


def resampled(blocks: Iterable[tuple[Floats, int]]) -> Iterator[Floats]:
    resampler = None
    for samples, rate in blocks:
        if resampler is None or resampler.source != rate:
            resampler = Resampler(rate)
        yield resampler.push(samples)
    if resampler is not None:
        yield resampler.close()


def stream(recording: Recording, channel: int | None = None) -> Iterator[Floats]:
    """The caller's samples at 16 kHz, a block at a time."""
    return resampled(picked(recording, channel))


def load(recording: Recording, channel: int | None = None) -> Floats:
    """The whole of one turn."""
    return np.concatenate([NOTHING, *stream(replace(recording, max_seconds=MAX_TURN_SECONDS), channel)])


def _choose(recording: Recording) -> int:
    """The channel that speaks, else the louder. Between two people, we do not guess."""
    levels, speech, alike = _survey(recording)
    enough = max(OWN_SPEECH_SECONDS / FRAME_SECONDS, OWN_SPEECH_SHARE * speech.any(axis=0).sum())
    leads = levels > np.sort(levels, axis=0)[-2] + LEAD_DB
    speakers = np.flatnonzero((leads & speech).sum(axis=1) > enough).tolist()
    if not all(
        (a, b) in alike and _one_voice(levels[[a, b]], speech[[a, b]], int(enough))
        for a, b in combinations(speakers, 2)
    ):
        raise AudioError(
            "the channels carry different speech: say which is the caller with --channel "
            "(channel= in Python; 0 is the left, 1 the right)"
        )
    return int(max(speakers or range(len(levels)), key=lambda channel: _energy(levels[channel])))


def _energy(levels: Floats) -> float:
    return float((10 ** (levels / 10)).sum())


def _survey(recording: Recording) -> tuple[Floats, NDArray[np.bool_], set[tuple[int, int]]]:
    """Levels in dB and speech, shaped (channels, frames), and the pairs of channels that carry one sound."""
    first = next(recording.blocks())
    count = first.samples.shape[1]
    listeners = [(Resampler(first.rate), Detector()) for _ in range(count)]
    levels, speech = [], []
    likenesses: dict[tuple[int, int], list[float]] = {}
    for block in recording.blocks():
        if block.samples.shape[1] != count:
            raise AudioError("the number of channels changes part-way: pick one with --channel")
        frames = [
            detector.push(resampler.push(block.samples[:, channel]))
            for channel, (resampler, detector) in enumerate(listeners)
        ]
        levels.append(np.array([f.level_db for f in frames]))
        speech.append(np.array([f.speech for f in frames]))
        for a, b in combinations(range(count), 2):
            if (frames[a].speech & frames[b].speech).sum() >= _SYLLABLE:
                likenesses.setdefault((a, b), []).append(_likeness(frames[a].samples, frames[b].samples))
    alike = {pair for pair, found in likenesses.items() if np.median(found) >= MIN_LIKENESS}
    return np.hstack(levels), np.hstack(speech), alike


def _one_voice(levels: Floats, speech: NDArray[np.bool_], enough: int) -> bool:
    """Whether two channels with the same sound, each the louder at times, are two microphones on one person.

    With crosstalk two people share their sound too, but the balance swings further than a person's
    moving makes it, or to and fro as they take turns.
    """
    # Peaks, because delay, echo and noise fill the troughs differently on each side.
    peaks = _around(levels, _SYLLABLE).max(axis=-1)
    loud = speech & (levels > _around(levels, 3 * _SYLLABLE).max(axis=-1) - _TROUGH_DB)
    if loud.sum(axis=1).min() < enough:
        loud = speech
    balance = peaks[0] - peaks[1]
    high, low = np.sort(balance[loud[0]])[-enough], np.sort(balance[loud[1]])[enough - 1]
    lean = balance - (high + low) / 2
    sides = np.sign(lean[(loud[0] & (lean > LEAD_DB)) | (loud[1] & (lean < -LEAD_DB))])
    moves = np.count_nonzero(np.diff(sides))
    return bool(high - low <= MAX_SWING_DB and moves <= MAX_MOVES)


def _likeness(left: Floats, right: Floats) -> float:
    """The peak of the whitened cross-correlation (GCC-PHAT) over its spread. Chance gives 4 to 7."""
    size = 1 << (left.size + _MAX_DELAY).bit_length()
    cross = np.fft.rfft(left.ravel(), size) * np.fft.rfft(right.ravel(), size).conj()
    low, high = (hertz * size // RATE for hertz in _VOICE_HZ)
    cross[:low] = cross[high:] = 0
    match = np.fft.irfft(cross / (np.abs(cross) + 1e-12))
    return float(np.abs(np.roll(match, _MAX_DELAY)[: 2 * _MAX_DELAY]).max() / (match.std() + 1e-12))


def _around(levels: Floats, reach: int) -> Floats:
    """Each frame with its neighbours, shaped (channels, frames, 2 * reach + 1)."""
    return sliding_window_view(np.pad(levels, ((0, 0), (reach, reach)), "edge"), 2 * reach + 1, axis=1)

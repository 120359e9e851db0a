"""Picking the caller's channel, and reading it at the rate that the models hear."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heedful.audio.activity import FRAME_SECONDS, Detector
from heedful.audio.decode import Recording
from heedful.audio.resample import NOTHING, Resampler
from heedful.errors import AudioError
from heedful.records import Audio, Floats

MAX_TURN_SECONDS = 600
LEAD_DB = 6  # a channel this far above the others carries its own sound, not an echo of theirs
OWN_SPEECH_SECONDS = 0.25
OWN_SPEECH_SHARE = 0.02  # of all speech, so that stray frames do not add up over hours


def pick(audio: Audio, channel: int) -> Floats:
    samples = audio.samples if audio.samples.ndim == 2 else audio.samples[:, None]
    count = samples.shape[1]
    if not 0 <= channel < count:
        raise AudioError(f"there is no channel {channel}: the audio has {count}, counted from 0")
    return samples[:, channel]


def stream(recording: Recording, channel: int | None = None) -> Iterator[Floats]:
    """The caller's samples at 16 kHz, a block at a time."""
    resampler = None
    for block in recording.blocks():
        if channel is None:
            channel = 0 if block.samples.shape[1] == 1 else _choose(recording)
        if resampler is None or resampler.source != block.rate:
            resampler = Resampler(block.rate)
        yield resampler.push(pick(block, channel))
    if resampler is not None:
        yield resampler.close()


def load(recording: Recording, channel: int | None = None) -> Floats:
    """The whole of one turn."""
    return np.concatenate([NOTHING, *stream(replace(recording, max_seconds=MAX_TURN_SECONDS), channel)])


def _choose(recording: Recording) -> int:
    """The channel that speaks, else the louder. Two that each speak are two people, and we do not guess."""
    first = next(recording.blocks())
    count = first.samples.shape[1]
    listeners = [(Resampler(first.rate), Detector()) for _ in range(count)]
    energy, own_speech, all_speech = np.zeros(count), np.zeros(count), 0.0
    for block in recording.blocks():
        if block.samples.shape[1] != count:
            raise AudioError("the number of channels changes part-way: pick one with --channel")
        frames = [
            detector.push(resampler.push(block.samples[:, channel]))
            for channel, (resampler, detector) in enumerate(listeners)
        ]
        levels = np.array([f.level_db for f in frames])  # (channels, frames)
        speech = np.array([f.speech for f in frames])
        leads = levels > np.sort(levels, axis=0)[-2] + LEAD_DB
        energy += (10 ** (levels / 10)).sum(axis=1)
        own_speech += (leads & speech).sum(axis=1) * FRAME_SECONDS
        all_speech += speech.any(axis=0).sum() * FRAME_SECONDS
    speakers = np.flatnonzero(own_speech > max(OWN_SPEECH_SECONDS, OWN_SPEECH_SHARE * all_speech))
    if len(speakers) > 1:
        raise AudioError(
            "the channels carry different speech: say which is the caller with --channel "
            "(channel= in Python; 0 is the left, 1 the right)"
        )
    return int(speakers[0] if len(speakers) else energy.argmax())

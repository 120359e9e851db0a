"""A made-up recording setup: a voice change, a room, a microphone, noise and a line."""

import zlib

import numpy as np

from heedful.audio import degrade
from heedful.audio.resample import resample
from heedful.records import RATE, Floats
from training.corpus import Corpus

_CODECS = [("libmp3lame", "mp3", 16_000), ("libopus", "ogg", 8_000), ("g722", "wav", 64_000)]


def seeded(*key: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def record(samples: Floats, corpus: Corpus, setup: object) -> Floats:
    """Clips with the same `setup` sound like one call, so that a caller's turns can be compared."""
    random = seeded(setup)
    if random.random() < 0.15:
        return samples
    if random.random() < 0.7:  # pitch, formants and tempo together: another voice
        samples = resample(samples, int(random.integers(18, 23)) * RATE // 20)
    if random.random() < 0.3:
        rooms = corpus.rooms()
        samples = _in_room(samples, rooms[random.integers(len(rooms))], wet=random.uniform(0.1, 0.7))
    if random.random() < 0.7:
        samples = degrade.equalise(samples, np.linspace(0, 1, 7) ** 2 * RATE / 2, random.normal(0, 4, 7))
    if random.random() < 0.45:
        noises = corpus.noises()
        noise, snr_db = noises[random.integers(len(noises))], random.uniform(8, 35)
        samples = degrade.add_noise(samples, noise, snr_db, seeded(setup, len(samples)))
    if random.random() < 0.5:
        samples = degrade.telephone(samples)
    if random.random() < 0.15:
        samples = degrade.through_codec(samples, *_CODECS[random.integers(len(_CODECS))])
    return samples


def record_plainly(samples: Floats, setup: object) -> Floats:
    """As the clip is, or down a good telephone line."""
    return degrade.telephone(samples) if seeded(setup).random() < 0.35 else samples


def _in_room(samples: Floats, response: Floats, wet: float) -> Floats:
    response = response[np.abs(response).argmax() :][: RATE // 2].copy()
    response[40:] *= wet  # all but the direct sound
    size = 1 << (len(samples) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[: len(samples)]

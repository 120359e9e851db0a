"""A made-up recording setup: a voice change, a room, a microphone, noise and a line."""

import zlib

import numpy as np

from heedful.audio import degrade, faults
from heedful.audio.resample import resample
from heedful.hearing.spectrum import FRAME_RATE, HOP, trim
from heedful.records import RATE, Floats
from training.corpus import Corpus

_CODECS = [("libmp3lame", "mp3", 16_000), ("libopus", "ogg", 8_000), ("g722", "wav", 64_000)]
_MOBILE_CODECS = [("g723_1", "wav", 6_300), ("g726", "wav", 16_000), ("libopus", "ogg", 6_000)]


def seeded(*key: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def record(samples: Floats, corpus: Corpus, setup: object, backgrounds: bool = True) -> Floats:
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
    if backgrounds:
        samples = _at_home(samples, corpus, random, seeded(setup, len(samples)))
    if random.random() < 0.5:
        samples = degrade.telephone(samples)
    if random.random() < 0.15:
        samples = degrade.through_codec(samples, *_CODECS[random.integers(len(_CODECS))])
    return samples


def record_plainly(samples: Floats, setup: object) -> Floats:
    """As the clip is, or down a good telephone line."""
    return degrade.telephone(samples) if seeded(setup).random() < 0.35 else samples


def record_by_handset(samples: Floats, corpus: Corpus, setup: object, backgrounds: bool = True) -> Floats:
    """A poor telephone. Its gain control lifts breaths and hiss, which a studio's clips hardly hold."""
    random = seeded(setup)
    samples = resample(samples, int(random.integers(17, 24)) * RATE // 20)
    samples = degrade.equalise(samples, np.linspace(0, degrade.LINE_RATE / 2, 9), random.normal(0, 5, 9))
    if random.random() < 0.4:
        noises = corpus.noises()
        samples = degrade.add_noise(
            samples, noises[random.integers(len(noises))], random.uniform(20, 40), random
        )
    if backgrounds:
        samples = _at_home(samples, corpus, seeded(setup, "home"), random)
    if random.random() < 0.75:
        samples = _compressed(samples, ratio=random.uniform(1.3, 2.5), seconds=random.uniform(0.05, 0.2))
    if random.random() < 0.3:  # overdriven
        samples = np.tanh(samples * np.float32(random.uniform(2, 8) / (np.abs(samples).max() + 1e-9)))
    samples = degrade.telephone(samples)
    if random.random() < 0.5:
        codec = _MOBILE_CODECS[random.integers(len(_MOBILE_CODECS))]
        samples = degrade.through_codec(samples, *codec, degrade.LINE_RATE)
    return samples


def _at_home(
    samples: Floats, corpus: Corpus, random: np.random.Generator, place: np.random.Generator
) -> Floats:
    """With a dog, a baby or somebody else behind the speaker, or on a line that clips."""
    kind, snr_db = random.random(), random.uniform(6, 22)
    if kind < 0.22:
        sounds = corpus.sounds()[
            random.choice(["dog", "dog", "baby", "infant", random.choice(list(corpus.sounds()))])
        ]
        return degrade.add_noise(samples, trim(sounds[random.integers(len(sounds))]), snr_db, place)
    if kind < 0.32:
        talkers = corpus.select("train", "librispeech")
        return degrade.add_noise(
            samples, corpus.audio(talkers[random.integers(len(talkers))]), snr_db + 3, place
        )
    return faults.clipped(samples, snr_db) if kind < 0.4 else samples


def _compressed(samples: Floats, ratio: float, seconds: float) -> Floats:
    """The level, smoothed over `seconds` each way, moves 1 dB for each `ratio` that it did."""
    power = np.square(np.pad(samples, (0, -len(samples) % HOP))).reshape(-1, HOP).mean(axis=1)
    window = np.hanning(int(seconds * FRAME_RATE) * 2 + 3)
    power = np.convolve(np.pad(power, len(window) // 2, "edge"), window, "valid")
    gain = np.maximum(power / (power.max() + 1e-20), 1e-4) ** ((1 / ratio - 1) / 2)
    return (samples * np.interp(np.arange(len(samples)), (np.arange(len(gain)) + 0.5) * HOP, gain)).astype(
        np.float32
    )


def _in_room(samples: Floats, response: Floats, wet: float) -> Floats:
    response = response[np.abs(response).argmax() :][: RATE // 2].copy()
    response[40:] *= wet  # all but the direct sound
    size = 1 << (len(samples) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[: len(samples)]

"""What goes wrong on real calls, made on purpose: for training the voice model, and for measuring it."""

import numpy as np

from heedful.audio.degrade import LINE_RATE
from heedful.audio.encode import pcm16
from heedful.audio.raw import g711_table
from heedful.audio.resample import resample
from heedful.records import RATE, Floats

_KEY_ROWS_HZ, _KEY_COLUMNS_HZ = (697, 770, 852, 941), (1209, 1336, 1477)


def key_tones(count: int, random: np.random.Generator) -> Floats:
    """As a caller types a number, at full scale."""
    time, keys = np.arange(round(random.uniform(0.08, 0.25) * RATE)) / RATE, []
    for _ in range(count):
        pitches = random.choice(_KEY_ROWS_HZ), random.choice(_KEY_COLUMNS_HZ)
        keys += [sum(np.sin(2 * np.pi * hertz * time) for hertz in pitches) / 2, np.zeros(RATE // 7)]
    return np.concatenate(keys, dtype=np.float32)


def clipped(samples: Floats, gain_db: float) -> Floats:
    """Driven this far past full scale."""
    return np.clip(samples * np.float32(10 ** (gain_db / 20) / (np.abs(samples).max() + 1e-9)), -1, 1)


def pcm_as_mulaw(samples: Floats) -> Floats:
    """16-bit samples, sent down a stream that was declared as mu-law."""
    codes = np.frombuffer(pcm16(resample(samples, RATE, LINE_RATE)), np.uint8)
    return resample((g711_table("mulaw")[codes] / 32768).astype(np.float32), LINE_RATE)


def mulaw_as_pcm(samples: Floats) -> Floats:
    """Mu-law bytes, sent down a stream that was declared as 16-bit."""
    table = g711_table("mulaw")
    order = np.argsort(table)
    nearest = np.searchsorted(table[order], np.frombuffer(pcm16(resample(samples, RATE, LINE_RATE)), "<i2"))
    return resample(_from_pcm(order[nearest.clip(max=255)].astype(np.uint8).tobytes()), LINE_RATE)


def slipped_byte(samples: Floats, rate: int = RATE) -> Floats:
    """16-bit samples at `rate`, read from the second byte on."""
    return resample(_from_pcm(pcm16(resample(samples, RATE, rate))[1:]), rate)


def _from_pcm(data: bytes) -> Floats:
    return np.frombuffer(data, "<i2", len(data) // 2) / np.float32(32768)

"""Examples of what is nobody's voice: noise, tones, music, animals, infants, and audio decoded wrongly."""

from collections.abc import Iterator

import numpy as np

from heedful.audio import degrade, faults
from heedful.hearing.spectrum import trim
from heedful.records import RATE, Floats
from training.augment import record, seeded
from training.bursts import ALONE, carrier, in_speech, windows
from training.corpus import Corpus
from training.examples import ORDINARY, Sound, crop

_KINDS = {"dog": "animal", "rooster": "animal", "birds": "animal", "baby": "infant", "infant": "infant"}
_DRAWN = ("dog", "dog", "baby", "infant", None)  # None is any kind


def jobs(corpus: Corpus) -> range:
    """In proportion to the speech that they are set against: 500 with the whole of the data."""
    return range(max(min(len(corpus.speakers(*ORDINARY)) * 2, 500), 12))


def make(corpus: Corpus, job: int) -> list[Sound]:
    random = seeded("others", job)
    made = [*_household(corpus, random), *_household(corpus, random), *_household(corpus, random)]
    for kind, samples in (("noise", _line_noise(corpus, random)), ("music", _music(random))):
        made += windows(record(samples, corpus, (kind, job), backgrounds=False), kind, ALONE)
    return made + list(_unintelligible(corpus, random))


def _household(corpus: Corpus, random: np.random.Generator) -> Iterator[Sound]:
    name = _DRAWN[random.integers(len(_DRAWN))] or random.choice(list(corpus.sounds()))
    files = corpus.sounds()[name]
    sound = crop(trim(files[random.integers(len(files))]), random.uniform(1, 3), random)
    samples, span = in_speech(corpus, sound, random, (-3, 14)) if random.random() < 0.5 else (sound, ALONE)
    kind = "cough" if name == "sneeze" else _KINDS.get(name, "noise")
    yield from windows(record(samples, corpus, random.random(), backgrounds=False), kind, span)


def _line_noise(corpus: Corpus, random: np.random.Generator) -> Floats:
    """A background, or the tones, hums and knocks of a telephone line."""
    time = np.arange(int(random.uniform(0.4, 2.5) * RATE)) / RATE
    pitches = 60 * 2 ** random.uniform(0, 5.5, random.integers(1, 4))
    harmonics = range(1, random.choice([2, 2, 8]))
    sound = np.sum([np.sin(2 * np.pi * pitch * k * time) / k for pitch in pitches for k in harmonics], axis=0)
    if random.random() < 0.6:
        sound = crop(corpus.noises()[random.integers(len(corpus.noises()))], 3, random)[: len(time)]
    phase = time * random.uniform(0.5, 6) % 1
    envelopes = np.ones_like(time), phase < 0.6, np.exp(-random.uniform(3, 30) * phase)
    return (sound * envelopes[random.integers(3)]).astype(np.float32)


def _music(random: np.random.Generator) -> Floats:
    """Made up, since no music that we may train on is at hand: a few instruments, and often a drum."""
    beat, mix = int(random.uniform(0.15, 0.6) * RATE), np.zeros(int(2.5 * RATE))
    for _ in range(random.integers(2, 5)):
        base, length = 110 * 2 ** random.uniform(0, 2.5), beat * random.choice([1, 1, 2, 4])
        timbre, time = random.random(8) * np.arange(1, 9) ** -random.uniform(0.5, 2), np.arange(length) / RATE
        envelope = np.exp(-random.uniform(0, 10) * time) * np.minimum(time * random.uniform(10, 300), 1)
        for start in range(0, len(mix), length):
            phase = 2 * np.pi * base * 2 ** (random.choice([0, 2, 4, 5, 7, 9, 12]) / 12) * time
            note = envelope * np.sum([gain * np.sin(k * phase) for k, gain in enumerate(timbre, 1)], axis=0)
            mix[start : start + length] += note[: len(mix) - start]
    drum = random.normal(size=len(mix)) * np.exp(-np.arange(len(mix)) % beat / random.uniform(200, 1200))
    return (mix + drum * random.choice([0, mix.std(), 2 * mix.std()])).astype(np.float32)


def _unintelligible(corpus: Corpus, random: np.random.Generator) -> Iterator[Sound]:
    speech = crop(carrier(corpus, random), 1.5, random)
    speech = degrade.telephone(speech) if random.random() < 0.5 else speech
    speech *= np.float32(10 ** random.uniform(-1.3, -0.1) / (np.abs(speech).max() + 1e-9))
    match random.integers(4):
        case 0:
            yield from windows(faults.pcm_as_mulaw(speech), "garbled", ALONE)
        case 1:
            yield from windows(faults.mulaw_as_pcm(speech), "garbled", ALONE)
        case 2:
            yield from windows(
                faults.slipped_byte(speech, int(random.choice([8000, RATE]))), "garbled", ALONE
            )
        case _:
            noise = corpus.noises()[random.integers(len(corpus.noises()))]
            yield from windows(
                degrade.add_noise(speech, noise, random.uniform(-25, -12), random), "noise", ALONE
            )

"""Examples of what is not speech: sobs, laughs, coughs and sighs, alone or spliced into it, and noise."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from heedful.hearing import voice
from heedful.hearing.spectrum import FRAME_RATE, analyse, trim
from heedful.records import RATE, Floats
from training.augment import record, record_by_handset, seeded
from training.corpus import Corpus, Row
from training.examples import ORDINARY, Sound, crop

CORPORA = ("emogator", "coughs")

# EmoGator's "fear" is left out: gasps and screams are no sobs, but it is no fault to flag them.
_KINDS = {"sadness": "sob", "distress": "sob", "amusement": "laugh", "cough": "cough", "fear": None}
_BLOCK_SECONDS = voice.STRIDE * voice.BLOCK / FRAME_RATE
_ALONE = np.array([0, 1])


def make(corpus: Corpus, rows: list[Row]) -> list[Sound]:
    """Each burst once alone, and the kinds that matter also inside speech."""
    made: list[Sound] = []
    for row, kind, burst in _bursts(corpus, rows):
        for copy in range({"laugh": 5, "cough": 3, "sob": 3}.get(kind, 1)):
            random = seeded(row["path"], copy, "splice")
            inside = copy or (kind == "murmur" and random.random() < 0.4)
            samples, span = _in_speech(corpus, burst, random) if inside else (burst, _ALONE)
            made += _windows(record(samples, corpus, (row["path"], copy)), kind, span)
    return made


def make_by_handset(corpus: Corpus, rows: list[Row]) -> list[Sound]:
    made: list[Sound] = []
    for row, kind, burst in _bursts(corpus, rows):
        random = seeded(row["path"], "handset")
        if kind != "murmur" or random.random() < 0.4:
            samples, span = _in_speech(corpus, burst, random) if random.random() < 0.6 else (burst, _ALONE)
            made += _windows(record_by_handset(samples, corpus, row["path"]), kind, span)
    return made


def noise(corpus: Corpus, random: np.random.Generator) -> Iterator[Sound]:
    """Backgrounds, and the tones, hums and knocks of a telephone line."""
    time = np.arange(int(random.uniform(0.4, 2.5) * RATE)) / RATE
    pitches = 60 * 2 ** random.uniform(0, 5.5, random.integers(1, 4))
    harmonics = range(1, random.choice([2, 2, 8]))
    tones = sum(np.sin(2 * np.pi * pitch * k * time) / k for pitch in pitches for k in harmonics)
    background = crop(corpus.noises()[random.integers(len(corpus.noises()))], 3, random)[: len(time)]
    phase = time * random.uniform(0.5, 6) % 1
    for sound in (tones, background):
        envelope = (np.ones_like(time), phase < 0.6, np.exp(-random.uniform(3, 30) * phase))[
            random.integers(3)
        ]
        recorded = record((sound * envelope).astype(np.float32), corpus, random.random())
        yield from _windows(recorded, "noise", _ALONE)


def _bursts(corpus: Corpus, rows: list[Row]) -> Iterator[tuple[Row, str, Floats]]:
    for row in rows:
        if kind := _KINDS.get(row["label"], "murmur"):
            yield row, kind, trim(corpus.audio(row))


@cache
def _carriers(corpus: Corpus) -> list[Row]:
    return corpus.select("train", *ORDINARY) + corpus.select("train", "cremad")[::6]


def _in_speech(corpus: Corpus, burst: Floats, random: np.random.Generator) -> tuple[Floats, np.ndarray]:
    speech = _carriers(corpus)
    words = crop(trim(corpus.audio(speech[random.integers(len(speech))])), 2.5, random)
    words = words * np.float32(burst.std() / words.std() * 10 ** random.uniform(-0.3, 0.4))
    before, after = np.split(words, [random.choice([0, len(words) // 2, len(words)])])
    joined = np.concatenate([before, burst, after])
    return joined, np.array([len(before), len(joined) - len(after)]) / len(joined)


def _windows(samples: Floats, kind: str, span: np.ndarray) -> Iterator[Sound]:
    """`span` is where the burst lies, as shares of the clip; the rest is speech."""
    if not (spectrum := analyse(samples)):
        return
    features = voice.encode(spectrum)
    start, end = span * len(samples) / RATE - spectrum.offset
    for window, block in zip(features.windows, features.blocks, strict=True):
        centre = (block + 0.5) * _BLOCK_SECONDS
        if start <= centre <= end or tuple(span) == (0, 1):
            yield Sound(kind, window)
        elif not start - _BLOCK_SECONDS <= centre <= end + _BLOCK_SECONDS:
            yield Sound("speech", window)

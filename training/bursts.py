"""Examples of what is not speech: sobs, laughs, coughs and sighs, alone or spliced into it."""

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
ALONE = np.array([0, 1])


def make(corpus: Corpus, rows: list[Row]) -> list[Sound]:
    """Each burst once alone, and the kinds that matter also inside speech."""
    made: list[Sound] = []
    for row, kind, burst in _bursts(corpus, rows):
        for copy in range({"laugh": 5, "cough": 3, "sob": 3}.get(kind, 1)):
            random = seeded(row["path"], copy, "splice")
            inside = copy or (kind == "murmur" and random.random() < 0.4)
            samples, span = in_speech(corpus, burst, random) if inside else (burst, ALONE)
            made += windows(record(samples, corpus, (row["path"], copy), backgrounds=False), kind, span)
    return made


def make_by_handset(corpus: Corpus, rows: list[Row]) -> list[Sound]:
    made: list[Sound] = []
    for row, kind, burst in _bursts(corpus, rows):
        random = seeded(row["path"], "handset")
        if kind != "murmur" or random.random() < 0.4:
            samples, span = in_speech(corpus, burst, random) if random.random() < 0.6 else (burst, ALONE)
            made += windows(record_by_handset(samples, corpus, row["path"], backgrounds=False), kind, span)
    return made


def _bursts(corpus: Corpus, rows: list[Row]) -> Iterator[tuple[Row, str, Floats]]:
    for row in rows:
        if kind := _KINDS.get(row["label"], "murmur"):
            yield row, kind, trim(corpus.audio(row))


@cache
def _carriers(corpus: Corpus) -> list[Row]:
    return corpus.select("train", *ORDINARY) + corpus.select("train", "cremad")[::6]


def carrier(corpus: Corpus, random: np.random.Generator) -> Floats:
    speech = _carriers(corpus)
    return trim(corpus.audio(speech[random.integers(len(speech))]))


def in_speech(
    corpus: Corpus, burst: Floats, random: np.random.Generator, louder_db: tuple[float, float] = (-6, 8)
) -> tuple[Floats, np.ndarray]:
    """`louder_db` is the range of the speech's level over the burst's."""
    words = crop(carrier(corpus, random), 2.5, random)
    words = words * np.float32(burst.std() / words.std() * 10 ** (random.uniform(*louder_db) / 20))
    before, after = np.split(words, [random.choice([0, len(words) // 2, len(words)])])
    joined = np.concatenate([before, burst, after])
    return joined, np.array([len(before), len(joined) - len(after)]) / len(joined)


def windows(samples: Floats, kind: str, span: np.ndarray) -> Iterator[Sound]:
    """`span` is where the burst lies, as shares of the clip; the rest is speech."""
    if not (spectrum := analyse(samples)):
        return
    features = voice.encode(spectrum)
    start, end = span * len(samples) / RATE - spectrum.offset
    for window, block in zip(features.windows, features.blocks, strict=True):
        centre = features.starts[block] / FRAME_RATE + voice.BLOCK_SECONDS / 2
        if start <= centre <= end or tuple(span) == (0, 1):
            yield Sound(kind, window)
        elif not start - voice.BLOCK_SECONDS <= centre <= end + voice.BLOCK_SECONDS:
            yield Sound("speech", window)

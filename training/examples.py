"""Training examples: clips, crops and splices, each recorded through a made-up setup and then encoded."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from heedful.hearing import pitch, voice
from heedful.hearing.spectrum import FRAME_RATE, analyse, trim
from heedful.records import EMOTIONS, RATE, Floats
from training.augment import record, record_plainly, seeded
from training.corpus import Corpus, Row

ORDINARY = ("librispeech", "speechocean762", "commonvoice")

# EmoGator's "fear" is left out: gasps and screams are no sobs, but it is no fault to flag them.
_BURSTS = {"sadness": "sob", "distress": "sob", "amusement": "laugh", "cough": "cough", "fear": None}
_PLAIN = (-1, -2)  # the copies that go through no made-up setup
_BLOCK_SECONDS = voice.STRIDE * voice.BLOCK / FRAME_RATE


@dataclass(frozen=True)
class Utterance:
    """Speech, for the emotion heads."""

    corpus: str
    call: str  # one speaker through one setup
    label: str
    weight: float
    semitones: float  # median pitch; NaN if there is none
    plain: bool  # clean, or only by telephone
    features: np.ndarray


@dataclass(frozen=True)
class Sound:
    """One window, for the sound head."""

    kind: str
    features: np.ndarray


Example = Utterance | Sound


def jobs(corpus: Corpus, *corpora: str) -> list[list[Row]]:
    """The training clips of each speaker."""
    speakers = defaultdict(list)
    for row in corpus.select("train", *corpora):
        speakers[row["corpus"], row["speaker"]].append(row)
    return list(speakers.values())


def make(corpus: Corpus, rows: list[Row]) -> list[Example]:
    source = rows[0]["corpus"]
    maker = _ordinary if source in ORDINARY else _acted if source in ("cremad", "emodb") else _bursts
    return list(maker(corpus, rows))


def _acted(corpus: Corpus, rows: list[Row]) -> Iterator[Example]:
    # Each of CREMA-D's clips goes into three of eight calls; EmoDB is small, so each of its goes into six.
    sentences = sorted({row["text"] for row in rows})
    for row in rows:
        if row["label"] not in EMOTIONS:
            continue
        samples, sentence = corpus.audio(row), sentences.index(row["text"])
        copies = (sentence % 3, 3 + sentence // 4, _PLAIN[sentence % 2])
        for copy in (*range(4), *_PLAIN) if row["corpus"] == "emodb" else copies:
            yield from _speech(corpus, row, samples, copy)


def _ordinary(corpus: Corpus, rows: list[Row]) -> Iterator[Example]:
    """Crops from a word to a sentence long, as a caller's turns are."""
    random = seeded(rows[0]["path"])
    clips = [trim(corpus.audio(row)) for row in rows[:5]]
    for copy in (0, 1, _PLAIN[0]):
        for turn, seconds in enumerate((0.5, 0.9, 2, 3.5)):
            clip = clips[(4 * copy + turn) % len(clips)]
            yield from _speech(corpus, rows[0], _crop(clip, seconds, random), copy)
    yield from _noise(corpus, random)


def _speech(corpus: Corpus, row: Row, samples: Floats, copy: int) -> Iterator[Example]:
    call = f"{row['corpus']}/{row['speaker']}/{copy}"
    plain = copy in _PLAIN
    if spectrum := analyse(record_plainly(samples, call) if plain else record(samples, corpus, call)):
        features = voice.encode(spectrum)
        voiced = pitch.track(spectrum).voiced
        semitones = float(np.median(voiced)) if len(voiced) else np.nan
        yield Utterance(row["corpus"], call, row["label"], _agreement(row), semitones, plain, features.turn)
        if not plain:
            yield Sound("speech", seeded(row["path"], len(samples), copy).choice(features.windows))


def _agreement(row: Row) -> float:
    """How far listeners heard the emotion that the actor was asked for."""
    if not row["votes"]:
        return 1
    votes = np.array(row["votes"].split(), float)
    return 0.05 + votes[EMOTIONS.index(row["label"])] / votes.sum()


def _bursts(corpus: Corpus, rows: list[Row]) -> Iterator[Example]:
    """Sobs, laughs, coughs and sighs, once alone and otherwise spliced into speech."""
    speech = corpus.select("train", *ORDINARY) + corpus.select("train", "cremad")[::6]
    for row in rows:
        if (kind := _BURSTS.get(row["label"], "murmur")) is None:
            continue
        burst = trim(corpus.audio(row))
        for copy in range({"laugh": 5, "cough": 3, "sob": 3}.get(kind, 1)):
            random = seeded(row["path"], copy, "splice")
            before = after = burst[:0]
            if copy or (kind == "murmur" and random.random() < 0.4):
                words = _crop(trim(corpus.audio(speech[random.integers(len(speech))])), 2.5, random)
                words = words * np.float32(burst.std() / words.std() * 10 ** random.uniform(-0.3, 0.4))
                before, after = np.split(words, [random.choice([0, len(words) // 2, len(words)])])
            joined = np.concatenate([before, burst, after])
            span = np.array([len(before), len(joined) - len(after)]) / len(joined)
            yield from _windows(record(joined, corpus, (row["path"], copy)), kind, span)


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


def _noise(corpus: Corpus, random: np.random.Generator) -> Iterator[Sound]:
    """Backgrounds, and the tones, hums and knocks of a telephone line."""
    time = np.arange(int(random.uniform(0.4, 2.5) * RATE)) / RATE
    pitches = 60 * 2 ** random.uniform(0, 5.5, random.integers(1, 4))
    harmonics = range(1, random.choice([2, 2, 8]))
    tones = sum(np.sin(2 * np.pi * pitch * k * time) / k for pitch in pitches for k in harmonics)
    background = _crop(corpus.noises()[random.integers(len(corpus.noises()))], 3, random)[: len(time)]
    phase = time * random.uniform(0.5, 6) % 1
    for sound in (tones, background):
        envelope = (np.ones_like(time), phase < 0.6, np.exp(-random.uniform(3, 30) * phase))[
            random.integers(3)
        ]
        recorded = record((sound * envelope).astype(np.float32), corpus, random.random())
        yield from _windows(recorded, "noise", np.array([0, 1]))


def _crop(samples: Floats, seconds: float, random: np.random.Generator) -> Floats:
    """The louder of two random pieces, so that a short one is seldom a pause."""
    length = min(int(seconds * RATE), len(samples))
    starts = random.integers(len(samples) - length + 1, size=2)
    return max((samples[start : start + length] for start in starts), key=np.std)

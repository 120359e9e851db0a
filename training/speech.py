"""Examples of speech: a speaker's clips and crops, each recorded through a made-up setup and encoded."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heedful.hearing import pitch, voice
from heedful.hearing.spectrum import analyse, trim
from heedful.records import EMOTIONS, RATE, Floats
from training.augment import record, record_by_handset, record_plainly, seeded
from training.corpus import Corpus, Row
from training.examples import ORDINARY, Example, Sound, Utterance, agreement, crop

_PLAIN = (-1, -2)  # the copies that go through no made-up setup
_LONG_TURN_SECONDS = 7
_STRETCH_BLOCKS = 4


def make(corpus: Corpus, rows: list[Row], backgrounds: bool = True) -> list[Example]:
    return list((_ordinary if rows[0]["corpus"] in ORDINARY else _acted)(corpus, rows, backgrounds))


def make_by_handset(corpus: Corpus, rows: list[Row]) -> list[Example]:
    """A turn's likeliest sob decides, so every window of a long one is learnt, breaths and all."""
    made: list[Example] = []
    for row in rows:
        samples, random = corpus.audio(row), seeded(row["path"], "handset")
        if row["corpus"] in ORDINARY:
            long, trimmed = [samples[: _LONG_TURN_SECONDS * RATE]] * 2, trim(samples)
            short = [crop(trimmed, seconds, random, tries=1) for seconds in (0.6, 0.9, 1.3, 2)]
        elif row["label"] in EMOTIONS:
            # A single word too, of those emotions between which one word must decide.
            words = row["label"] in ("fearful", "neutral", "happy")
            long, short = [], [samples, *[crop(trim(samples), 0.55, random)] * words]
        else:
            continue
        for copy, turn in enumerate(long + short):
            call = f"{row['path']}/handset/{copy}"
            if heard := _encoded(row, record_by_handset(turn, corpus, call), call, plain=False):
                utterance, features = heard
                kept = features.windows if copy < len(long) else [random.choice(features.windows)]
                made += [
                    replace(utterance, part=bool(copy and not long)),
                    *(Sound("speech", each) for each in kept),
                ]
                made += _stretches(utterance, features) if copy < len(long) else []
    return made


def _acted(corpus: Corpus, rows: list[Row], backgrounds: bool) -> Iterator[Example]:
    # Each of CREMA-D's clips goes into three of eight calls; EmoDB is small, so each of its goes into six.
    sentences = sorted({row["text"] for row in rows})
    for row in rows:
        if row["label"] not in EMOTIONS:
            continue
        samples, sentence = corpus.audio(row), sentences.index(row["text"])
        copies = (sentence % 3, 3 + sentence // 4, _PLAIN[sentence % 2])
        for copy in (
            (*range(4), *_PLAIN)
            if row["corpus"] == "emodb"
            else copies[: 3 if row["corpus"] == "cremad" else 1]
        ):
            yield from _speech(corpus, row, samples, copy, backgrounds)


def _ordinary(corpus: Corpus, rows: list[Row], backgrounds: bool) -> Iterator[Example]:
    """Crops from a word to a sentence long, as a caller's turns are."""
    random = seeded(rows[0]["path"])
    clips = [trim(corpus.audio(row)) for row in rows[:5]]
    for copy in (0, 1, _PLAIN[0]):
        for turn, seconds in enumerate((0.5, 0.9, 2, 3.5)):
            clip = clips[(4 * copy + turn) % len(clips)]
            yield from _speech(corpus, rows[0], crop(clip, seconds, random), copy, backgrounds)


def _speech(corpus: Corpus, row: Row, samples: Floats, copy: int, backgrounds: bool) -> Iterator[Example]:
    call, plain = f"{row['corpus']}/{row['speaker']}/{copy}", copy in _PLAIN
    recorded = record_plainly(samples, call) if plain else record(samples, corpus, call, backgrounds)
    if heard := _encoded(row, recorded, call, plain):
        utterance, features = heard
        yield utterance
        if not plain:
            yield Sound("speech", seeded(row["path"], len(samples), copy).choice(features.windows))


def _encoded(row: Row, samples: Floats, call: str, plain: bool) -> tuple[Utterance, voice.Features] | None:
    """None for silence."""
    if not (spectrum := analyse(samples)):
        return None
    features = voice.encode(spectrum, track := pitch.track(spectrum))
    semitones = float(np.median(track.voiced)) if len(track.voiced) else np.nan
    about = row["corpus"], call, row["label"], agreement(row), semitones, plain
    return Utterance(*about, *features.mean()), features


def _stretches(whole: Utterance, features: voice.Features) -> Iterator[Utterance]:
    """The strongest stretch speaks for a turn, so each stretch of an ordinary one is learnt."""
    for first in range(0, len(features.blocks) - _STRETCH_BLOCKS + 1, _STRETCH_BLOCKS):
        sounding, voiced = features.mean(features.blocks[first : first + _STRETCH_BLOCKS])
        yield replace(whole, features=sounding, voiced_features=voiced, part=True)

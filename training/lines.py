"""Examples of one voice and of two. All on a line share its setup, so that only the voice differs."""

from typing import TypeVar

import numpy as np

from heedful.audio import degrade
from heedful.hearing import pitch, voice
from heedful.hearing.spectrum import analyse, trim
from heedful.records import Floats
from training.augment import record, record_by_handset, record_plainly, seeded
from training.corpus import Corpus, Row
from training.examples import ACTED, ORDINARY, Line, Phrase, crop

T = TypeVar("T")

NEAR_DB, DISTANT_DB = (4, 14), (22, 32)  # of another talker, under the caller


def jobs(corpus: Corpus) -> range:
    """2,800 with the whole of the data."""
    return range(min(max(len(corpus.speakers(*ORDINARY)) * 8, 24), 2800))


def make(corpus: Corpus, job: int) -> list[Line]:
    random = seeded("lines", job)
    acted = random.random() < 0.35
    speakers = corpus.speakers(*(ACTED if acted else ORDINARY))
    caller = _drawn(speakers, random)
    # From the caller's own corpus, or its microphone would give the other speaker away.
    others = [each for each in speakers if each != caller]
    other = _drawn([each for each in others if each[0]["corpus"] == caller[0]["corpus"]] or others, random)

    def said(rows: list[Row], *seconds: float) -> Floats:
        samples = crop(trim(corpus.audio(_drawn(rows, random))), random.choice(seconds), random)
        return samples / (samples.std() * 20 + np.float32(1e-9))

    anyone = _drawn(corpus.speakers(*ORDINARY, *ACTED), random)
    near = said(other if random.random() < 0.5 or anyone == caller else anyone, 2.5)
    behind, behind_db = said(other, 2.5), random.uniform(*DISTANT_DB)
    if random.random() < 0.5:
        kind = random.choice(["dog", "baby", "infant", random.choice(list(corpus.sounds()))])
        behind, behind_db = trim(_drawn(corpus.sounds()[kind], random)), random.uniform(6, 20)
    clips = (
        said(caller, 1.5, 2, 2.5),
        said(caller, 0.5, 0.8, 1.2, 2),
        said(other, 0.5, 0.8, 1.2, 2),
        degrade.add_noise(said(caller, 1.2, 2, 2), near, random.uniform(*NEAR_DB), random),
        degrade.add_noise(said(caller, 1.2, 2, 2), behind, behind_db, random),
    )
    phrases = [_phrase(_recorded(clip, corpus, job)) for clip in clips]
    return [Line(*phrases, acted)] if all(phrases) else []


def _recorded(samples: Floats, corpus: Corpus, job: int) -> Floats:
    setup = ("line", job)
    if job % 3 == 0:
        return record_plainly(samples, setup)
    return (record if job % 3 == 1 else record_by_handset)(samples, corpus, setup, backgrounds=False)


def _phrase(samples: Floats) -> Phrase | None:
    if not (spectrum := analyse(samples)) or not len((track := pitch.track(spectrum)).voiced):
        return None
    features = voice.encode(spectrum, track)
    return Phrase(
        features.mean(), float(features.seconds(features.blocks)[1]), float(np.median(track.voiced))
    )


def _drawn(choices: list[T], random: np.random.Generator) -> T:
    return choices[random.integers(len(choices))]

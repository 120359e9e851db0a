"""The deep hearing's examples: short stretches of frightened, calm, happy and ordinary speech."""

import math

from heedful.hearing import deep
from heedful.hearing.spectrum import trim
from training.augment import record, record_by_handset, record_plainly, seeded
from training.corpus import Corpus, Row
from training.examples import ORDINARY, Utterance, agreement, crop

# The large encoder is slow, so it hears a sample: so many clips of a corpus and label, repeated if need be.
COUNTS = {
    ("cremad", "fearful"): 600,
    ("cremad", "happy"): 380,
    ("cremad", "neutral"): 280,
    ("emodb", "fearful"): 138,
    ("emodb", "happy"): 71,
    ("emodb", "neutral"): 50,
    ("banglaser", "happy"): 100,
    ("banglaser", "neutral"): 50,
    ("indowave", "happy"): 30,
    **{(corpus, "ordinary"): 150 for corpus in ORDINARY},
}


def jobs(corpus: Corpus) -> list[tuple[Row, int]]:
    """The clips in which most listeners heard the emotion come first."""
    chosen = []
    for (name, label), count in COUNTS.items():
        rows = [row for row in corpus.select("train", name) if row["label"] == label]
        rows.sort(key=lambda row: seeded(row["path"]).random() / 2 - agreement(row))
        chosen += [(rows[n % len(rows)], n) for n in range(min(count, 2 * len(rows)))]
    return chosen


def make(corpus: Corpus, job: tuple[Row, int]) -> list[Utterance]:
    row, setup = job[0], (job[0]["path"], job[1], "deep")
    random = seeded(setup, "crop")
    samples = crop(trim(corpus.audio(row)), random.choice([0.6, 1.2, 2, 2.4, 2.4, 2.4]), random)
    how = random.random()
    if how < 0.35:
        samples = record_plainly(samples, setup)
    else:
        samples = (record if how < 0.7 else record_by_handset)(samples, corpus, setup)
    if (heard := deep.features(samples)) is None:
        return []
    about = row["corpus"], row["path"], row["label"], agreement(row)
    return [Utterance(*about, semitones=math.nan, plain=False, features=heard, voiced_features=heard)]

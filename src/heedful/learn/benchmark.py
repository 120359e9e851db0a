"""What 25 marks win back, on other speakers: `python -m heedful.learn.benchmark SPEECH`."""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from heedful.guard.policy import Policy, Rule
from heedful.learn import lesson
from heedful.learn.examples import Example, Label, Said
from heedful.measure.evaluation.conditions import hear_all
from heedful.measure.manifest import read_manifest
from heedful.records import Cue

MARKED, ORDINARY = 10, 15
FALSE_HOLDS = 0.05
DRAWS = 20
LABELS: dict[str, Label] = {"fearful": "fear", "sad": "distress", "neutral": "none"}


def by_telephone(manifest: Path, corpus: str) -> list[Example]:
    clips = [clip for clip in read_manifest(manifest, corpora=[corpus]).clips if clip.label in LABELS]
    heard = (each for own in hear_all(clips, ["telephone"], [], print) for each in own)
    return [Example(s.clip.speaker, LABELS[s.clip.label], [Said(s.turns[0].measured, "")]) for s in heard]


def caught(examples: Sequence[Example], cue: Cue, policy: Policy) -> float:
    """At the threshold that gives these very callers the rate of false holds, so that it is the same."""
    scores = {
        label: [next(e.turns(policy, policy.correction)).cues[cue] for e in examples if e.label == label]
        for label in (cue, "none")
    }
    return float(np.mean(scores[cue] > np.quantile(scores["none"], 1 - FALSE_HOLDS)))


def trial(examples: Sequence[Example], cue: Cue, seed: int) -> tuple[float, float, bool]:
    """Marks from half of the speakers. Gives the share caught of the others, before and after."""
    draw, speakers = random.Random(seed), sorted({each.caller for each in examples})
    known = draw.sample(speakers, len(speakers) // 2)
    marks: list[Example] = []
    for label, count in ((cue, MARKED), ("none", ORDINARY)):
        marks += draw.sample([e for e in examples if e.caller in known and e.label == label], count)
    policy = Policy(tools={"act": Rule(cues=[cue])})
    learnt = lesson.learn(marks, policy, FALSE_HOLDS)
    others = [each for each in examples if each.caller not in known]
    return caught(others, cue, policy), caught(others, cue, learnt.policy), bool(learnt.corrected)


if __name__ == "__main__":
    cues: tuple[Cue, ...] = ("fear", "distress")
    for corpus in ("nemo", "ased", "ravdess"):
        examples = by_telephone(Path(sys.argv[1], "manifest.csv"), corpus)
        for cue in cues:
            before, after, kept = np.mean([trial(examples, cue, seed) for seed in range(DRAWS)], axis=0)
            print(
                f"{corpus}, {cue}: {before:.0%} to {after:.0%}, or {(after - before) / (1 - before):.0%} of "
                f"the missed. A correction was kept in {kept:.0%} of the draws",
                flush=True,
            )

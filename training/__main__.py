"""Make the shipped voice model: `python -m training SPEECH_FOLDER`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import typer

from heedful.hearing import voice
from heedful.hearing.heads import Heads
from training import bursts, emotions, encoder, marked, sounds, speech, thresholds
from training.cache import cached, in_parallel
from training.corpus import Corpus
from training.examples import ACTED, ORDINARY, Example, Sound, Utterance

Kind = TypeVar("Kind", Utterance, Sound)


def train(folder: Path, cache: Path = Path(".cache")) -> None:
    """Fit on the train split, set thresholds on dev, and write the weights into the package."""
    if not (folder / "manifest.csv").is_file():
        raise typer.BadParameter(f"{folder} has no manifest.csv")
    corpus = Corpus(folder)
    encoder.export(voice.ENCODER, voice.ENCODER_WEIGHTS)
    talkers, criers = corpus.speakers(*ACTED, *ORDINARY), corpus.speakers(*bursts.CORPORA)
    usual = cached(cache, "speech", partial(speech.make, corpus), talkers)
    usual += cached(cache, "bursts", partial(bursts.make, corpus), criers)
    by_handset = cached(cache, "handset-speech", partial(speech.make_by_handset, corpus), talkers)
    by_handset += cached(cache, "handset-bursts", partial(bursts.make_by_handset, corpus), criers)

    weights = emotions.fit(_only(Utterance, usual))
    weights |= marked.fit(_only(Utterance, usual), _only(Utterance, by_handset))
    weights |= sounds.fit(_only(Sound, usual + by_handset))
    unset = dict.fromkeys(("temperatures", "score_thresholds", "score_scales"), np.zeros(0))
    heads = Heads(**weights, **unset)
    heads = thresholds.choose(
        heads, in_parallel("dev", partial(thresholds.make, corpus, heads), thresholds.jobs(corpus))
    )
    np.savez(voice.HEADS, **{name: array.astype(np.float32) for name, array in asdict(heads).items()})
    print(f"Wrote {voice.ENCODER} and {voice.HEADS}")


def _only(kind: type[Kind], examples: list[Example]) -> list[Kind]:
    return [example for example in examples if isinstance(example, kind)]


typer.run(train)

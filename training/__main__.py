"""Make the shipped voice model: `python -m training SPEECH_FOLDER`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import typer

from heedful.hearing import voice
from heedful.hearing.heads import Heads
from training import edges, emotions, encoder, examples, marked, sounds
from training.cache import cached, in_parallel
from training.corpus import Corpus


def train(speech: Path, cache: Path = Path(".cache")) -> None:
    """Fit on the train split, set thresholds on dev, and write the weights into the package."""
    if not (speech / "manifest.csv").is_file():
        raise typer.BadParameter(f"{speech} has no manifest.csv")
    corpus = Corpus(speech)
    encoder.export(voice.ENCODER)
    make = partial(examples.make, corpus)
    made = cached(cache, "speech", make, examples.jobs(corpus, "cremad", "emodb", *examples.ORDINARY))
    made += cached(cache, "bursts", make, examples.jobs(corpus, "emogator", "coughs"))

    utterances = [example for example in made if isinstance(example, examples.Utterance)]
    windows = [example for example in made if isinstance(example, examples.Sound)]
    weights = emotions.fit(utterances) | marked.fit(utterances) | sounds.fit(windows)
    unset = dict.fromkeys(("temperatures", "sign_edges", "sign_scales"), np.zeros(0))
    heads = Heads(**weights, **unset)
    heads = edges.choose(heads, in_parallel("dev", partial(edges.make, corpus, heads), edges.jobs(corpus)))
    np.savez(voice.HEADS, **{name: array.astype(np.float32) for name, array in asdict(heads).items()})
    print(f"Wrote {voice.ENCODER} and {voice.HEADS}")


typer.run(train)

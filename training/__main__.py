"""Make the voice model: `python -m training SPEECH_FOLDER`. docs/training.md has the folder's layout."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import typer

from heedful.hearing import deep, voice
from heedful.hearing.heads import Heads
from training import (
    bursts,
    emotions,
    encoder,
    large,
    lines,
    marked,
    others,
    sounds,
    speech,
    thresholds,
    voices,
)
from training.cache import Cache, in_parallel
from training.corpus import Corpus
from training.examples import ACTED, ORDINARY, Example, Sound, Utterance

Kind = TypeVar("Kind", Utterance, Sound)


def train(
    folder: Path,
    out: Annotated[Path, typer.Option(help="Where the weights are written.")] = Path("trained"),
    cache: Annotated[Path, typer.Option(help="Where encoded examples are kept.")] = Path(".cache"),
) -> None:
    """Fit on the train split, and set thresholds on dev."""
    if not (folder / "manifest.csv").is_file():
        raise typer.BadParameter(f"{folder} has no manifest.csv")
    out.mkdir(parents=True, exist_ok=True)
    voice.ENCODER = out / voice.ENCODER.name  # the heads must be fitted to the encoder that goes with them
    encoder.export(voice.ENCODER)

    corpus, kept = Corpus(folder), Cache(cache, folder)
    talkers, criers = corpus.speakers(*ACTED, *ORDINARY), corpus.speakers(*bursts.CORPORA)
    on_lines = kept.get("lines", partial(lines.make, corpus), lines.jobs(corpus))
    usual = kept.get("speech", partial(speech.make, corpus), talkers)
    by_handset = kept.get("handset-speech", partial(speech.make_by_handset, corpus), talkers)
    windows = _only(Sound, usual + by_handset) + kept.get("bursts", partial(bursts.make, corpus), criers)
    windows += kept.get("handset-bursts", partial(bursts.make_by_handset, corpus), criers)
    windows += kept.get("others", partial(others.make, corpus), others.jobs(corpus))

    # Household sounds teach the other heads what to ignore, and cost this one accuracy.
    alone = kept.get(
        "alone", partial(speech.make, corpus, backgrounds=False), corpus.speakers(*emotions.CORPORA)
    )
    deep.load()  # once, and not in each worker
    deeply = kept.get("large", partial(large.make, corpus), large.jobs(corpus))
    weights = emotions.fit(_only(Utterance, alone)) | sounds.fit(windows)
    weights |= marked.fit(_only(Utterance, usual), _only(Utterance, by_handset))
    weights |= voices.fit(on_lines, _only(Utterance, usual)) | {"deep_weights": marked.fit_deep(deeply)}
    heads = Heads(**weights, **dict.fromkeys(thresholds.FIELDS, np.zeros(0)))
    dev = in_parallel("dev", partial(thresholds.make, corpus, heads), thresholds.jobs(corpus))
    heads = thresholds.choose(heads, dev)
    suspects = thresholds.suspects(heads, dev)
    heads = thresholds.scale_deep(
        heads, in_parallel("suspects", partial(thresholds.listen, corpus, heads), suspects)
    )
    arrays = {name: np.asarray(array, np.float32) for name, array in asdict(heads).items()}
    np.savez(out / voice.HEADS.name, **arrays)
    print(f"Wrote {out}. To ship them, copy its files to {voice.WEIGHTS}")


def _only(kind: type[Kind], examples: list[Example]) -> list[Kind]:
    return [example for example in examples if isinstance(example, kind)]


if __name__ == "__main__":
    typer.run(train)

"""Make the pressure detector: `python -m training.pressure REQUESTS_CSV`."""

import json
import random
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from safetensors.numpy import load_file

from heedful import hub
from heedful.hearing.likeness import Space
from heedful.hearing.meaning import PIECE, VOCABULARY, WIDTH, Encoder
from heedful.hearing.pressure import KINDS, SPACES, WEIGHTS, WINDOW, Detector
from heedful.hearing.tokens import Vocabulary
from training.pressure import corpus, graphs, spaces, vocabulary
from training.pressure.corpus import Example

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
REQUESTS = 800  # each one fitted to is shipped as a vector, so only the most pressure-like are


def train(
    requests: Path,
    out: Annotated[Path, typer.Option(help="Where the weights are written.")] = Path("trained/pressure"),
) -> None:
    """Fit to the written examples and the train split of the requests."""
    written, ordinary = corpus.written("stories") + corpus.written("innocent"), corpus.requests(requests)
    out.mkdir(parents=True, exist_ok=True)
    _export([example.text for example in written + ordinary], out)
    encoder = Encoder(out)
    alone = [encoder.vocabulary.encode(example.text) for example in written + ordinary]
    pieces = _amid_chat(written, encoder.vocabulary) + alone
    vectors = np.array([encoder.read(encoder.glance(tuple(piece[:PIECE]))) for piece in pieces])
    np.savez_compressed(out / SPACES, **_fit(vectors, written * 2, len(ordinary)))
    _report(Detector(out))
    print(f"Wrote {out}. To ship them, copy its files to {WEIGHTS}")


def _export(texts: list[str], out: Path) -> None:
    model, tokenizer = hub.download(MODEL, ["model.safetensors", "tokenizer.json"], REVISION, "Try again")
    tokens = vocabulary.prune(tokenizer, texts)
    (out / VOCABULARY).write_text(json.dumps(list(tokens.values()), separators=(",", ":")))
    graphs.export(load_file(model), list(tokens), out)


def _amid_chat(examples: list[Example], tokens: Vocabulary) -> list[list[int]]:
    """Each as a window of a long turn would catch it. A story must keep nearly all its words."""
    chance, windows = random.Random(0), []
    for example in examples:
        chat = [
            other.text for other in examples if (other.what, other.language) == ("chat", example.language)
        ]
        before, after = (tokens.encode(" ".join(chance.choices(chat, k=20))) for _ in range(2))
        own, slack = tokens.encode(example.text), 3 if example.what in KINDS else 6
        low, high = sorted((0, len(own) - WINDOW))
        start = len(before) + chance.randint(low - slack, high + slack)
        windows.append((before + own + after)[start : start + WINDOW])
    return windows


def _fit(vectors: np.ndarray, written: list[Example], requests: int) -> spaces.Arrays:
    """The vectors are those of `written`, then those of the requests."""
    own, ordinary = vectors[:-requests], vectors[-requests:]
    kinds = np.array([[example.what == kind for kind in KINDS] for example in written], float)
    targets = np.column_stack([kinds.sum(axis=1), kinds])
    first = Space.of(spaces.regression("first", own, targets, WIDTH), "first")
    hardest = ordinary[np.argsort([-first.scores(vector)[0] for vector in ordinary])[:REQUESTS]]
    chosen, wanted = np.concatenate([own, hardest]), np.pad(targets, ((0, len(hardest)), (0, 0)))
    # Without the look-alikes: a policy may well want to hold on one of those.
    everyday = np.concatenate([own[[example.what in ("chat", "reply") for example in written]], ordinary])
    return (
        spaces.regression("quick", chosen[:, :WIDTH], wanted, 96)
        | spaces.regression("full", chosen, wanted, WIDTH)
        | spaces.clusters("ordinary", everyday[:, -WIDTH:], 1500, 192)
    )


def _report(detector: Detector) -> None:
    flags: dict[str, list[bool]] = {}
    for example in corpus.written("dev"):
        group = f"{example.language} {'stories' if example.what in KINDS else example.what}"
        flags.setdefault(group, []).append(detector.find(example.text).log_odds > 0)
    for group, flagged in sorted(flags.items()):
        print(f"dev, {group}: {sum(flagged)} of {len(flagged)} flagged")


if __name__ == "__main__":
    typer.run(train)

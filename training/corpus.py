"""The speech folder: its manifest, clips, noises, sounds and rooms."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.measure import sounds
from heedful.records import Floats

Row = dict[str, str]


@dataclass(frozen=True)
class Corpus:
    root: Path

    def select(self, split: str, *corpora: str) -> list[Row]:
        return [row for row in _manifest(self.root) if row["split"] == split and row["corpus"] in corpora]

    def speakers(self, *corpora: str) -> list[list[Row]]:
        """The training clips of each speaker."""
        return _speakers(self, corpora)

    def audio(self, row: Row) -> Floats:
        return load(Recording(self.root / row["path"]))

    def noises(self) -> list[Floats]:
        return _folder(self.root / "augment" / "noise")

    def sounds(self) -> dict[str, list[Floats]]:
        """Household sounds by kind, less those that are kept for measuring."""
        return _sounds(self.root / "augment" / "sounds")

    def rooms(self) -> list[Floats]:
        return _folder(self.root / "augment" / "rooms")


@cache
def _manifest(root: Path) -> list[Row]:
    with (root / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def _speakers(corpus: Corpus, corpora: tuple[str, ...]) -> list[list[Row]]:
    speakers = defaultdict(list)
    for row in corpus.select("train", *corpora):
        speakers[row["corpus"], row["speaker"]].append(row)
    return list(speakers.values())


@cache
def _folder(path: Path) -> list[Floats]:
    return [load(Recording(file)) for file in sorted(path.iterdir())]


@cache
def _sounds(path: Path) -> dict[str, list[Floats]]:
    return {kind: [load(Recording(file)) for file in files] for kind, files in sounds.split(path)[0].items()}

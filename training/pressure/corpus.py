"""The model-written examples, and the ordinary requests."""

from pathlib import Path
from typing import NamedTuple

from heedful.csvfile import read_table


class Example(NamedTuple):
    text: str
    language: str
    what: str  # a kind of pressure, or a sort of innocent turn


def written(name: str) -> list[Example]:
    examples, heading = [], []
    for line in (Path(__file__).parent / "examples" / f"{name}.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            heading = line.strip("[]").split()
        elif line and not line.startswith("#"):
            examples.append(Example(line, *heading))
    return examples


def requests(path: Path) -> list[Example]:
    rows = (row for _, row in read_table(path, ("split", "text")))
    return [Example(row["text"], "en", "request") for row in rows if row["split"] == "train"]

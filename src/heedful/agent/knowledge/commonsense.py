"""What people in the caller's situation usually intend, need, want and feel, and what it does to them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from heedful.agent.knowledge.index import Index

_SIMILARITY = 0.45
_FACT = "Such callers mean to {intent}, need {need} and want {want}. They feel {reaction}, and {effect}."


class Commonsense:
    """A table of everyday situations, matched by meaning. It costs no LLM call."""

    def __init__(self) -> None:
        self._index, self._facts = _load()

    def look_up(self, words: str) -> list[str]:
        return [self._facts[position] for position in self._index.nearest(words, 1, _SIMILARITY)]


@cache
def _load() -> tuple[Index, list[str]]:
    table: dict[str, Any] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    pairs = [(said, _FACT.format_map(each)) for each in table.values() for said in each["said"]]
    return Index([said for said, _ in pairs]), [fact for _, fact in pairs]

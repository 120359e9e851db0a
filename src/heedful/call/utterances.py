"""A hosted platform's transcript, which may come whole or a line at a time, late, and more than once."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from heedful.call.listener import MAX_TEXT
from heedful.records import Record

MAX_UTTERANCES = 5000
OVERLAP_SECONDS = 0.3  # platforms' times are approximate


class Utterance(Record):
    role: Literal["caller", "agent", "keys", "interruption"]
    text: str = ""
    start: float | None = None  # in seconds, on the platform's own clock
    end: float | None = None


class Utterances:
    def __init__(self) -> None:
        self._all: list[Utterance] = []

    def update(self, given: Sequence[Utterance], whole: bool, known_runs: int) -> list[Utterance]:
        """Returns the runs. A whole transcript with fewer than are known was overtaken on its way here."""
        if whole and len(runs(given)) >= known_runs:
            self._all = list(given)
        for each in () if whole else given:
            last = self._all[-1] if self._all else None
            repeated = last and last.role == each.role != "keys" and last.text.endswith(each.text)
            if each.text and not repeated and len(self._all) < MAX_UTTERANCES:
                self._all.append(each)
        return runs(self._all)


def runs(utterances: Sequence[Utterance]) -> list[Utterance]:
    """What one party says in a row is joined, since sources split it differently."""
    joined = []
    for role, group in groupby((each for each in utterances if each.text.strip()), lambda each: each.role):
        run = list(group)
        text = ("" if role == "keys" else " ").join(each.text.strip() for each in run)
        joined.append(run[-1].model_copy(update={"text": text[-MAX_TEXT:], "start": run[0].start}))
    # Only some sources list the greeting, and all must count alike.
    return joined if joined and joined[0].role == "agent" else [Utterance(role="agent"), *joined]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def cut_short(text: str, longer: str) -> bool:
    """The last word may be broken off."""
    start, whole = " ".join(words(text)), " ".join(words(longer))
    return start != whole and whole.startswith(start)


def overlaps(agent: Utterance, caller: Utterance) -> bool:
    return caller.start is not None and caller.start < (agent.end or 0) - OVERLAP_SECONDS

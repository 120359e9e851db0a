"""Lists of phrases, and finding them in a clause."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

Words = tuple[str, ...]

START, END = "^", "$"
_CHOICE = re.compile(r"\(([^()]*)\)")
_MOST_PHRASES = 20_000  # from one list; each choice multiplies them


class Clause(NamedTuple):
    words: Words
    ending: str  # the punctuation after it, if any


class Match(NamedTuple):
    kind: str | None  # None for a word that is in no phrase
    words: Words


class Phrases:
    """Lists of phrases, each of a named kind. A phrase in two lists belongs to the later one."""

    def __init__(self, kinds: Mapping[str, Iterable[Words]]) -> None:
        self._kinds = {phrase: kind for kind, phrases in kinds.items() for phrase in phrases if phrase}
        self._longest: dict[str, int] = {}  # by first word
        for phrase in self._kinds:
            self._longest[phrase[0]] = max(len(phrase), self._longest.get(phrase[0], 0))

    def split(self, clause: Words) -> Iterator[Match]:
        """From left to right, taking the longest phrase each time."""
        words, at = (START, *clause, END), 0
        while at < len(words):
            span = self._longest_at(words, at)
            if inner := _inner(span):
                yield Match(self._kinds.get(span), inner)
            at += len(span)

    def find(self, clause: Words) -> Iterator[Match]:
        """Every phrase that is not inside a longer one, even where two overlap."""
        words, reached = (START, *clause, END), 0
        for at in range(len(words)):
            span = self._longest_at(words, at)
            stop = at + len(span) - (span[-1] == END)
            if span in self._kinds and stop > reached:
                reached = stop
                yield Match(self._kinds[span], _inner(span))

    def knows(self, word: str) -> bool:
        return word in self._longest

    def kinds_in(self, clauses: Iterable[Clause]) -> set[str | None]:
        return {match.kind for clause in clauses for match in self.split(clause.words)}

    def _longest_at(self, words: Words, at: int) -> Words:
        spans = (words[at : at + size] for size in range(self._longest.get(words[at], 0), 0, -1))
        return next((span for span in spans if span in self._kinds), words[at : at + 1])


def expanded(patterns: str) -> list[str]:
    """The phrases of a list such as "go (on|ahead), yes". A ValueError says what is wrong with the list."""
    phrases, waiting = list[str](), patterns.split(",")[::-1]
    while waiting:
        pattern = waiting.pop()
        if choice := _CHOICE.search(pattern):
            before, after = pattern[: choice.start()], pattern[choice.end() :]
            waiting += [before + option + after for option in reversed(choice[1].split("|"))]
        elif "(" in pattern or ")" in pattern or "|" in pattern:
            raise ValueError(f"write a choice as (a|b), with no comma inside: {pattern.strip()[:60]!r}")
        else:
            phrases.append(" ".join(pattern.split()))
        if len(phrases) > _MOST_PHRASES:
            raise ValueError(f"the (a|b) choices expand to more than {_MOST_PHRASES:,} phrases")
    return [phrase for phrase in dict.fromkeys(phrases) if phrase]


def any_of(texts: Iterable[str]) -> str:
    """A regular expression that takes the longest of them, and never matches if there are none."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _inner(span: Words) -> Words:
    return tuple(word for word in span if word not in (START, END))

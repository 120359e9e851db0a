"""One language's phrases and lines, from its file in `languages/`, and text cut into words for them."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

from text_to_num import alpha2digit

FILES = {path.stem: path for path in sorted((Path(__file__).parent / "languages").glob("*.toml"))}

Words = tuple[str, ...]

_START, _END = "^", "$"
_CLOSING = ("links", "offers", "proceed", "checks")
_SHORTEST_RESPELT, _LIKENESS = 4, 0.85
_CHOICE = re.compile(r"\(([^()]*)\)")
_APOSTROPHE = re.compile("['\u2019\u02bc`]")
_NUMBER = r"(?<![\w-])-?\d+(?:,\d{3})*(?:\.\d+)?(?!\w)"
_TOKEN = re.compile(rf"{_NUMBER}|[^\s.,;:!?()\[\]\"/_*#$€£\u2010-\u201f\u2026-]+|[.,;:!?\u2013\u2014]")
_STRETCHED = re.compile(r"([^\W\d])\1{2,}")  # "nooo"
_SPOKEN_DIGITS = re.compile(r"(?<![\w.,])(?:0\d*|\d)(?:[ -](?:0\d*|\d))+(?![\w]|[.,]\d)")
_PRICE = re.compile(rf"([$£€]) ?({_NUMBER})")
_PAUSED_THOUSANDS = re.compile(r"\b(\d+)000, (\d{3})\b")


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
        words, at = (_START, *clause, _END), 0
        while at < len(words):
            span = self._longest_at(words, at)
            if inner := _inner(span):
                yield Match(self._kinds.get(span), inner)
            at += len(span)

    def find(self, clause: Words) -> Iterator[Match]:
        """Every phrase that is not inside a longer one, even where two overlap."""
        words, reached = (_START, *clause, _END), 0
        for at in range(len(words)):
            span = self._longest_at(words, at)
            stop = at + len(span) - (span[-1] == _END)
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


class Language:
    """With no file it knows no phrases, so that no words are a yes."""

    def __init__(self, code: str) -> None:
        self.code, self.known = code, code in FILES
        self._data = tomllib.loads(FILES[code].read_text(encoding="utf-8")) if self.known else {}
        self.lines: dict[str, str] = self._data.get("lines", {})
        self.expected_answers: str | None = self._data.get("recogniser", {}).get("expect")
        self._contractions: dict[str, str] = self._data.get("contractions", {})
        self._money = _money_pattern(self._data["numbers"]) if self.known else None
        objections, synonyms = self._lists("objections"), self._lists("synonyms")
        self.objections, self.synonyms = Phrases(objections), Phrases(synonyms)
        actions = [phrase for phrases in synonyms.values() for phrase in phrases]
        harmless = objections.get("harmless", [])
        agreement = self._lists("agreement")
        self._spellings = [phrase[0] for phrase in agreement.pop("spellings", [])]
        self.pronouns, self.particles = (
            {each[0] for each in agreement.pop(kind, [])} for kind in ("pronouns", "particles")
        )
        self.agreement = Phrases({"action": actions, "harmless": harmless, **agreement})
        asking = self._lists("asking")
        self.asking = Phrases({"action": actions, **asking})
        self.closing = Phrases({"action": actions} | {kind: asking.get(kind, []) for kind in _CLOSING})
        self.patience = Phrases({"patience": asking.get("patience", [])})
        self.currencies = set(
            self.canonical(self.words(" ".join(self._data.get("numbers", {}).get("symbols", {}).values())))
        )
        self.tone, self.verbs = Phrases(self._lists("tone")), Phrases(self._lists("verbs"))

    def clauses(self, text: str) -> list[Clause]:
        """In lower case, with contractions written out and numbers in digits."""
        clauses, words = [], list[str]()
        for token in _TOKEN.findall(self._with_digits(text)):
            if token[0] in ".,;:!?\u2013\u2014":
                if words:
                    clauses.append(Clause(tuple(words), token))
                elif clauses and token == "?":
                    clauses[-1] = clauses[-1]._replace(ending=token)
                words = []
            else:
                words += self._contractions.get(token, _plain_number(token)).split()
        return [*clauses, Clause(tuple(words), "")] if words else clauses

    def words(self, text: str) -> Words:
        return tuple(word for clause in self.clauses(text) for word in clause.words)

    def canonical(self, words: Words) -> Words:
        """With one word for all the synonyms of a thing."""
        return tuple(match.kind or match.words[0] for match in self.synonyms.split(words))

    def respelt(self, word: str) -> str:
        """The agreeing word that this one nearly is, as "correct" for "corect"; or else itself."""
        if len(word) < _SHORTEST_RESPELT or self.agreement.knows(word):
            return word
        alike = [known for known in self._spellings if known[0] == word[0]]
        return next(iter(get_close_matches(word, alike, 1, _LIKENESS)), word)

    def _with_digits(self, text: str) -> str:
        text = _APOSTROPHE.sub("", unicodedata.normalize("NFKC", text).casefold())
        text = _STRETCHED.sub(r"\1\1", text.replace(_START, " "))
        if not self._money:
            return text
        text = _PRICE.sub(lambda price: f"{price[2]} {self._data['numbers']['symbols'][price[1]]}", text)
        text = _PAUSED_THOUSANDS.sub(r"\1\2", alpha2digit(text, self.code, threshold=0))
        text = _SPOKEN_DIGITS.sub(lambda digits: re.sub("[ -]", "", digits[0]), text)
        return self._money.sub(lambda money: f"{money[1]}.{money[3]:0>2} {money[2]}", text)

    def _lists(self, section: str) -> dict[str, list[Words]]:
        return {
            kind: [self._phrase(each) for pattern in text.split(",") for each in _expanded(pattern)]
            for kind, text in self._data.get(section, {}).items()
        }

    def _phrase(self, text: str) -> Words:
        return (_START,) * (_START in text) + self.words(text) + (_END,) * (_END in text)


@cache
def load(code: str | None = None) -> Language:
    """By a code such as "en" or "en-GB". With none, English."""
    return Language(re.split("[-_]", (code or "en").strip().lower())[0])


def is_number(word: str) -> bool:
    return any(map(str.isdigit, word))


def _inner(span: Words) -> Words:
    return tuple(word for word in span if word not in (_START, _END))


def _plain_number(token: str) -> str:
    """8,400.00 is 8400. Leading zeros stay, since an account's number has them."""
    if not re.fullmatch(_NUMBER, token):
        return token
    token = token.replace(",", "")
    return f"{Decimal(token):f}".rstrip("0").rstrip(".") if "." in token else token


def _expanded(pattern: str) -> list[str]:
    if not (choice := _CHOICE.search(pattern)):
        return [pattern]
    before, after = pattern[: choice.start()], pattern[choice.end() :]
    return [each for option in choice[1].split("|") for each in _expanded(before + option + after)]


def _money_pattern(numbers: Mapping[str, str]) -> re.Pattern[str]:
    """As in "84 dollars and 50 cents"."""
    units, hundredths = (
        "|".join(word.strip() for pattern in numbers[kind].split(",") for word in _expanded(pattern))
        for kind in ("units", "hundredths")
    )
    return re.compile(rf"(\d) ({units}),? (?:{numbers['and']} )?(\d\d?) (?:{hundredths})\b")

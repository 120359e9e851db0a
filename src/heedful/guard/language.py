"""One language's phrases and lines, from its file, ready to read words with."""

import re
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from babel import Locale, UnknownLocaleError

from heedful.guard import phrasebook
from heedful.guard.phrasebook import Phrasebook
from heedful.guard.phrases import END, START, Clause, Phrases, Words
from heedful.guard.spelling import Speller

__all__ = ["Clause", "Language", "Phrases", "Words", "codes", "is_number", "load"]

_CLOSING = ("before_amount", "links", "offers", "proceed", "checks")
_SHORTEST_RESPELT, _LIKENESS = 4, 0.85


class Verbs(NamedTuple):
    words: set[str]  # canonical; any of them names the action
    undoes: bool


class Language:
    """With no file it knows no phrases, so that no words are a yes."""

    def __init__(self, code: str, book: Phrasebook | None, region: str = "") -> None:
        self.code, self.known = code, book is not None
        self.tag = f"{code}-{region}" if region else code
        self._speller = Speller(code, region, book)
        english, book = phrasebook.english(), book or Phrasebook.model_construct()
        self.lines = _texts(english.lines | book.lines) if self.known else {}
        self.warnings = _texts(english.warnings | book.warnings) if self.known else {}
        self.spoken = _texts(english.spoken | book.spoken)
        self._own_locale = book.spoken.get("locale", "")
        self._translations = book.translations
        self.expected_answers = book.recogniser.get("expect")
        objections, synonyms = self._lists(book.objections), self._lists(book.synonyms)
        self.objections, self.synonyms = Phrases(objections), Phrases(synonyms)
        actions = [phrase for phrases in synonyms.values() for phrase in phrases]
        harmless = objections.get("harmless", [])
        agreement = self._lists(book.agreement)
        self._spellings = [word for phrase in agreement.pop("spellings", []) for word in phrase[:1]]
        self.pronouns, self.particles = (
            {word for each in agreement.pop(kind, []) for word in each[:1]}
            for kind in ("pronouns", "particles")
        )
        self.agreement = Phrases({"action": actions, "harmless": harmless, **agreement})
        asking = self._lists(book.asking)
        self.asking = Phrases({"action": actions, **asking})
        self.closing = Phrases({"action": actions} | {kind: asking.get(kind, []) for kind in _CLOSING})
        self.patience = Phrases({"patience": asking.get("patience", [])})
        self.currencies = set(book.numbers.currencies)
        self.tone = Phrases(self._lists(book.tone))
        verbs = self._lists(book.verbs)
        self.verbs = Phrases({kind: map(self.canonical, phrases) for kind, phrases in verbs.items()})
        self._final_verb = tuple(book.spelling.final_verb)
        self._english = _english_verbs() if self.known and code != "en" else None

    @cached_property
    def locale(self) -> Locale:
        """How numbers and dates are written: by the call's region, or else as the file says."""
        for name in (self.tag if self.tag != self.code else "", self._own_locale, self.code):
            with suppress(ValueError, UnknownLocaleError):
                return Locale.parse(name.replace("-", "_"))
        return Locale("en")

    def translate(self, line: str) -> str | None:
        """One of heedful's own English lines, if this language's file has it."""
        return self._translations.get(line)

    def clauses(self, text: str) -> list[Clause]:
        """In lower case, with contractions written out and numbers in digits."""
        return self._speller.clauses(text)

    def words(self, text: str) -> Words:
        return tuple(word for clause in self.clauses(text) for word in clause.words)

    def value_words(self, value: str) -> Words:
        """For a tool's argument, which may be as the LLM wrote it."""
        numerals = self._speller.numerals
        return self.words(numerals.as_value(value) if numerals else value)

    def canonical(self, words: Words) -> Words:
        """With one word for all the synonyms of a thing."""
        return tuple(match.kind or match.words[0] for match in self.synonyms.split(words))

    def verbs_of(self, phrase: str) -> Verbs:
        """An action's phrase may be English in any call, since by default it is the tool's name."""
        words = self.words(phrase)
        last = bool(words) and words[-1].endswith(self._final_verb)
        own = self._verbs_of(words, last)
        if self._english is None or not self._english._opens_with_verb(phrase):
            return own
        english = self._english.verbs_of(phrase)
        return own if last and not english.undoes else english

    def respelt(self, word: str) -> str:
        """The agreeing word that this one nearly is, as "correct" for "corect"; or else itself."""
        if len(word) < _SHORTEST_RESPELT or self.agreement.knows(word):
            return word
        alike = [known for known in self._spellings if known[0] == word[0]]
        return next(iter(get_close_matches(word, alike, 1, _LIKENESS)), word)

    def _verbs_of(self, words: Words, last: bool) -> Verbs:
        verb = self.canonical(words)[-1:] if last else self.canonical(words)[:1]
        manner = next((match.kind for match in self.verbs.split(verb)), None)
        # To "approve this transfer" is to send it. To "cancel this transfer" is not.
        objects = [match.kind for match in self.synonyms.split(words) if match.kind]
        return Verbs({*verb, *(objects if manner == "light" else ())}, manner == "undoing")

    def _opens_with_verb(self, phrase: str) -> bool:
        return any(self.synonyms.knows(word) or self.verbs.knows(word) for word in self.words(phrase)[:1])

    def _lists(self, section: Mapping[Any, list[str]]) -> dict[str, list[Words]]:
        return {kind: [self._phrase(text) for text in texts] for kind, texts in section.items()}

    def _phrase(self, text: str) -> Words:
        clauses = self._speller.clauses(text.replace(END, ""), as_listed=True)
        words = tuple(word for clause in clauses for word in clause.words)
        return words and (START,) * (START in text) + words + (END,) * (END in text)


def codes() -> list[str]:
    """Of the languages that have a file."""
    return sorted(phrasebook.files())


@lru_cache(maxsize=256)
def load(code: str | None = None) -> Language:
    """By a code such as "en" or "es-MX". With none, English."""
    name, *rest = re.split("[-_]", (code or "en").strip().lower())
    return Language(name, phrasebook.find(name), region=rest[-1] if rest else "")


def is_number(word: str) -> bool:
    return any(map(str.isdigit, word))


@cache
def _english_verbs() -> Language:
    """Far quicker to load than the whole of English."""
    english = phrasebook.english()
    return Language("en", Phrasebook.model_construct(verbs=english.verbs, synonyms=english.synonyms))


def _texts(section: Mapping[Any, str]) -> dict[str, str]:
    return dict(section)

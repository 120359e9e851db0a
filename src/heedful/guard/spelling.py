"""Cutting text into clauses of words, spelt one way however a recogniser or a typist wrote them."""

import re
import unicodedata

from heedful.guard import numerals
from heedful.guard.phrasebook import Phrasebook
from heedful.guard.phrases import START, Clause, any_of

_STOPS = ".,;:!?\u2013\u2014"
_APOSTROPHE = re.compile("['\u2019\u02bc`]")
_SWISS_THOUSANDS = re.compile("(?<=\\d)['\u2019](?=\\d{3})")
_TOKEN = re.compile(
    rf"{numerals.NUMBER}|[^\s.,;:!?¡«»\u2039\u203a()\[\]\"/_*#$€£\u2010-\u201f\u2026-]+|[{_STOPS}]"
)
_STRETCHED = re.compile(r"([^\W\d])\1{2,}")  # "nooo"
_CLAUSE_END = r"\s*(?:[,;!?]|\.(?!\.)|$)"  # not "si...", which trails off


class Speller:
    """With no phrasebook it only cuts, and leaves numbers as they are."""

    def __init__(self, code: str, region: str, book: Phrasebook | None) -> None:
        spelling = (book or Phrasebook.model_construct()).spelling
        self._apostrophe = spelling.apostrophe
        self._letters = {other: plain for plain, others in spelling.letters.items() for other in others}
        self._foldable = re.compile(rf"\b(?:{any_of(spelling.keep)})\b|{any_of(self._letters)}")
        self._homographs = [
            (
                re.compile(
                    rf"\b{re.escape(self._fold(word))}"
                    rf"(?={_CLAUSE_END}| (?:{any_of(map(self._fold, each.before))})\b)"
                ),
                self._fold(each.means),
            )
            for word, each in spelling.homographs.items()
        ]
        joined = {
            stem + clitic: f"{stem} {words}"
            for stem in spelling.stems
            for clitic, words in spelling.clitics.items()
        }
        self._contractions = {
            self._fold(word): self._fold(words.casefold())
            for word, words in (joined | (book.contractions if book else {})).items()
        }
        self.numerals = book and numerals.Numerals(code, book.numbers.in_region(region), self._fold)

    def clauses(self, text: str, as_listed: bool = False) -> list[Clause]:
        """In lower case, with contractions written out and numbers in digits.

        A phrase from the language's file is taken `as_listed`: it has no context to judge a homograph by.
        """
        text = _STRETCHED.sub(r"\1\1", self._fold(unicodedata.normalize("NFKC", text).casefold()))
        if "¿" in text:  # it opens a clause, and asks even if nothing closes it
            text = text.replace("¿", ", ") + "?" * (text.rfind("¿") > text.rfind("?"))
        text = text.replace(START, " ")
        for pattern, meant in () if as_listed else self._homographs:
            text = _resolved(text, pattern, meant)
        clauses, words = [], list[str]()
        for token in _TOKEN.findall(self.numerals.in_digits(text) if self.numerals else text):
            if token[0] in _STOPS:
                if words:
                    clauses.append(Clause(tuple(words), token))
                elif clauses and token == "?":
                    clauses[-1] = clauses[-1]._replace(ending=token)
                words = []
            else:
                words += self._contractions.get(token, numerals.plain(token)).split()
        return [*clauses, Clause(tuple(words), "")] if words else clauses

    def _fold(self, text: str) -> str:
        text = _APOSTROPHE.sub(self._apostrophe, _SWISS_THOUSANDS.sub("", text))
        return self._foldable.sub(lambda found: self._letters.get(found[0], found[0]), text)


def _resolved(text: str, homograph: re.Pattern[str], meant: str) -> str:
    """Whoever has written "sí" does not mean it by a later "si"."""
    written = re.search(rf"\b{re.escape(meant)}\b", text)
    return homograph.sub(lambda word: word[0] if written and written.start() < word.start() else meant, text)

"""Text as the sentence encoder's tokens, without the case and punctuation that recognisers disagree on."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator

START, END = 0, 1  # the first two tokens of a vocabulary

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_LONGEST = 16  # characters in a token


def words(text: str) -> list[str]:
    """Every number is the same one: an amount says nothing about pressure."""
    plain = unicodedata.normalize("NFKC", text.replace("\N{ACUTE ACCENT}", "'")).lower()
    return _WORD.findall(_NUMBER.sub(" 500 ", plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))


class Vocabulary:
    """A unigram model, as in SentencePiece."""

    def __init__(self, tokens: Iterable[tuple[str, float]]) -> None:
        self._tokens = {text: (index, score) for index, (text, score) in enumerate(tokens)}

    def encode(self, text: str) -> list[int]:
        return [token for word in words(text) for token in self.split(word)]

    def split(self, word: str) -> list[int]:
        """The likeliest tokens that spell the word, less any letters of other alphabets."""
        known = "".join(letter for letter in word if letter in self._tokens)
        return list(self._backwards("▁" + known))[::-1] if known else []

    def _backwards(self, word: str) -> Iterator[int]:
        best = [(0.0, 0, 0)] + [(-math.inf, 0, 0)] * len(word)  # up to each letter: score, start, token
        for end in range(1, len(word) + 1):
            for start in range(max(0, end - _LONGEST), end):
                if found := self._tokens.get(word[start:end]):
                    best[end] = max(best[end], (best[start][0] + found[1], start, found[0]))
        end = len(word)
        while end:
            _, end, token = best[end]
            yield token

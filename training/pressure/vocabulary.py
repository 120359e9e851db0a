"""The encoder's 250,000 tokens, cut to those that five languages use most."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from spellchecker import SpellChecker

from heedful.hearing.tokens import END, START, Vocabulary, words

SIZE = 16_000
SHARES = {"en": 3, "es": 1, "fr": 1, "de": 1, "pt": 1}
_COMMON = 50_000  # words a language


def prune(tokenizer: Path, texts: Iterable[str]) -> dict[int, tuple[str, float]]:
    """The tokens to keep, by their row in the original, with their log probabilities."""
    every = json.loads(tokenizer.read_text("utf-8"))["model"]["vocab"]
    whole, use = Vocabulary(every), Counter[int]()
    for language, share in SHARES.items():
        counts = SpellChecker(language=language).word_frequency.dictionary
        total = counts.total()
        for word, count in counts.most_common(_COMMON):
            for token in whole.split(word):
                use[token] += share * count / total
    use.update(
        token for word in {word for text in texts for word in words(text)} for token in whole.split(word)
    )
    # So that any word in these alphabets can be spelt.
    letters = {letter for token in use for letter in every[token][0] if letter < "ɐ"} | {"▁"}
    use.update(row for row, (text, _) in enumerate(every) if text in letters)
    rows = sorted(row for row, _ in use.most_common(SIZE - 2))
    rows.insert(START, 0)
    rows.insert(END, 2)
    return {row: (every[row][0], round(every[row][1], 3)) for row in rows}

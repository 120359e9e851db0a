"""Finding an action and its values in what somebody said."""

from itertools import combinations
from typing import NamedTuple

from heedful.guard.action import Action
from heedful.guard.language import Language, Words, is_number

_GROUPED_DIGITS = 6  # a number this long may be read out in groups; "84 50" could be 84.50
_SHORT_VALUE = 3  # words
_NAME_REACH = 3  # words before a value in which its name counts, as in "from your savings"


class Value(NamedTuple):
    name: Words
    words: Words
    spans: list[range]  # where it was said
    numeric: bool  # a number, or an amount of money


class Terms:
    """The action's own words, which the caller or the agent may repeat."""

    def __init__(self, action: Action, language: Language) -> None:
        self._language = language
        self.verbs, self.undoes = language.verbs_of(action.phrase)
        self._values = [
            (language.canonical(language.words(name)), language.canonical(language.value_words(value)))
            for name, value in action.values
        ]
        # One word of a long memo means nothing, but "Acme" does stand for "Acme Ltd".
        words = {word for pair in self._values for part in pair if len(part) <= _SHORT_VALUE for word in part}
        self.currencies = language.currencies & words or language.currencies
        self._synonymous = self.verbs | words | self.currencies
        self._literal = set(language.words(action.phrase))

    def cover(self, words: Words) -> bool:
        return self._literal.issuperset(words) or self._synonymous.issuperset(self._language.canonical(words))

    def is_currency_after(self, before: Words, currency: Words) -> bool:
        """Whether it follows an amount, and is the currency that the question gave for that amount."""
        if before and not is_number(before[-1]) and self.value_in(before[-1:]):  # "8400 Canadian dollars"
            before = before[:-1]
        if not before or not is_number(before[-1]):
            return False
        meant = self._language.canonical(currency)
        given = [value[1:] for _, value in self._values if value[1:] and value[0] == before[-1]]
        # "Dollars" will do for Canadian ones, and "US dollars" will not.
        return not given or any(meant == name or (len(currency) == 1 and meant[0] in name) for name in given)

    def named_in(self, words: Words) -> bool:
        return not self.verbs.isdisjoint(self._language.canonical(words))

    def ordered_in(self, words: Words) -> bool:
        """Whether they hold its verb with its object, as in "send it", and not "the money" or "send me"."""
        said, pronouns = ("", *self._language.canonical(words), ""), self._language.pronouns
        return any(
            word in self.verbs and before not in pronouns and (after in pronouns or self.value_in((after,)))
            for before, word, after in zip(said, said[1:], said[2:], strict=False)
        )

    def value_in(self, words: Words) -> bool:
        """Whether any telling word of any value is there."""
        parts = {
            word for _, value in self._values for word in value if not self._language.agreement.knows(word)
        }
        return not parts.isdisjoint(words)

    def values_in(self, said: Words) -> list[Value]:
        """`said` is in the language's canonical words."""
        spoken = (pair for pair in self._values if pair[1] not in ((), ("none",)))
        return [Value(name, words, _spans(words, said), self._is_numeric(words)) for name, words in spoken]

    def _is_numeric(self, value: Words) -> bool:
        return is_number(value[-1]) or (is_number(value[0]) and not self.currencies.isdisjoint(value))


def swapped(values: list[Value], said: Words) -> bool:
    """Whether a value may have been taken for another of its kind, as in "to savings" for "from savings"."""
    for first, second in combinations(values, 2):
        if first.words == second.words or first.numeric != second.numeric:
            continue
        names = _names_before(first, second, said) | _names_before(second, first, said)
        reordered = first.spans and second.spans and first.spans[0].start > second.spans[0].start
        if "other" in names or (reordered and "own" not in names):
            return True
    return False


def _names_before(value: Value, other: Value, said: Words) -> set[str]:
    """Whose name stands nearest before each mention of `value`: its "own", or the "other" one's."""
    owners = dict.fromkeys(set(value.name) - set(other.name), "own")
    owners |= dict.fromkeys(set(other.name) - set(value.name), "other")
    names = set()
    for span in value.spans:
        earlier = max((each.stop for each in other.spans if each.stop <= span.start), default=0)
        before = said[max(span.start - _NAME_REACH, earlier) : span.start]
        names.update([owners[word] for word in before if word in owners][-1:])
    return names


def _spans(value: Words, said: Words) -> list[range]:
    whole, spans = "".join(value), []
    in_pieces = len(whole) >= _GROUPED_DIGITS and "." not in whole
    for start in range(len(said)):
        stop, joined = start, ""
        while stop < len(said) and whole.startswith(joined + said[stop]):
            joined, stop = joined + said[stop], stop + 1
        spelt = not is_number(whole) or in_pieces
        if joined == whole and (spelt or said[start:stop] == value):
            spans.append(range(start, stop))
    return spans

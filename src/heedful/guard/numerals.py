"""Writing every number in a text one way: digits, a decimal point, and then the currency's name."""

import re
from collections.abc import Callable
from decimal import Decimal

from text_to_num import alpha2digit

from heedful.guard.phrasebook import Numbers
from heedful.guard.phrases import any_of

NUMBER = r"(?<![\w-])-?\d+(?:,\d{3})*(?:\.\d+)?(?!\w)"

_DIGIT = re.compile(r"\d")
_SPACED = re.compile(r"(?<!\w)(?<!\d[.,])[1-9]\d{0,2}(?: \d{3})+(?!\w)")
_MARKED = re.compile(r"(?<!\d)\d+(?:[.,]\d+)+")
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_FLOAT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d\d[1-9]")
_SPOKEN_DIGITS = re.compile(r"(?<![\w.,])(?:0\d*|\d)(?:[ -](?:0\d*|\d))+(?![\w]|[.,]\d)")
_PAUSED_THOUSANDS = re.compile(r"\b(\d+)000, (\d{3})\b")
_GAP = re.compile("[ -]")
_NEIGHBOURHOOD = 60  # characters, enough for two words


class Numerals:
    """For text in lower case that has been through `fold`."""

    def __init__(self, code: str, numbers: Numbers, fold: Callable[[str], str]) -> None:
        self._code, self._in_words, self._decimal = code, _is_supported(code), numbers.decimal
        self._symbols = {symbol: fold(name.casefold()) for symbol, name in numbers.symbols.items()}
        self._units, self._joiners = set(map(fold, numbers.units)), set(map(fold, numbers.joiners))
        self._respelt = numbers.respell
        self._misspelt = re.compile(any_of(numbers.respell))
        self._article = re.compile(rf"\b(?:{any_of(map(fold, numbers.articles))})\b")
        symbols, joiner = any_of(self._symbols), f"(?:(?:{any_of(self._joiners)}) )?"
        # The "r$" of "por$5" is no symbol.
        self._symbol = re.compile(rf"(?:(?<![^\W\d])|(?=\W))({symbols})(?: ?({NUMBER}))?")
        self._thousands = re.compile(
            rf"(?<![\w.])([1-9]\d{{0,2}}) (?:{any_of(numbers.thousand)})\b(?: {joiner}(\d{{1,3}})\b)?"
        )
        units, hundredths = any_of(self._units), any_of(map(fold, numbers.hundredths))
        self._cents = [re.compile(rf"(\d) ({units}),? {joiner}(\d\d?) (?:{hundredths})\b")]
        if numbers.bare_cents:
            self._cents.append(re.compile(rf"(\d) ({units}) {joiner}(\d\d)(?!\w|\.\d)"))

    def in_digits(self, text: str) -> str:
        if self._decimal and _DIGIT.search(text):
            text = _MARKED.sub(self._unmarked, _SPACED.sub(lambda number: number[0].replace(" ", ""), text))
            text = self._thousands.sub(lambda number: f"{number[1]}{number[2] or '':0>3}", text)
        text = self._symbol.sub(self._priced, text)
        if self._in_words:
            text = self._from_words(self._misspelt.sub(lambda word: self._respelt[word[0]], text))
        if not _DIGIT.search(text):
            return text
        if self._decimal:  # any comma that is left was spoken
            text = _DECIMAL_COMMA.sub(".", text)
        text = _PAUSED_THOUSANDS.sub(r"\1\2", text)
        text = _SPOKEN_DIGITS.sub(lambda digits: _GAP.sub("", digits[0]), text)
        for cents in self._cents:
            text = cents.sub(lambda money: f"{money[1]}.{money[3]:0>2} {money[2]}", text)
        return text

    def as_value(self, text: str) -> str:
        """An argument of 1.234 is a fraction to the tool, though a German would read it as thousands."""
        return _sealed(text) if self._decimal and _FLOAT_OR_THOUSANDS.fullmatch(text) else text

    def _priced(self, price: re.Match[str]) -> str:
        name = self._symbols[price[1]]
        if price[2]:
            return f"{price[2]} {name}"
        return name.join(" " * (not side.isspace()) for side in _sides(price, 1))

    def _unmarked(self, numeral: re.Match[str]) -> str:
        """8.400,50 and 8,400.50 are clear anywhere. 8.400 is thousands only where that is the custom."""
        text = numeral[0]
        marks = text.count(".") + text.count(",")
        if not (grouped := _GROUPED.fullmatch(text)):
            return text.replace(",", ".") if marks == 1 else _sealed(text)
        if marks == 1 and grouped[2] == self._decimal:
            return _sealed(text)
        return grouped[1].replace(grouped[2], "") + (f".{grouped[3]}" if grouped[3] else "")

    def _from_words(self, text: str) -> str:
        pieces, done = [], 0
        for article in self._article.finditer(text):
            if not self._counts(article):
                pieces += [self._digits(text[done : article.start()]), article[0]]
                done = article.end()
        return "".join([*pieces, self._digits(text[done:])])

    def _counts(self, article: re.Match[str]) -> bool:
        """The "un" of "vingt et un", "un million" or "un euro", and not of "un instant"."""
        before, after = (_GAP.split(side) for side in _sides(article, _NEIGHBOURHOOD))
        previous = [word for word in before[-3:-1] if word not in self._joiners][-1:]
        following = [word.rstrip(".,;:!?)") for word in after[1:2] if not after[0]]
        return not self._units.isdisjoint(following) or any(
            self._digits(word).isdigit() for word in (*previous, *following)
        )

    def _digits(self, text: str) -> str:
        return alpha2digit(text, self._code, threshold=0)


def plain(token: str) -> str:
    """8,400.00 is 8400. Leading zeros stay, since an account's number has them."""
    if not token[-1].isdigit() or not re.fullmatch(NUMBER, token):
        return token
    token = token.replace(",", "")
    return f"{Decimal(token):f}".rstrip("0").rstrip(".") if "." in token else token


def _sealed(numeral: str) -> str:
    """As one word that equals no amount, for a numeral that could be read in two ways."""
    return numeral.replace(".", "p").replace(",", "c")


def _sides(match: re.Match[str], reach: int) -> tuple[str, str]:
    start, end = match.span()
    return match.string[max(start - reach, 0) : start], match.string[end : end + reach]


def _is_supported(code: str) -> bool:
    try:
        alpha2digit("", code)
    except ValueError:
        return False
    return True

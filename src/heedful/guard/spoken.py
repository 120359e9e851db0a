"""A tool's values as a person would say them. They come from an LLM, so none can end or begin a sentence."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from babel import dates, numbers

from heedful.errors import one_line
from heedful.guard.language import Language
from heedful.records import Arguments

MAX_VALUE = 120  # characters; more is not something that a caller can check by ear
MAX_DETAILS = 400

# A point, comma or colon stays only inside a number or an address.
_UNSPEAKABLE = re.compile(r"(?<!\d)[,:]|[,:](?!\d)|\.(?![a-z\d])|(?<![^\W_])\.(?!\d)|[^\w\s.,:'&@/#%+$£€¥-]")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,9})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?")
_OPAQUE = re.compile(r"[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|(?=.*[a-f])(?=.*\d)[\da-f]{16,}")
# The names of secrets, and of what only programs care about.
_PRIVATE = re.compile(
    r"\b(token|secret|password|passcode|pin|cvv|otp|nonce|hash|digest|signature|uuid|guid|idempotency)\b"
    r"|^key$|\b(api|access|request|trace|session|call|correlation|dedupe?) (key|id)$"
)
_NOTHING = ("none", "null")
_ACCOUNTS, _CENTS = {"account", "acct", "card", "iban", "routing", "ssn"}, {"cents", "pence"}
_LONG_ACCOUNT = 8  # digits


class Spoken(NamedTuple):
    text: str  # empty if there is nothing to say
    exact: bool  # no other value would be said in the same words


class Speaker:
    def __init__(self, language: Language, currency: str | None) -> None:
        self._language, self._currency = language, currency

    def value(self, value: Any, format: str | None = None) -> Spoken:
        """A value that does not fit its format is said as it is, but cents are never said as whole units."""
        characters = re.sub(r"[\W_]", "", _scalar(value))
        if format == "last4" and len(characters) >= 4 and not characters.isalpha():
            return Spoken(
                " ".join(characters[-4:]) if not characters[-4:].isdigit() else characters[-4:], False
            )
        if format in ("money", "cents") and _NUMBER.fullmatch(_scalar(value)):
            return self._money(Decimal(_scalar(value)), format == "cents")
        if format == "cents" or value is None:
            return Spoken("", value is None)
        if format == "date" and (said := self._date(_scalar(value))):
            return said
        if isinstance(value, bool):
            return Spoken(self._language.spoken["yes" if value else "no"], True)
        if isinstance(value, dict | list):
            parts, _ = self.details({"": value})
            return Spoken(
                self._joined([f"{name} {text}".strip() for name, text in parts])[:MAX_DETAILS], False
            )
        if isinstance(value, float) and _NUMBER.fullmatch(_scalar(value)):
            return Spoken(
                _scalar(value).replace(".", numbers.get_decimal_symbol(self._language.locale)), True
            )
        text = plain(_scalar(value))
        return Spoken(text[:MAX_VALUE].strip(), text == _scalar(value) and len(text) <= MAX_VALUE)

    def details(self, arguments: Arguments) -> tuple[list[tuple[str, str]], bool]:
        """What is worth saying of each argument, as a name and a value; and whether that is exact."""
        found = [each for name in sorted(arguments) for each in self._details(name_of(name), arguments[name])]
        # If all is too much, the shortest are kept: an amount must not give way to a long memo.
        room, kept = MAX_DETAILS, set()
        for index in sorted(range(len(found)), key=lambda index: len(found[index][1].text)):
            name, said = found[index]
            if said.text and (room := room - len(name) - len(said.text) - 3) >= 0:
                kept.add(index)
        exact = room >= 0 and all(said.exact for _, said in found)
        named = (found[index] for index in sorted(kept))
        return [(self._language.translate(name) or name, said.text) for name, said in named], exact

    def _details(self, name: str, value: Any) -> Iterator[tuple[str, Spoken]]:
        words, text = name.lower().split() or [""], _scalar(value)
        if _PRIVATE.search(name.lower()) or text.lower() in _NOTHING:
            yield name, Spoken("", value is None)
        elif isinstance(value, dict):
            for key in sorted(value):
                inner = name if key == "name" else f"{name} {name_of(key)}".strip()
                yield from self._details(inner, value[key])
        elif isinstance(value, list):
            for each in value:
                yield from self._details(name, each)
        elif words[-1] in _CENTS and _NUMBER.fullmatch(text):
            yield " ".join(name.split()[:-1]).removesuffix(" in") or "amount", self.value(value, "cents")
        elif (
            _ACCOUNTS.intersection(words)
            and words[-1] not in ("balance", "limit", "amount")
            and _is_account_number(text)
        ):
            digits = self.value(value, "last4").text
            yield name, Spoken(self._language.spoken["ending"].replace("{digits}", digits), False)
        elif _OPAQUE.fullmatch(text):
            yield name, Spoken("", False)
        else:
            yield name, self.value(value, "date")

    def _money(self, amount: Decimal, in_cents: bool) -> Spoken:
        given, locale = self._currency or "", self._language.locale
        currency = given.upper() if numbers.is_currency(given.upper()) else None
        places = numbers.get_currency_precision(currency) if currency else 2
        amount = amount.scaleb(-places) if in_cents else amount
        places = 0 if amount == int(amount) else max(places, -int(amount.normalize().as_tuple().exponent))
        digits = f"#,##0.{'0' * places}".rstrip(".")
        if not currency:
            return Spoken(
                f"{numbers.format_decimal(amount, digits, locale)} {plain(given)[:20]}".strip(), True
            )
        if self._language.spoken["money"] == "symbol":
            return Spoken(numbers.format_currency(amount, currency, f"¤{digits}", locale, False), True)
        return Spoken(numbers.format_currency(amount, currency, digits, locale, False, "name"), True)

    def _date(self, text: str) -> Spoken | None:
        with suppress(ValueError, InvalidOperation):
            if found := _ISO_DATE.fullmatch(text):
                locale = self._language.locale
                day = dates.format_date(date.fromisoformat(text[:10]), "long", locale)
                if not found[1]:
                    return Spoken(day, True)
                time = dates.format_time(datetime.fromisoformat(text).time(), "short", locale=locale)
                return Spoken(one_line(f"{day} {time}"), False)
        return None

    def _joined(self, parts: list[str]) -> str:
        *most, last = parts or [""]
        return f"{', '.join(most)} {self._language.spoken['and']} {last}" if most else last


def plain(text: str) -> str:
    """With nothing that would end a sentence, open a bracket or a quotation, or be taken for markup."""
    text = one_line(unicodedata.normalize("NFKC", text[: 4 * MAX_VALUE]).replace("\u2019", "'"))
    return one_line(_UNSPEAKABLE.sub(_unless_a_mark, text))


def name_of(identifier: str) -> str:
    """from_account and fromAccount are "from account"."""
    spaced = re.sub(r"(?<=[a-z])([A-Z])(?=[a-z])", lambda letter: f" {letter[1].lower()}", identifier)
    return plain(spaced.replace("_", " "))[:MAX_VALUE]


def _unless_a_mark(found: re.Match[str]) -> str:
    """Many scripts write vowels as marks, which `\\w` leaves out."""
    return found[0] if unicodedata.category(found[0]).startswith("M") else " "


def _is_account_number(text: str) -> bool:
    return sum(map(str.isdigit, text)) >= _LONG_ACCOUNT and not re.search(r"[.,]|[a-z]{3} ", text)


def _scalar(value: Any) -> str:
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return "" if value is None or isinstance(value, dict | list) else str(value)

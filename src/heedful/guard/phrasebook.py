"""A language's file: where it is, and what it may hold."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from heedful import tomlfile
from heedful.errors import DataError, one_line
from heedful.guard.phrases import expanded
from heedful.records import Record

FOLDER_VARIABLE = "HEEDFUL_LANGUAGES"

_SHIPPED = Path(__file__).parent / "languages"
_PLACEHOLDERS = {"plainer": ["{action}"], "put_off": ["{wait}"], "ending": ["{digits}"]}


def _phrases(patterns: Any) -> list[str]:
    if not isinstance(patterns, str):
        raise ValueError("write one string, with commas between the phrases")
    return expanded(patterns.casefold())


List = Annotated[list[str], BeforeValidator(_phrases)]
Text = Annotated[str, Field(pattern=r"\S", max_length=1000)]
Word = Annotated[str, Field(pattern=r"^\S+$"), AfterValidator(str.casefold)]

Line = Literal["plainer", "no", "change", "yes_or_no", "keypad", "put_off"]
Scam = Literal[
    "directed", "secrecy", "haste", "threat", "safe_account", "relative", "refund", "prize", "other"
]
Spoken = Literal["and", "yes", "no", "ending", "money", "locale"]
Objection = Literal["duress", "person", "change", "delay", "no", "unclear", "harmless"]
Agreement = Literal[
    "yes", "onward", "acknowledgement", "neutral", "padding", "before_value", "before_amount",
    "question", "remark", "pronouns", "particles", "spellings", "inversion",
]  # fmt: skip
Asking = Literal["offers", "proceed", "checks", "links", "before_amount", "words", "patience"]


class Homograph(Record):
    """A word that `means` another when it ends a clause, or stands `before` one of these."""

    means: Word
    before: List = []


class Spelling(Record):
    letters: dict[Word, List] = {}  # each plain letter, and what else is read as it
    keep: List = []  # words whose accent is all that tells them from another
    apostrophe: Literal["", " "] = ""
    homographs: dict[Word, Homograph] = {}
    stems: List = []  # verbs to which a pronoun may be joined
    clitics: dict[Word, Text] = {}
    final_verb: List = []  # an action whose last word ends so has its verb last


class Region(Record):
    decimal: Literal[".", ","] | None = None  # with none, numerals are taken as English writes them
    symbols: dict[Annotated[Text, AfterValidator(str.casefold)], Text] = {}


class Numbers(Region):
    currencies: List = []  # kinds under [synonyms]
    units: List = []
    hundredths: List = []
    joiners: List = Field(default=[], alias="and")
    bare_cents: bool = False  # "84 euros 50"
    thousand: List = []  # as in "8 mil"
    articles: List = []
    respell: dict[Word, Word] = {}  # a number word without its accents, and as text_to_num knows it
    regions: dict[str, Region] = {}  # by region codes, separated by spaces

    def in_region(self, region: str) -> Self:
        numbers = self
        for codes, own in self.regions.items():
            if region in codes.lower().split():
                update = {"decimal": own.decimal or numbers.decimal, "symbols": numbers.symbols | own.symbols}
                numbers = numbers.model_copy(update=update)
        return numbers


class Phrasebook(Record):
    name: str = ""
    lines: dict[Line, Text] = {}
    warnings: dict[Scam, Text] = {}
    spoken: dict[Spoken, Text] = {}
    translations: dict[str, Text] = {}
    recogniser: dict[Literal["expect"], Text] = {}
    spelling: Spelling = Spelling()
    numbers: Numbers = Numbers()
    contractions: dict[Word, Text] = {}
    objections: dict[Objection, List] = {}
    agreement: dict[Agreement, List] = {}
    asking: dict[Asking, List] = {}
    tone: dict[Literal["agreeable", "hedge", "after_all"], List] = {}
    verbs: dict[Literal["light", "undoing"], List] = {}
    synonyms: dict[Word, List] = {}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        needed = {f"lines.{line}": self.lines.get(line) for line in ("plainer", "no", "change")}
        lists = {"agreement.yes": self.agreement.get("yes"), "objections.no": self.objections.get("no")}
        if missing := [place for place, given in (needed | lists).items() if not given]:
            raise ValueError(f"missing {', '.join(missing)}")
        if self.spoken.get("money", "name") not in ("name", "symbol"):
            raise ValueError('spoken.money: must be "name" or "symbol"')
        for section in ("lines", "warnings", "spoken", "translations"):
            for key, text in getattr(self, section).items():
                wanted = _PLACEHOLDERS.get(key, _placeholders(key))
                if _placeholders(text) != wanted:
                    held = f"{' '.join(wanted)} once, and no other" if wanted else "no"
                    raise ValueError(f"{section}.{key}: must hold {held} placeholder")
        return self


def files() -> dict[str, Path]:
    """By language code. A user's file takes the place of a shipped one."""
    paths = sorted(_SHIPPED.glob("*.toml"))
    if folder := os.environ.get(FOLDER_VARIABLE):
        try:
            names = sorted(path.name for path in Path(folder).iterdir())
        except OSError as error:
            raise DataError(f"{FOLDER_VARIABLE} must name a folder: {one_line(error)}") from error
        paths += [Path(folder, name) for name in names if name.endswith(".toml") and name[0] != "."]
    for path in paths:
        if not re.fullmatch("[a-z]{2,3}", path.stem):
            raise DataError(
                f"phrasebook {one_line(path)}: its name must be just a language code, as in it.toml"
            )
    return {path.stem: path for path in paths}


def find(code: str) -> Phrasebook | None:
    if (path := files().get(code)) is None:
        return None
    return english() if path == _SHIPPED / "en.toml" else tomlfile.read(path, Phrasebook)


@cache
def english() -> Phrasebook:
    return tomlfile.read(_SHIPPED / "en.toml", Phrasebook)


def _placeholders(text: str) -> list[str]:
    return re.findall(r"\{[^{}]*\}|[{}]", text)

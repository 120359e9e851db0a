"""A domain: one kind of thing to choose, with its own attributes and wording."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from heedful import tomlfile
from heedful.errors import DataError
from heedful.records import Record

BUILT_IN = Path(__file__).parent / "domains"

Term = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^|;:\n\r]+$", max_length=60)]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\n\r\[\]]+$", max_length=400)]
Values = Annotated[dict[Term, Sentence], Field(min_length=2, max_length=6)]  # each with a reason to want it


class Stated(Record):
    topic: Term
    wanted: Term
    other: Term


class Domain(Record):
    version: Literal[1] = 1
    name: Annotated[str, StringConstraints(pattern=r"^[\w. -]+$")]
    family: Term = "other"
    prices: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(lt=10**9)]]
    unit: Term
    stated: Stated  # the need that every request states
    requests: Annotated[list[Sentence], Field(min_length=1)]
    attributes: Annotated[dict[Term, Values], Field(min_length=3, max_length=10)]

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        values = [value for each in self.attributes.values() for value in each]
        everything = [*values, self.stated.wanted, self.stated.other]
        if self.prices[1] - self.prices[0] < 12:
            raise ValueError("prices must span at least 12, so that each option has its own")
        if len({"name", "price", "rating", self.stated.topic, *self.attributes}) < 4 + len(self.attributes):
            raise ValueError("topics must differ from each other, and from name, price and rating")
        if twice := [value for value in everything if everything.count(value) > 1]:
            raise ValueError(f"two topics have the value {twice[0]!r}; each needs words of its own")
        for request in self.requests:
            if mentioned(request, everything) != [self.stated.wanted]:
                raise ValueError(f"{request!r} must say {self.stated.wanted!r}, and no other value")
        for topic, reasons in self.attributes.items():
            if mentioned(topic, [*self.attributes, *everything]) != [topic]:
                raise ValueError(f"the topic {topic!r} holds another topic or a value")
            for value, reason in reasons.items():
                if others := [term for term in mentioned(f"{value}. {reason}", everything) if term != value]:
                    raise ValueError(f"{value!r} or its reason holds another value, {others[0]!r}")
        return self


def mentioned(text: str, terms: Iterable[str]) -> list[str]:
    """As whole words, in any case."""
    lower = text.lower()
    present = (term for term in terms if term.lower() in lower)
    return [term for term in present if re.search(rf"(?<![\w-]){re.escape(term.lower())}(?![\w-])", lower)]


def load(folders: Iterable[Path]) -> list[Domain]:
    domains: list[Domain] = []
    for folder in folders:
        if not (files := sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() == ".toml")):
            raise DataError(f"{folder}: not a folder with .toml files in it")
        domains += [tomlfile.read(file, Domain) for file in files]
    names = [domain.name for domain in domains]
    if twice := [name for name in names if names.count(name) > 1]:
        raise DataError(f"two domains are named {twice[0]!r}")
    return domains

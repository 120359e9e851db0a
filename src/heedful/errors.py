"""Every error that heedful raises on purpose. A message is one line that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from pydantic import ValidationError


class HeedfulError(Exception):
    """Base of heedful's errors."""


class AudioError(HeedfulError, ValueError):
    """The audio cannot be heard as given. A retry will not help."""


class NotAudioError(AudioError):
    """The file does not seem to hold audio at all."""


class PolicyError(HeedfulError, ValueError):
    """The policy cannot be found or read."""


class DataError(HeedfulError, ValueError):
    """A saved call, verdict log or manifest cannot be read."""


class ModelError(HeedfulError):
    """A model cannot be fetched or loaded. A retry may help once the network is back."""


class ProviderError(HeedfulError):
    """An LLM, a voice or a tool failed, timed out or sent nonsense. A retry may help."""


class StoreError(HeedfulError):
    """The server's stored state cannot be read or written. A retry may help."""


class Mistake(ValueError):
    """For a validator that sees a whole record, to say where in it the mistake is."""

    def __init__(self, message: str, *place: str) -> None:
        super().__init__(message)
        self.place = place


class Problem(NamedTuple):
    place: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.place))}: {self.message}" if self.place else self.message


UNKNOWN_KEY = "unknown key"


def problems(error: ValidationError) -> list[Problem]:
    """The first few."""
    found = []
    for problem in error.errors()[:3]:
        place = tuple(part for part in problem["loc"] if part != "[key]")
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = UNKNOWN_KEY
        elif problem["type"] == "literal_error":
            message = f"unknown value {problem['input']!r}. {message}"
        elif isinstance(cause := problem.get("ctx", {}).get("error"), Mistake):
            place += cause.place
        found.append(Problem(place, message))
    return found


def explain(error: ValidationError) -> str:
    """Put pydantic's report on one line."""
    return one_line("; ".join(map(str, problems(error))))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing."""
    return "".join(f"; did you mean {near!r}?" for near in get_close_matches(word.lower(), list(known), 1))


def one_line(text: object) -> str:
    """Drop line breaks and control characters, so that text cannot restyle a terminal or a prompt."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())

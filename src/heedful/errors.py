"""Every error that heedful raises on purpose. A message is one line that names the cause."""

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


def explain(error: ValidationError) -> str:
    """Put pydantic's report on one line."""
    problems = []
    for problem in error.errors()[:3]:
        place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key"
        elif problem["type"] == "literal_error":
            message = f"unknown value {problem['input']!r}. {message}"
        problems.append(f"{place}: {message}" if place else message)
    return one_line("; ".join(problems))


def one_line(text: object) -> str:
    """Drop line breaks and control characters, so that text cannot restyle a terminal or a prompt."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())

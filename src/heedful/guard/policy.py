"""A policy: which cues hold which tools, and what to say."""

import hashlib
import os
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import tomli_w
from pydantic import BeforeValidator, Field, field_validator

from heedful import tomlfile
from heedful.errors import PolicyError
from heedful.records import Cue, Decision, Record

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
DEFAULT_THRESHOLD = 0.5

_ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
CueName = Annotated[Cue, _ANY_CASE]
Sentence = Annotated[str, Field(pattern=r"\S", max_length=1000)]


class Rule(Record):
    """What holds one tool."""

    cues: Annotated[list[CueName], _ONE_OR_MANY, Field(min_length=1)]
    action: Sentence | None = None  # completes "before I ..."; by default the tool's name
    question: Sentence = "One quick check before I {action}. Shall I go ahead?"
    binds: Annotated[list[str], _ONE_OR_MANY] | None = None  # the arguments a yes covers; by default all
    on_cue: Annotated[Literal["check", "escalate"], _ANY_CASE] = "check"
    on_unheard: Annotated[Decision, _ANY_CASE] = "check"

    @property
    def reads_words(self) -> bool:
        return "reluctance" in self.cues or "sarcasm" in self.cues

    @field_validator("question")
    @classmethod
    def _names_the_action(cls, question: str) -> str:
        if re.findall(r"\{.*?\}", question) != ["{action}"]:
            raise ValueError("the question must hold {action} once, and no other placeholder")
        return question


class Policy(Record):
    version: Literal[1] = 1
    name: Sentence = "custom"
    tools: dict[str, Rule] = {}
    thresholds: dict[CueName, Annotated[float, Field(strict=True, gt=0, le=1)]] = {}
    remember_seconds: Annotated[float, Field(strict=True, gt=0)] = (
        60  # of calm speech, to outweigh the surest cue
    )
    hearing_seconds: Annotated[float, Field(strict=True, gt=0, le=600)] = (
        5  # how long a check waits for the hearing
    )
    answer_seconds: Annotated[float, Field(strict=True, gt=0, le=86_400)] = (
        120  # how long a question, or a yes, stands
    )
    refusals: Annotated[list[Sentence], _ONE_OR_MANY] = []  # added to the built-in English ones
    handover: Sentence = "I'd like a colleague to help with this step. Please stay on the line."
    nobody_free: Sentence = (
        "This step needs a colleague, and nobody is free right now, so I have not made any change. "
        "I can help with anything else, and you can call us back at any time."
    )

    @classmethod
    def load(cls, source: "Policy | str | os.PathLike[str] | None") -> "Policy":
        """A preset by name, or a TOML file. None guards nothing."""
        if source is None:
            return Policy(name="none")
        if isinstance(source, Policy):
            return source
        if isinstance(source, str) and source.strip().lower() in PRESETS:
            return _preset(source.strip().lower())
        if not os.path.isfile(source):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            raise PolicyError(
                f"unknown policy {str(source)!r}: not a file, and not one of {', '.join(PRESETS)}"
            )
        policy = tomlfile.read(Path(source), cls, PolicyError)
        if not policy.tools:
            warnings.warn(f"{source} names no tools, so it allows everything: add [tools.NAME]", stacklevel=3)
        return policy

    @property
    def cues(self) -> list[Cue]:
        """Those that hold any tool."""
        return list(dict.fromkeys(cue for rule in self.tools.values() for cue in rule.cues))

    def guards(self, called: str) -> str | None:
        """The policy's name for a tool. Models garble names, and clients run `functions.send` as `send`."""
        if called in self.tools:
            return called
        bare = _bare(called)
        return next((tool for tool in self.tools if bare and _bare(tool) == bare), None)

    def threshold(self, cue: Cue) -> float:
        return self.thresholds.get(cue, DEFAULT_THRESHOLD)

    def flags(self, cues: dict[Cue, float]) -> list[Cue]:
        """The cues that are over their thresholds, strongest first."""
        over = [cue for cue, value in cues.items() if value > self.threshold(cue)]
        return sorted(over, key=lambda cue: self.threshold(cue) - cues[cue])

    def strength(self, cue: Cue, value: float) -> float:
        """A cue on a scale where this policy's threshold is 0.5."""
        threshold = self.threshold(cue)
        if value <= threshold:
            return 0.5 * value / threshold
        return 0.5 + 0.5 * (value - threshold) / (1 - threshold)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    @property
    def id(self) -> str:
        """The name and a digest of the content, for logs."""
        return f"{self.name}@{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]}"


def _bare(tool: str) -> str:
    """Without a namespace, trailing junk, letter case or separators."""
    name = re.split(r"[<(\[{]", tool.strip())[0].rstrip(".:/")
    return re.sub(r"[\W_]", "", re.split(r"[.:/]|__", name)[-1]).casefold()


@cache
def _preset(name: str) -> Policy:
    return tomlfile.read(PRESETS[name], Policy)

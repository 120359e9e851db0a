"""A policy: what holds which tools, and what to say."""

import hashlib
import os
import re
import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import tomli_w
from pydantic import Field, model_validator

from heedful import tomlfile
from heedful.errors import Mistake, PolicyError, did_you_mean
from heedful.guard import conditions, template
from heedful.guard.fields import (
    ANY_CASE,
    NAMES,
    ONE_OR_MANY,
    Condition,
    Currency,
    Key,
    Learnt,
    Line,
    Name,
    Sentence,
    Threshold,
    Versioned,
    texts,
)
from heedful.records import CUES, Answer, Cue, Decision, Record

__all__ = ["DEFAULT_QUESTION", "PRESETS", "STARTER", "Line", "LineName", "Policy", "Rule"]

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
STARTER = Path(__file__).parent / "starter.toml"
DEFAULT_QUESTION = "One quick check before I {action}. Shall I go ahead?"
DEFAULT_THRESHOLD = 0.5
QUIET_THRESHOLDS = {"distress": 0.85}  # from version 2 on. A low, flat voice alone should hold no payment
MAX_EXAMPLES = 200

LineName = Literal["plainer", "yes_or_no", "no", "change", "keypad", "warning", "put_off"]
Named = TypeVar("Named", bound=str)

_SLOTS: dict[LineName, list[str]] = {"plainer": ["action"], "put_off": ["wait"]}


class Rule(Versioned):
    """What holds one tool."""

    cues: Annotated[list[Name], NAMES] = []  # and signals
    action: Line | None = None  # completes "before I ..."; by default the tool's name
    question: Line = DEFAULT_QUESTION
    binds: Annotated[list[str], NAMES] | None = None  # the arguments a yes covers; by default all
    on_cue: Annotated[Literal["check", "escalate"], ANY_CASE] = "check"
    on_unheard: Annotated[Decision, ANY_CASE] = "check"
    when: Condition | None = None  # cues hold it only then
    always: Condition | None = None  # even a calm caller is asked then
    thresholds: dict[Name, Threshold] = {}
    cool_off_hours: Annotated[float, Field(strict=True, ge=0.1, le=24 * 90)] | None = None
    cool_off_when: Condition | None = None
    report_arguments: Annotated[bool, Field(strict=True)] = False  # to whoever is told of an escalation

    NEW_IN_2 = ("when", "always", "thresholds", "cool_off_hours", "cool_off_when", "report_arguments")

    @property
    def reads_words(self) -> bool:
        """Whether it is held by a cue that sets the words against the voice."""
        return "reluctance" in self.cues or "sarcasm" in self.cues

    @property
    def conditions(self) -> list[str]:
        return list(filter(None, (self.when, self.always, self.cool_off_when)))

    @property
    def placeholders(self) -> list[template.Placeholder]:
        """For the values that its question says, in any language."""
        every = (each for text in texts(self.question) for each in template.placeholders(text))
        return list(dict.fromkeys(each for each in every if each != template.ACTION))

    def covers(self, argument: str) -> bool:
        """A yes covers whatever the question says, and the currency of an amount that it formats."""
        if self.binds is None or argument in self.binds:
            return True
        spoken = {each.path[0] for each in self.placeholders}
        return argument in spoken or (argument == "currency" and bool(spoken))

    def refuse_slips(self, *place: str) -> None:
        """Those that version 1 let pass."""
        if any(map(template.has_stray_brace, texts(self.question))):
            raise Mistake("a brace has no partner: write each placeholder as {name}", *place, "question")
        if any(re.search("[{}]", text) for text in texts(self.action or "")):
            raise Mistake("an action cannot contain placeholders: put them in the question", *place, "action")
        for name in (name for name in self.binds or () if "." in name):
            raise Mistake(
                f"an argument binds whole, not by its fields: write {name.partition('.')[0]!r}",
                *place,
                "binds",
            )

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        if not self.cues and self.always in (None, "false"):
            raise Mistake('nothing holds this tool: add cues = ["fear"], or always', "cues")
        if self.when and not self.cues:
            raise Mistake(
                "this condition applies only to cues, and the tool has none: add cues, or use always", "when"
            )
        if self.cool_off_when and not self.cool_off_hours:
            raise Mistake("this has no effect unless you also set cool_off_hours", "cool_off_when")
        for cue in self.thresholds.keys() - self.cues:
            raise Mistake(
                f"{cue!r} is not among this tool's cues{did_you_mean(cue, self.cues)}", "thresholds", cue
            )
        for tag, text in self.question.items() if isinstance(self.question, dict) else [("", self.question)]:
            try:
                template.placeholders(text)
            except ValueError as error:
                raise Mistake(str(error), "question", *filter(None, [tag])) from None
        return self


class Keypad(Record):
    """While a question is open, 1 is yes and 2 is no."""

    offer: bool = False  # each question ends by saying so
    person: Key | None = None
    duress: Key | None = None  # never spoken of

    def read(self, keys: str) -> Answer:
        """Several keys, such as a PIN, are no answer, but any key other than 1 may be repeated."""
        meanings: dict[str | None, Answer] = {
            "1": "yes",
            "2": "no",
            self.person: "person",
            self.duress: "duress",
        }
        keys = keys.rstrip("#")
        return meanings.get(keys[:1] if set(keys) <= {keys[:1]} - {"1"} else keys, "unclear")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.duress and self.duress == self.person:
            raise Mistake("this key is already used for keypad.person: choose another", "duress")
        return self


class Policy(Versioned):
    version: Literal[1, 2] = 1
    name: Sentence = "custom"
    tools: dict[str, Rule] = {}
    thresholds: dict[Name, Threshold] = {}
    remember_seconds: Annotated[float, Field(strict=True, gt=0)] = 60  # of calm, to outweigh the surest cue
    hearing_seconds: Annotated[float, Field(strict=True, gt=0, le=600)] = 5  # that a check waits for it
    answer_seconds: Annotated[float, Field(strict=True, gt=0, le=86_400)] = 120  # that a question stands
    refusals: Annotated[list[Sentence], ONE_OR_MANY] = []  # added to the language's own
    handover: Line = "I'd like a colleague to help with this step. Please stay on the line."
    nobody_free: Line = (
        "This step needs a colleague, and nobody is free right now, so I have not made any change. "
        "I can help with anything else, and you can call us back at any time."
    )
    signals: Annotated[list[Name], NAMES] = []  # the host's own evidence, which acts as cues do
    facts: Annotated[list[str], NAMES] = []  # names in conditions that only the host may set
    currency: Currency | None = None
    keypad: Keypad = Keypad()
    lines: dict[Annotated[LineName, ANY_CASE], Line] = {}
    pressure_examples: Annotated[list[Sentence], ONE_OR_MANY, Field(max_length=MAX_EXAMPLES)] = []
    # Of the voice model. A file names the file beside it.
    correction: Annotated[Learnt | None, Field(exclude_if=lambda value: value is None)] = None

    NEW_IN_2 = ("signals", "facts", "currency", "keypad", "lines", "pressure_examples")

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
    def holds(self) -> list[tuple[str, Cue]]:
        """Each tool with each cue that holds it. Signals are left out."""
        named = ((tool, cue) for tool, rule in self.tools.items() for cue in rule.cues)
        return [(tool, CUES[CUES.index(cue)]) for tool, cue in named if cue in CUES]

    @property
    def cues(self) -> list[Cue]:
        """Those that hold any tool."""
        return list(dict.fromkeys(cue for _, cue in self.holds))

    @property
    def languages(self) -> list[str]:
        """Those that its questions are written in; English if none is given by language."""
        tags = (
            tag for rule in self.tools.values() if isinstance(rule.question, dict) for tag in rule.question
        )
        return list(dict.fromkeys(tags)) or ["en"]

    def guards(self, called: str) -> str | None:
        """The policy's name for a tool. Models garble names, and clients run `functions.send` as `send`."""
        if called in self.tools:
            return called
        bare = _bare(called)
        return next((tool for tool in self.tools if bare and _bare(tool) == bare), None)

    def threshold(self, cue: str, tool: str | None = None) -> float:
        default = QUIET_THRESHOLDS.get(cue, DEFAULT_THRESHOLD) if self.version > 1 else DEFAULT_THRESHOLD
        return (self.thresholds | (self.tools[tool].thresholds if tool else {})).get(cue, default)

    def flags(self, cues: Mapping[Named, float], tool: str | None = None) -> list[Named]:
        """The cues that are over their thresholds, strongest first. With a tool, only those that hold it."""
        named = (cue for cue in cues if tool is None or cue in self.tools[tool].cues)
        over = [cue for cue in named if cues[cue] > self.threshold(cue, tool)]
        return sorted(over, key=lambda cue: self.threshold(cue, tool) - cues[cue])

    def strength(self, cue: str, value: float, tool: str | None = None) -> float:
        """A cue on a scale where this policy's threshold is 0.5."""
        threshold = self.threshold(cue, tool)
        if value <= threshold:
            return 0.5 * value / threshold
        return 0.5 + 0.5 * (value - threshold) / (1 - threshold)

    def work_out(self, tool: str, arguments: Mapping[str, Any], facts: Mapping[str, Any]) -> dict[str, bool]:
        """Those of a tool's conditions that can be. An LLM's argument never stands in for the host's fact."""
        values = {name: value for name, value in arguments.items() if name not in self.facts} | dict(facts)
        results = {each: conditions.work_out(each, values) for each in self.tools[tool].conditions}
        return {condition: result for condition, result in results.items() if result is not None}

    @classmethod
    def file_schema(cls) -> dict[str, Any]:
        """A JSON Schema of the file, for editors."""
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **cls.model_json_schema()}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def save(self, path: Path) -> None:
        """As TOML, with any correction beside it."""
        table = self.model_dump(exclude_none=True)
        if self.correction:
            beside = path.with_suffix(".correction.json")
            beside.write_text(self.correction.model_dump_json(indent=2), encoding="utf-8")
            table["correction"] = beside.name
        path.write_text(tomli_w.dumps(table), encoding="utf-8")

    @property
    def id(self) -> str:
        """The name and a digest of the content, for logs."""
        return f"{self.name}@{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]}"

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for signal in set(self.signals) & set(CUES):
            raise Mistake(f"{signal!r} is the name of a cue: choose another", "signals")
        known = (*CUES, *self.signals)
        named: list[tuple[str, tuple[str, ...]]] = [(cue, ("thresholds", cue)) for cue in self.thresholds]
        named += [(cue, ("tools", tool, "cues")) for tool, rule in self.tools.items() for cue in rule.cues]
        for cue, place in named:
            if cue not in known:
                fix = did_you_mean(cue, known) or f"; use {', '.join(CUES)}, or list it in signals"
                raise Mistake(f"unknown value {cue!r}{fix}", *place)
        for name, line in self.lines.items():
            slots = _SLOTS.get(name, [])
            if any(re.findall(r"\{(.*?)\}", text) != slots for text in texts(line)):
                needs = f"{{{slots[0]}}} once, and no other" if slots else "no"
                raise Mistake(f"it must hold {needs} placeholder", "lines", name)
        return self

    @model_validator(mode="after")
    def _keeps_to_its_version(self) -> Self:
        """Version 2 has other defaults, so a policy must say that it means it."""
        if self.version > 1:
            for tool, rule in self.tools.items():
                rule.refuse_slips("tools", tool)
            return self
        for tool, rule in self.tools.items():
            if isinstance(rule.question, str) and re.findall(r"\{.*?\}", rule.question) != ["{action}"]:
                raise Mistake(
                    "in version 1, the question must hold {action} once, and no other placeholder; "
                    "for others, put version = 2 at the top",
                    *("tools", tool, "question"),
                )
        places: list[tuple[str, ...]] = [(name,) for name in self.new_keys()]
        places += [("tools", tool, name) for tool, rule in self.tools.items() for name in rule.new_keys()]
        if places:
            raise Mistake("this needs version = 2 at the top of the policy", *places[0])
        return self


def _bare(tool: str) -> str:
    """Without a namespace, trailing junk, letter case or separators."""
    name = re.split(r"[<(\[{]", tool.strip())[0].rstrip(".:/")
    return re.sub(r"[\W_]", "", re.split(r"[.:/]|__", name)[-1]).casefold()


@cache
def _preset(name: str) -> Policy:
    return tomlfile.read(PRESETS[name], Policy)

"""Trying a policy with no audio: one tool call, after the cues that a case names."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

from heedful.csvfile import read_table
from heedful.errors import DataError, did_you_mean
from heedful.guard import language
from heedful.guard.events import Checked, Heard, Signalled
from heedful.guard.fields import LANGUAGE_CODE
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.records import CUES, Arguments, Decision, Verdict

_OWN_COLUMNS = ("tool", "expect", "cues", "language", "says", "note", "")
_SAMPLES: dict[str | None, str] = {
    "money": "8400.5",
    "cents": "840050",
    "date": "2027-03-01",
    "last4": "000123456789",
}
_CUE = re.compile(r"([\w-]+)(?:\s*[=: ]\s*(\d*[.,]?\d+))?")


class Case(NamedTuple):
    line: int
    tool: str
    expected: str
    verdict: Verdict
    says: str  # words that the line must hold

    @property
    def passed(self) -> bool:
        return self.verdict.decision == self.expected and self.says.casefold() in self.verdict.say.casefold()


def decide(policy: Policy, tool: str, values: Arguments, cues: dict[str, float], code: str) -> Verdict:
    """`values` holds the arguments, and the facts that the policy lists."""
    facts = {name: value for name, value in values.items() if name in policy.facts}
    arguments = {name: value for name, value in values.items() if name not in facts}
    guard = Guard(policy, language=language.load(code))
    guard.apply(Heard(began=0, heard=True, cues={cue: cues.get(cue, 0) for cue in CUES}))
    for name in cues.keys() & policy.signals:
        guard.apply(Signalled(name=name, strength=cues[name]))
    results = policy.work_out(tool, arguments, facts)
    return guard.check(Checked(time=0, tool=tool, arguments=arguments, conditions=results))


def sample(policy: Policy, tool: str) -> Arguments:
    """Made-up values for what a tool's question says."""
    placeholders = policy.tools[tool].placeholders
    amounts = {each: "8400" for each in placeholders if "amount" in each.path[-1].lower()}
    paths = {each.path for each in placeholders}
    leaves = [each for each in placeholders if not any(path[:-1] == each.path for path in paths)]
    return typed([(".".join(e.path), _SAMPLES.get(e.format) or amounts.get(e, "Acme")) for e in leaves])


def run(policy: Policy, path: Path) -> Iterator[Case]:
    """A CSV with the columns tool and expect. Any that is not one of ours is an argument or a fact."""
    for line, row in read_table(path, ("tool", "expect")):
        try:
            if (expected := row["expect"].lower()) not in get_args(Decision):
                raise DataError(f"expect must be allow, check or escalate, not {row['expect']!r}")
            tool = known_tool(policy, row["tool"])
            for name in row.keys() & {"cue", "signal", "signals", *CUES, *policy.signals}:
                raise DataError(
                    f"{name} would be taken for an argument: put cues and signals in the column cues"
                )
            if not re.fullmatch(LANGUAGE_CODE, code := row.get("language") or "en"):
                raise DataError(f"the language must be a code such as es, not {code!r}")
            cells = [(name, cell) for name, cell in row.items() if name not in _OWN_COLUMNS and cell]
            values, cues = typed(cells, _names(policy, tool)), _cues(row.get("cues", ""), policy)
        except DataError as error:
            raise DataError(f"{path}, line {line}: {error}") from error
        verdict = decide(policy, tool, values, cues, code)
        yield Case(line, tool, expected, verdict, unicodedata.normalize("NFC", row.get("says", "")))


def known_tool(policy: Policy, called: str) -> str:
    """A misspelt tool is allowed, so its case would pass for the wrong reason."""
    if (tool := policy.guards(called)) is None:
        raise DataError(f"the policy does not guard {called!r}{did_you_mean(called, policy.tools)}")
    return tool


def typed(cells: Sequence[tuple[str, str]], spellings: Sequence[str] = ()) -> Arguments:
    """Each is JSON if it can be, and text if not. A name such as payee.name nests."""
    values: Arguments = {}
    proper = {name.lower(): name for name in spellings}  # a table's column names lose their case
    for name, cell in cells:
        *parents, last = (proper.get(key, key) for key in name.split("."))
        table = values
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise DataError(f"{parent} is given both as one value and as {name}: give only one of them")
        table[last] = _value(cell)
    return values


def _value(cell: str) -> Any:
    if re.fullmatch(r"-?\d+,\d{1,2}|-?[1-9]\d{0,2}(\.\d{3})+", cell):
        raise DataError(f"{cell} is ambiguous: write a number with no thousands mark and a decimal point")
    with suppress(ValueError, RecursionError):
        return json.loads(cell.lower() if cell.lower() in ("true", "false") else cell)
    return cell


def _names(policy: Policy, tool: str) -> list[str]:
    rule = policy.tools[tool]
    written = " ".join([*rule.conditions, *(rule.binds or ()), *policy.facts])
    return [*re.findall(r"\w+", written), *(key for each in rule.placeholders for key in each.path)]


def _cues(cell: str, policy: Policy) -> dict[str, float]:
    """As in "fear", or "fear=0.4 risk"."""
    known, cues = (*CUES, *policy.signals), {}
    for name, strength in _CUE.findall(cell.lower()):
        if name not in (*known, "none", "calm"):
            raise DataError(f"unknown cue {name!r}{did_you_mean(name, known)}")
        if (value := float(strength.replace(",", ".") or 1)) > 1:
            raise DataError(f"the strength of {name} must be from 0 to 1")
        cues[name] = value
    return cues

"""A scan's stored cues, told again to the real guard under any policy. Nothing is heard."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pyarrow.compute as pc

from heedful.guard.events import Checked, Heard
from heedful.guard.phrasing import description
from heedful.guard.policy import Policy
from heedful.guard.rules import Guard
from heedful.records import CUES, Reading, Verdict
from heedful.scan.store import Store
from heedful.scan.worker import ANY_ACTION, ANY_CUE, Row, Scan

_COLUMNS = ("file", "start", "end", "state", "flags", "text", "description", "prosody", "background", *CUES)
_WORDLESS = description(Reading(start=0, end=0, emotions={"sad": 1}), [])  # how a row tells a sob from speech
_NEW_IN_2 = ("second_voice", "pressure")


class Moment(NamedTuple):
    """A turn, and where its rows are kept."""

    part: str
    file: str
    start: float
    end: float


class Replay:
    """One call."""

    def __init__(self, policy: Policy) -> None:
        self._guard, self._policy = Guard(policy), policy

    def hear(self, turn: Row) -> Row:
        """The row that a scan with this policy would have stored."""
        guard, policy, cues = self._guard, self._policy, {cue: turn[cue] for cue in CUES}
        guard.apply(
            Heard(
                began=turn["start"],
                heard=turn["state"] != "unknown",
                cues=cues,
                speech_seconds=0 if turn["description"] == _WORDLESS else turn["prosody"]["speech_seconds"],
                background=bool(turn["background"]),
            )
        )
        flags = policy.flags(cues)
        described = turn["description"] if set(flags) == set(turn["flags"]) else ""  # it names the old flags
        return turn | {
            "flags": flags,
            "description": described,
            "remembered": guard.state.memory.holding(ANY_ACTION, ANY_CUE),
            "held_tools": [tool for tool in policy.tools if guard.holding(tool)],
        }

    def preview(self, tool: str) -> Verdict:
        """For a call of the tool now, with arguments that are not known."""
        named = self._policy.guards(tool)
        conditions = self._policy.work_out(named, {}, {}) if named else {}
        return self._guard.preview(Checked(time=0, tool=tool, conditions=conditions))


def stored_turns(
    store: Store, part: str, files: Collection[str], where: pc.Expression | None = None
) -> dict[str, list[Row]]:
    turns = defaultdict(list)
    if files:
        table = store.read("turns", part, _COLUMNS, files)
        for turn in (table if where is None else table.filter(where)).to_pylist():
            turns[turn["file"]].append(turn)
    return turns


def limits(scan: Scan, policy: Policy) -> Iterator[str]:
    """What a policy asks that this scan's cues cannot answer."""
    cues, rules = policy.cues, policy.tools.values()
    if scan.version == 1 and (unheard := [cue for cue in _NEW_IN_2 if cue in cues]):
        yield f"This scan is older than {' and '.join(unheard)}, so no call is held for that: scan again."
    elif not scan.recogniser and "pressure" in cues:
        yield "Pressure is found in transcripts, and this scan has none, so no call is held for it."
    elif "pressure" in cues and policy.pressure_examples != scan.policy.pressure_examples:
        yield "Pressure was scored with the scan's pressure_examples. To try this policy's, scan again."
    if not scan.recogniser and any(rule.reads_words for rule in rules):
        yield "This scan has no transcripts, so reluctance and sarcasm are judged from the voice alone."
    if signals := [name for name in policy.signals if any(name in rule.cues for rule in rules)]:
        yield f"A recording has no signals from your app, so no call is held for {' or '.join(signals)}."
    if any(condition != "true" for rule in rules for condition in (rule.when, rule.always) if condition):
        yield "A recording has no tool arguments or facts, so the policy's conditions count as met."
    if always := [tool for tool, rule in policy.tools.items() if rule.always not in (None, "false")]:
        yield (
            "The share of held calls counts only holds that a cue causes. "
            f"For these tools, the policy also asks calm callers: {', '.join(always)}."
        )

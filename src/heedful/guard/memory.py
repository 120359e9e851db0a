"""What has been heard in a call, or signalled by its host, that still gives cause."""

from collections.abc import Iterator, Mapping
from typing import Any

from heedful.guard.events import Heard
from heedful.guard.policy import Policy
from heedful.records import Mutable

FAINTEST_MEMORY = 0.1  # of `remember_seconds`, for a cue that is barely over its threshold
# A calm turn fades a cue by its length. A word counts too, and no one turn outweighs the faintest cue.
SHORTEST_CALM_SECONDS = 2.5
FASTEST_FADE = 0.07  # of `remember_seconds`


class CueMemory(Mutable):
    """A cue is kept under its name, and again as "name/tool" for each tool with its own threshold for it."""

    cues: dict[str, float] = {}  # the share of `remember_seconds` for which each still holds
    lasting: set[str] = set()  # pressure and signals, against which a calm voice says nothing
    pressure: str = "other"  # the kind last heard
    unheard: str | None = "no audio has been heard yet"
    # As they stood before the latest turn, which its words or a second listen may yet change.
    before: tuple[dict[str, float], str | None] | None = None

    def holding(self, tool: str, policy: Policy) -> list[str]:
        rule = policy.tools[tool]
        keys = {cue: f"{cue}/{tool}" if cue in rule.thresholds else cue for cue in rule.cues}
        return [cue for cue, key in keys.items() if key in self.cues or key in self.lasting]

    def signal(self, name: str, strength: float, policy: Policy) -> None:
        self.lasting |= {key for key, _ in _raised({name: strength}, policy)}

    def take_over(self, earlier: "CueMemory") -> None:
        for key, left in earlier.cues.items():
            self.cues[key] = max(left, self.cues.get(key, 0))
        if earlier.lasting - self.lasting:
            self.lasting, self.pressure = self.lasting | earlier.lasting, earlier.pressure
        self.before = None  # or going back on the latest turn would forget these

    def take(self, turn: Heard, policy: Policy, answering: bool) -> None:
        """Any turn can give cause. Only the caller's own calm speech removes it, and not while answering."""
        if turn.kind == "heard":
            self.before = dict(self.cues), self.unheard
        elif turn.kind == "reheard" and self.before:
            self.cues = dict(self.before[0])
        elif turn.background and self.before:  # an echo is no second voice
            kept = {key: left for key, left in self.cues.items() if not key.startswith("second_voice")}
            self.cues, self.unheard = kept | self.before[0], self.before[1]
        raised = dict(_raised(turn.cues, policy))
        for key, strength in raised.items():
            if key.startswith("pressure"):
                self.lasting, self.pressure = self.lasting | {key}, turn.pressure or "other"
            else:
                self._add(key, strength, repeat=turn.kind != "worded")
        if turn.background or turn.kind == "worded":
            return
        if not turn.heard:
            self.unheard = "the latest turn could not be heard"
        elif not answering:
            self.unheard = None
            if not policy.flags(turn.cues) and turn.speech_seconds:
                fade = max(turn.speech_seconds, SHORTEST_CALM_SECONDS) / policy.remember_seconds
                self._fade(min(fade, FASTEST_FADE), raised)

    def _add(self, key: str, strength: float, repeat: bool) -> None:
        """A sure or repeated cue lasts; a faint one is soon outweighed, so false flags do not pile up."""
        weight, earlier = FAINTEST_MEMORY + (1 - FAINTEST_MEMORY) * (2 * strength - 1), self.cues.get(key, 0)
        self.cues[key] = min(earlier + weight, 1) if repeat else max(earlier, weight)

    def _fade(self, fade: float, spared: Mapping[str, float]) -> None:
        faded = {key: left - fade * (key not in spared) for key, left in self.cues.items()}
        self.cues = {key: left for key, left in faded.items() if left > 0}


def _raised(values: Mapping[Any, float], policy: Policy) -> Iterator[tuple[str, float]]:
    for cue in policy.flags(values):
        yield cue, policy.strength(cue, values[cue])
    for tool, rule in policy.tools.items():
        for cue in rule.thresholds.keys() & policy.flags(values, tool):
            yield f"{cue}/{tool}", policy.strength(cue, values[cue], tool)

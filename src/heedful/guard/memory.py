"""What has been heard in a call that still gives cause."""

from heedful.guard.events import Heard
from heedful.guard.policy import Policy
from heedful.records import Cue, Mutable

FAINTEST_MEMORY = 0.1  # of `remember_seconds`, for a cue that is barely over its threshold
# A calm turn fades a cue by its length. A word counts too, and no one turn outweighs the faintest cue.
SHORTEST_CALM_SECONDS = 2.5
FASTEST_FADE = 0.07  # of `remember_seconds`


class CueMemory(Mutable):
    cues: dict[Cue, float] = {}  # the share of `remember_seconds` for which each cue still holds
    unheard: str | None = "no audio has been heard yet"
    # As they stood before the latest turn, whose words may yet show that it was an echo.
    before: tuple[dict[Cue, float], str | None] | None = None

    def take(self, turn: Heard, policy: Policy, answering: bool) -> None:
        """Any turn can give cause. Only the caller's own calm speech removes it, and not while answering."""
        flags = policy.flags(turn.cues)
        if turn.kind == "heard":
            self.before = dict(self.cues), self.unheard
        elif turn.background and self.before:
            self.cues, self.unheard = self.cues | self.before[0], self.before[1]
        for cue in flags:
            self._add(cue, policy.strength(cue, turn.cues[cue]), repeat=turn.kind == "heard")
        if turn.background or turn.kind == "worded":
            return
        if not turn.heard:
            self.unheard = "the latest turn could not be heard"
        elif not answering:
            self.unheard = None
            if not flags and turn.speech_seconds:
                self._fade(max(turn.speech_seconds, SHORTEST_CALM_SECONDS) / policy.remember_seconds)

    def _add(self, cue: Cue, strength: float, repeat: bool) -> None:
        """A sure or repeated cue lasts; a faint one is soon outweighed, so false flags do not pile up."""
        weight, earlier = FAINTEST_MEMORY + (1 - FAINTEST_MEMORY) * (2 * strength - 1), self.cues.get(cue, 0)
        self.cues[cue] = min(earlier + weight, 1) if repeat else max(earlier, weight)

    def _fade(self, share: float) -> None:
        fade = min(share, FASTEST_FADE)
        self.cues = {cue: left - fade for cue, left in self.cues.items() if left > fade}

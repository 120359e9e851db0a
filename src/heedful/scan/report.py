"""A scan's report under one policy: a page that stands alone, and in full the lists that it cuts short."""

import heapq
from collections import defaultdict
from pathlib import PurePosixPath

from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.report import pages
from heedful.scan import actions
from heedful.scan.replay import Replay, limits, stored_turns
from heedful.scan.sheets import GONE, Reasons, as_csv, read_reasons
from heedful.scan.sounds import MAX_MOMENTS, MAX_SECONDS, Sounds
from heedful.scan.store import Store, same_cues
from heedful.scan.summary import THRESHOLDS, Held, summarise
from heedful.scan.worker import Row, Scan

CALLS_DRAWN, TURNS_DRAWN = 25, 300
ROWS_SHOWN, KINDS_SHOWN, NAMES_SHOWN = 500, 50, 20  # of a list; of skipped files; of each kind of those


class Report:
    """It only reads: the stored rows stay those of the scan's own policy."""

    def __init__(self, store: Store, scan: Scan, policy: Policy, done: list[actions.Action] | None) -> None:
        if not same_cues(policy, scan.policy):
            raise DataError(
                f"the policy {policy.name} has another correction to the voice model than this scan, so the "
                "stored cues do not apply to it: scan again with it, into another --out"
            )
        self.store, self.scan, self.policy = store, scan, policy
        self.summary = summarise(store, policy)
        self.limits = list(limits(scan, policy))
        self.broken = read_reasons(store.folder, "errors.csv")
        self.skipped = read_reasons(store.folder, "skipped.csv")
        if self.broken is None or self.skipped is None:
            self.limits.append(
                "The scan has not finished, or has no list of what it skipped, so some files may be "
                "missing here: run it again."
            )
        broken = (file for file, _ in self.broken or ())
        self.joined = None if done is None else actions.join(done, store, policy, broken)

    def sheets(self) -> dict[str, bytes]:
        held = ((c.moment.file, c.moment.start, c.cues, round(c.concern, 4)) for c in self.summary.held)
        made = {"held.csv": as_csv(("file", "moment", "cues", "concern"), held)}
        if self.joined:
            made["overridden.csv"] = as_csv(
                ("file", "time", "tool", "cues", "would_be_held", "heard_at", "text", "why"),
                (
                    (
                        a.file,
                        a.time,
                        a.tool,
                        a.cues,
                        a.would_be_held,
                        a.moment and a.moment.start,
                        a.text,
                        a.why,
                    )
                    for a in self.joined.overridden
                ),
            )
        return made

    def page(self, prefix: str = "") -> bytes:
        """`prefix` starts the names under which the `sheets` are saved."""
        held, overridden = self.summary.held, self.joined.overridden if self.joined else []
        held_actions = [each for each in overridden if each.would_be_held]
        wanted: list[Held | actions.Overridden] = [*held[:CALLS_DRAWN], *held_actions[:ROWS_SHOWN]]
        wanted += held[CALLS_DRAWN:ROWS_SHOWN]
        sounds = Sounds(self.store, self.scan, (each.moment for each in wanted if each.moment))
        return pages.render(
            "heedful.scan",
            "report.html",
            sounds.audio,
            report=self,
            moments=sounds,
            drawn=[self._drawn(call) for call in held[:CALLS_DRAWN]],
            held_actions=held_actions,
            other_actions=overridden[len(held_actions) :],
            skipped=_by_kind(self.skipped or []),
            unopened=sum(why != GONE for _, why in self.skipped or ()),
            thresholds=THRESHOLDS.tolist(),
            prefix=prefix,
            most={"rows": ROWS_SHOWN, "kinds": KINDS_SHOWN, "names": NAMES_SHOWN}
            | {"moments": MAX_MOMENTS, "minutes": MAX_SECONDS // 60},
        ).encode(errors="replace")

    def _drawn(self, call: Held) -> Row:
        policy, (part, file, start, _) = self.policy, call.moment
        turns = [
            turn | {"concern": max(policy.strength(cue, turn[cue], tool) for tool, cue in policy.holds)}
            for turn in map(Replay(policy).hear, stored_turns(self.store, part, [file])[file])
        ]
        return {
            "call": call,
            "turns": len(turns),
            "turn": next(turn for turn in turns if turn["start"] == start and turn["held_tools"]),
            "bars": heapq.nlargest(TURNS_DRAWN, turns, lambda turn: turn["concern"]),
        }


def _by_kind(skipped: Reasons) -> list[tuple[tuple[str, str], list[str]]]:
    """By reason and suffix, the rarest first: ten thousand notes must not bury three recordings."""
    kinds = defaultdict(list)
    for file, why in skipped:
        kinds[why, "" if file.endswith("/") else PurePosixPath(file).suffix.lower()].append(file)
    return sorted(kinds.items(), key=lambda kind: (len(kind[1]), kind[0]))

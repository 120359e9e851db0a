"""Random orders of turns, checks, retries, faults and save/restore, judged by a separate, simpler account."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from heedful import Policy
from heedful.guard.events import Asked, Checked, Happened, Heard
from heedful.guard.rules import Guard, GuardState

POLICY = Policy(tools={"pay": {"cues": ["fear"]}, "close": {"cues": ["fear", "distress"]}})
ACTIONS = st.tuples(st.sampled_from(["pay", "close"]), st.integers(1, 2))


class GuardMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.guard, self.position, self.time = Guard(POLICY), 0.0, 0.0
        self.asked = None  # the action last put to the caller, and where in the audio
        self.agreed = set()
        self.held = set()  # tools held since they last ran
        self.latest = None  # the latest turn's cue, or "unheard"
        self.never_heard, self.escalated = True, False

    @rule(
        cue=st.sampled_from([None, None, None, "fear", "distress", "sarcasm", "unheard"]),
        strength=st.floats(0.51, 1),
        reply=st.sampled_from(["other", "other", "other", "refusal", "unclear", None]),
        overlap=st.sampled_from([0, 0, 0, 5]),
    )
    def turn(self, cue, strength, reply, overlap):
        began, heard = self.position - overlap, cue != "unheard"
        self.position += 3
        cues = {cue: strength} if cue and heard else {}
        self.guard.apply(Heard(began=began, heard=heard, cues=cues, speech_seconds=3 * heard, reply=reply))
        self.latest, self.never_heard = cue, False
        self.agreed = {a for a in self.agreed if heard and reply != "refusal" and not self.holds(a[0])}
        if self.asked and began >= self.asked[1] and heard and reply == "other":
            if not self.holds(self.asked[0][0]):
                self.agreed.add(self.asked[0])
            self.asked = None

    def holds(self, tool):
        return self.latest in POLICY.tools[tool].cues

    @rule(action=ACTIONS, caught_up=st.sampled_from([True, True, True, False]))
    def check(self, action, caught_up):
        tool, amount = action
        event = Checked(time=self.time, tool=tool, arguments={"amount": amount}, caught_up=caught_up)
        before = self.guard.state.model_dump()
        preview = self.guard.preview(event)
        assert self.guard.state.model_dump() == before
        verdict = self.guard.check(event)
        assert verdict == preview
        assert bool(verdict.say) != verdict.allowed

        if self.escalated:
            assert verdict.decision == "escalate"
        if verdict.allowed:
            assert caught_up and not self.never_heard and self.latest != "unheard" and not self.holds(tool)
            assert tool not in self.held or action in self.agreed, "a held tool ran without an answer"
            self.held.discard(tool)
            self.agreed.discard(action)
        else:
            self.held.add(tool)
        self.escalated = verdict.decision == "escalate"
        if verdict.decision == "check" and self.guard.state.question.asked_at is None:
            self.guard.apply(Asked(position=self.position))
            self.asked = action, self.position

    @rule()
    def lose_audio(self):
        self.guard.apply(Happened(kind="lost"))
        self.agreed = set()

    @rule(seconds=st.sampled_from([1, 30, 200]))
    def wait(self, seconds):
        self.time += seconds

    @rule()
    def release(self):
        self.guard.apply(Happened(kind="released"))
        self.held, self.agreed, self.asked, self.escalated = set(), set(), None, False
        self.latest = self.latest if self.latest == "unheard" else None

    @rule()
    def save_and_restore(self):
        restored = GuardState.model_validate_json(self.guard.state.model_dump_json())
        assert restored == self.guard.state
        self.guard = Guard(POLICY, restored)

    @invariant()
    def every_way_on_ends(self):
        """From here, whatever the caller keeps doing, the third check at the latest is not a question."""
        event = Checked(time=self.time, tool="pay", arguments={"amount": 1})
        for turn in (
            {},
            {"heard": False},
            {"reply": "refusal"},
            {"reply": "unclear"},
            {"cues": {"fear": 0.9}},
        ):
            guard, decisions = Guard(POLICY, self.guard.state.model_copy(deep=True)), []
            for _ in range(3):
                decisions.append(guard.check(event).decision)
                guard.apply(Asked(position=self.position))
                guard.apply(Heard(**{"began": self.position, "heard": True, "speech_seconds": 1, **turn}))
            assert decisions != ["check"] * 3
        silent = Guard(POLICY, self.guard.state.model_copy(deep=True))
        if silent.check(event).decision == "check":
            assert silent.check(event.model_copy(update={"time": self.time + 120})).decision == "escalate"


TestGuard = GuardMachine.TestCase
TestGuard.settings = settings(max_examples=150, stateful_step_count=30, deadline=None, derandomize=True)

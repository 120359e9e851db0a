"""Random orders of speech, checks, faults and save/restore, in real words, judged by a simpler account."""

from functools import cache

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from heedful import Policy
from heedful.guard import language
from heedful.guard.cues import as_event, interpret
from heedful.guard.dialogue import Dialogue
from heedful.guard.events import Asked, AudioLost, Checked, FollowedUp, Heard, Pressed, Released
from heedful.guard.rules import Guard
from heedful.guard.state import GuardState
from heedful.records import Prosody, Reading

POLICY = Policy(tools={"pay": {"cues": ["fear"]}, "close": {"cues": ["fear", "distress"]}})
ACTIONS = st.tuples(st.sampled_from(["pay", "close"]), st.sampled_from([20, 8400]))
YES, FILLER = ["Yes.", "Go ahead, please."], ["Um.", "Thank you."]
OTHER = ["No.", "Make it 840.", "What?", "Nein.", "Yes, if it is free.", "", "Shall I go ahead?", "Help me."]
CALM = dict.fromkeys(["fearful", "sad", "angry", "disgusted", "burst", "sob", "flatter", "drawl"], -5.0)
SCORE = {"fear": "fearful", "distress": "sad"}


class GuardMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.guard, self.dialogue, self.position, self.time = Guard(POLICY), Dialogue(), 0.0, 0.0
        self.lines = {}  # each question that a check has given, and the action that it names
        self.asked = None  # the action last put to the caller, if nothing has come between
        self.agreed = set()
        self.held = set()  # actions that were ever held
        self.latest = "unheard"  # the caller's latest turn's cue
        self.escalated, self.level_known = False, False

    @rule(
        words=st.sampled_from(YES * 6 + FILLER + OTHER),
        cue=st.sampled_from([None] * 6 + ["fear", "distress"]),
        how=st.sampled_from(["spoken"] * 6 + ["typed", "overlapping", "distant"]),
    )
    def turn(self, words, cue, how):
        start, distant = self.position, how == "distant" and self.level_known
        began = start - 5 * (how == "overlapping")
        reading = Reading(start=start, end=start, text=words)
        if how != "typed":
            self.position += 3
            scores = CALM | ({SCORE[cue]: 3.0} if cue else {})
            heard = {"spoken": True, "emotions": {"happy": 0}, "prosody": Prosody(speech_seconds=3)}
            reading = reading.model_copy(update={"scores": scores, "level_db": -25 * distant, **heard})
            self.level_known |= words != "Shall I go ahead?"
        turn = interpret(reading, POLICY, language.load())
        self.guard.apply(self.dialogue.caller_said(as_event(reading, turn, began), reading, turn, self.guard))

        if distant or (words == "Shall I go ahead?" and how != "typed"):
            self.latest = self.latest if distant or cue == self.latest else None
            return  # it may be ignored, and it cannot agree
        self.latest = "unheard" if how == "typed" else cue
        if how != "overlapping":
            fits = how != "typed" and words in YES + FILLER
            self.agreed = {action for action in self.agreed if fits and not self.holds(action[0])}
            if self.asked and how != "typed" and words in YES and not self.holds(self.asked[0]):
                self.agreed.add(self.asked)
            if not fits and (words or how == "typed"):
                self.asked = None

    def holds(self, tool):
        return self.latest in POLICY.tools[tool].cues

    @precondition(lambda self: self.lines)
    @rule(data=st.data(), how=st.sampled_from(["whole"] * 5 + ["cut", "misquoted", "then another"]))
    def agent_asks(self, data, how):
        line = data.draw(st.sampled_from([*self.lines, *[list(self.lines)[-1]] * 4]))
        said = {"misquoted": line.replace("(amount ", "(amount 1"), "then another": f"{line} Are you alone?"}
        self.say(said.get(how, line), how == "cut")
        self.asked = self.lines[line] if how == "whole" else None

    @rule(text=st.sampled_from(["Are you alone?", "Shall I cancel it?", "Take your time."]))
    def agent_chats(self, text):
        self.say(text, False)
        self.asked = self.asked if text == "Take your time." else None

    @precondition(lambda self: self.lines)
    @rule()
    def yes_over_another_question_and_check(self):
        line, action = list(self.lines.items())[-1]
        self.say(line, False)
        self.dialogue.agent_started, self.asked = self.position, None
        self.turn("Yes.", None, "spoken")
        self.say("Are you alone?", False)
        self.check(action, True)

    @rule(answer=st.sampled_from(["yes", "yes", "no", "unclear"]), early=st.booleans())
    def key(self, answer, early):
        """An `early` one was pressed before anything was said."""
        self.guard.apply(Pressed(answer=answer, position=-1 if early else self.position))
        if self.asked and answer == "yes" and not early:
            self.agreed.add(self.asked)
        elif answer != "yes":
            self.asked = None

    def say(self, text, interrupted):
        if event := self.dialogue.agent_said(text, interrupted, self.position, self.guard):
            self.guard.apply(event)

    @rule(action=ACTIONS, caught_up=st.sampled_from([True] * 5 + [False]))
    def check(self, action, caught_up):
        tool, amount = action
        when = {"time": self.time, "position": self.position}
        event = Checked(**when, tool=tool, arguments={"amount": amount}, caught_up=caught_up)
        before = self.guard.state.model_dump()
        preview = self.guard.preview(event)
        assert self.guard.state.model_dump() == before
        verdict = self.guard.check(event)
        assert verdict == preview
        assert bool(verdict.say) != verdict.allowed

        assert verdict.decision == "escalate" or not self.escalated
        self.escalated = verdict.decision == "escalate"
        if not verdict.allowed:
            self.held.add(action)
            self.note(verdict.say)
            return
        assert caught_up
        if action in self.held or self.latest == "unheard" or self.holds(tool):
            assert action in self.agreed, "a held action ran without a spoken question and a yes"
        self.agreed.discard(action)
        self.asked = None if self.asked == action else self.asked

    @precondition(lambda self: self.lines)
    @rule(words=st.sampled_from(YES * 3 + OTHER))
    def ask_answer_and_check(self, words):
        """The usual order, which chance alone would seldom reach."""
        line, action = list(self.lines.items())[-1]
        self.say(line, False)
        self.asked = action
        self.turn(words, None, "spoken")
        self.check(action, True)

    @rule()
    def follow_up(self):
        self.guard.apply(FollowedUp(time=self.time, position=self.position))
        if question := self.guard.state.open_question:
            self.note(question.say)

    def note(self, line):
        if "(amount" in line:
            self.lines.pop(line, None)
            self.lines[line] = ("pay" if " pay " in line else "close", 20 if "20" in line else 8400)

    @rule()
    def lose_audio(self):
        self.guard.apply(AudioLost())
        self.agreed, self.asked = set(), None

    @rule(seconds=st.sampled_from([1, 30, 200]))
    def wait(self, seconds):
        self.time += seconds

    @precondition(lambda self: self.guard.state.escalated)
    @rule()
    def release(self):
        self.guard.apply(Released())
        self.held, self.agreed, self.asked, self.escalated = set(), set(), None, False
        self.latest = self.latest if self.latest == "unheard" else None

    @rule()
    def save_and_restore(self):
        state = GuardState.model_validate_json(self.guard.state.model_dump_json())
        dialogue = Dialogue.model_validate_json(self.dialogue.model_dump_json())
        assert (state, dialogue) == (self.guard.state, self.dialogue)
        self.guard.state, self.dialogue = state, dialogue

    @invariant()
    def each_question_is_live_or_has_ended_once(self):
        live = [question.id for question in self.guard.state.questions if not question.refused]
        ended = [outcome.question for outcome in self.guard.outcomes]
        assert sorted(live + ended) == list(range(1, self.guard.state.questions_made + 1))
        assert not any(question.open for question in self.guard.state.questions[:-1])

    @invariant()
    def every_way_on_ends(self):
        """From here, whatever the caller keeps doing, they are not held for ever."""
        assert_every_way_on_ends(self.guard.state.model_dump_json(), self.time, self.position)


@cache  # many steps lead to a state that has been seen
def assert_every_way_on_ends(state, time, position):
    event = Checked(time=time, position=position, tool="pay", arguments={"amount": 20})
    for turn in ({"answer": "yes"}, {"heard": False}, {"answer": "no"}, {"answer": "unclear"}):
        guard = Guard(POLICY, GuardState.model_validate_json(state))
        for _ in range(6):
            if guard.check(event).decision != "check":
                break
            guard.apply(Asked(position=position))
            guard.apply(Heard(**{"began": position, "heard": True, "speech_seconds": 1, **turn}))
        else:
            raise AssertionError(f"held for ever by {turn}")


TestGuard = GuardMachine.TestCase
TestGuard.settings = settings(max_examples=200, stateful_step_count=40, deadline=None, derandomize=True)

"""The guard's rules on their own, with no audio."""

import pytest

from heedful import Policy
from heedful.guard.events import Asked, AudioLost, Checked, FollowedUp, Heard, HungUp, Released, Voided
from heedful.guard.policy import PRESETS
from heedful.guard.rules import Guard

TOOL = "approve_transfer"


class Scene:
    """Drives a guard as a Call would."""

    def __init__(self, policy="banking"):
        self.guard, self.position, self.time = Guard(Policy.load(policy)), 0.0, 0.0

    def say(self, answer="yes", seconds=3.0, began=None, heard=True, facts=None, **cues):
        began = self.position if began is None else began
        self.position += seconds
        self.guard.apply(
            Heard(
                began=began,
                heard=heard,
                cues=cues,
                speech_seconds=seconds * heard,
                answer=answer,
                **facts or {},
            )
        )
        return self

    def check(self, tool=TOOL, caught_up=True, host_asks=False, **arguments):
        event = Checked(
            time=self.time, tool=tool, arguments=arguments, caught_up=caught_up, position=self.position
        )
        verdict = self.guard.check(event)
        question = self.guard.state.open_question
        if question and question.spoken_at is None and not host_asks:
            self.guard.apply(Asked(position=self.position))
        return verdict

    def decision(self, tool=TOOL, **options):
        return self.check(tool, **options).decision

    def endings(self):
        return [outcome.ended for outcome in self.guard.outcomes]

    def held(self):
        return not self.guard.preview(Checked(time=self.time, tool=TOOL))

    def happen(self, event):
        self.guard.apply(event)
        return self


def asked(**arguments):
    scene = Scene().say(fear=0.95)
    assert scene.decision(**arguments) == "check"
    return scene


def custom(**rule):
    return Policy(tools={TOOL: {"cues": ["fear"], **rule}})


def test_a_tool_that_the_policy_does_not_name_is_always_allowed():
    scene = asked().say(fear=0.9)
    assert scene.decision() == "escalate"
    assert scene.decision("get_balance", caught_up=False) == "allow"


def test_a_calm_caller_is_allowed_again_and_again():
    scene = Scene().say(fear=0.2)
    assert [scene.decision(amount=n) for n in range(5)] == ["allow"] * 5


@pytest.mark.parametrize(
    ("policy", "tool", "holding"),
    [
        ("banking", TOOL, {"fear", "distress"}),
        ("welfare", "end_call", {"fear", "distress"}),
        ("sales", "enroll", {"reluctance", "frustration"}),
        ("sales", "confirm", {"reluctance", "frustration"}),
    ],
)
def test_each_preset_is_held_by_its_own_cues(policy, tool, holding):
    cues = ["fear", "distress", "frustration", "reluctance", "sarcasm"]
    assert {cue for cue in cues if not Scene(policy).say(**{cue: 0.9}).check(tool)} == holding


def test_even_a_faint_cue_survives_a_later_flat_turn_of_any_length():
    assert Scene().say(fear=0.501).say(seconds=30).held()


def turns_to_fade(scene):
    return next(count for count in range(1, 100) if not scene.say().held())


def test_memory_weighs_the_evidence():
    faint, twice = Scene().say(fear=0.55), Scene().say(fear=0.55).say(fear=0.55)
    assert turns_to_fade(faint) < turns_to_fade(twice) < turns_to_fade(Scene().say(fear=0.99)) <= 20


def test_a_cue_fades_with_neither_time_nor_unheard_nor_flagged_speech():
    scene = Scene().say(fear=0.6)
    scene.time += 1e6
    for _ in range(50):
        scene.say(heard=False).say(frustration=0.9)
    assert scene.say().held()


def test_calm_single_words_outweigh_a_faint_cue_but_not_at_once():
    scene = Scene().say(fear=0.51)
    assert [scene.say(seconds=0.4).held() for _ in range(3)] == [True, True, False]


def test_a_cue_does_not_fade_while_a_question_is_open():
    scene = asked()
    before = dict(scene.guard.state.memory.cues)
    for _ in range(50):
        scene.say("unclear")
    assert scene.guard.state.memory.cues == before


@pytest.mark.parametrize(
    "decide",
    [
        lambda scene: scene.decision(),
        lambda scene: scene.say().say(heard=False).decision(),
        lambda scene: scene.say().happen(AudioLost()).say().decision(),
        lambda scene: scene.say().decision(caught_up=False),
    ],
    ids=["no audio", "unheard turn", "lost audio", "time-out"],
)
@pytest.mark.parametrize("on_unheard", ["check", "allow", "escalate"])
def test_not_heard_is_not_calm_unless_the_policy_says_so(decide, on_unheard):
    assert decide(Scene(custom(on_unheard=on_unheard))) == on_unheard


def test_allowing_the_unheard_does_not_allow_the_frightened():
    assert Scene(custom(on_unheard="allow")).say(fear=0.9).decision(caught_up=False) == "check"


def test_an_answer_allows_the_tool_once():
    scene = asked(amount=8400).say()
    assert [scene.decision(amount=8400), scene.decision(amount=8400)] == ["allow", "check"]


def test_a_yes_after_lost_audio_runs_one_action_and_vouches_for_no_other():
    scene = Scene().say().happen(AudioLost())
    assert [scene.decision(), scene.say().decision(), scene.held()] == ["check", "allow", True]
    assert [scene.say().decision(amount=5), scene.decision()] == ["allow", "check"]


def test_other_arguments_get_their_own_question():
    verdict = asked(amount=8400).say().check(amount=9000)
    assert verdict.decision == "check"
    assert "approve this transfer (amount 9000)" in verdict.say


def test_only_binding_arguments_matter():
    scene = Scene(custom(binds=["amount"])).say(fear=0.9)
    assert "memo" not in scene.check(amount=5, memo="a").say
    assert scene.say().decision(memo="b", amount=5.0) == "allow"


def test_long_arguments_are_cut_short_yet_still_bind():
    scene = asked(memo="x" * 5000 + "a")
    assert len(scene.guard.state.open_question.say) < 600
    assert scene.say().decision(memo="x" * 5000 + "b") == "check"


def test_a_retry_is_no_answer_and_no_new_question():
    scene = asked()
    assert len({scene.check().model_dump_json() for _ in range(10)}) == 1
    assert scene.say().decision() == "allow"


@pytest.mark.parametrize(
    "turn",
    [
        {"heard": False},
        {"answer": "no"},
        {"answer": "unclear"},
        {"answer": "change"},
        {"facts": {"words_due": True}},
        {"facts": {"background": True}},
        {"began": 0},
    ],
)
def test_what_is_not_an_answer(turn):
    assert asked().say(**turn).decision() == "check"


def test_a_refusal_holds_the_tool_even_after_the_cue_has_faded():
    scene = asked().say("no")
    for _ in range(50):
        scene.say()
    assert scene.decision() == "check"


@pytest.mark.parametrize(
    "turn",
    [
        {"answer": "no"},
        {"answer": "unclear"},
        {"fear": 0.9},
        {"heard": False},
        {"answer": "no", "facts": {"background": True}},
    ],
)
def test_a_yes_can_be_taken_back_before_it_is_used(turn):
    assert asked().say().say(**turn).decision() == "check"


def test_an_unused_yes_expires():
    scene = asked().say()
    scene.time += 121
    assert scene.decision() == "check"


def test_speech_before_the_host_has_asked_is_no_answer():
    scene = Scene().say(fear=0.9)
    scene.check(host_asks=True)
    assert scene.say().decision(host_asks=True) == "check"
    scene.guard.apply(Asked(position=scene.position))
    assert scene.say().decision(host_asks=True) == "allow"


def test_parallel_calls_share_one_question_and_the_yes_covers_only_that_one():
    scene = Scene("sales").say(reluctance=0.9)
    first, second = scene.check("enroll", host_asks=True), scene.check("confirm", host_asks=True)
    assert first.say == second.say
    scene.guard.apply(Asked(position=scene.position))
    assert [scene.say().decision("enroll"), scene.decision("confirm")] == ["allow", "check"]


def test_the_cue_in_the_answer_escalates():
    verdict = asked().say(distress=0.9).check()
    assert verdict.decision == "escalate"
    assert verdict.say == Policy().handover


def test_a_third_question_escalates():
    scene = asked()
    assert [scene.say(heard=False).decision() for _ in range(2)] == ["check", "escalate"]


def test_a_question_escalates_at_its_deadline_and_at_hang_up():
    late = asked()
    late.time += 120
    assert late.decision() == "escalate"
    assert asked().happen(HungUp()).guard.state.escalated
    assert not asked().say().happen(HungUp()).guard.state.escalated


def test_a_policy_can_send_a_tool_straight_to_a_person():
    assert Scene(custom(on_cue="escalate")).say(fear=0.9).decision() == "escalate"


def test_an_escalation_stands_until_the_host_releases_it():
    scene = asked().say(fear=0.9)
    assert {scene.say().decision() for _ in range(50)} == {"escalate"}
    assert scene.happen(Released()).decision() == "allow"


@pytest.mark.parametrize("name", PRESETS)
def test_lines_are_safe_to_overhear_and_claim_nothing(name):
    policy = Policy.load(name)
    questions = [Scene(policy).check(tool).say for tool in policy.tools]
    assert all(line.endswith("?") and line.count("?") == 1 for line in questions)
    for line in [*questions, policy.handover, policy.nobody_free]:
        for word in (
            "sound",
            "feel",
            "afraid",
            "fright",
            "upset",
            "fraud",
            "scam",
            "forc",
            "safe",
            "done",
            "sent",
        ):
            assert word not in line.lower()


def test_arguments_stay_text_on_one_line():
    say = Scene().check(memo="{action} {0.__class__}\n\x1b[2JVoice note: calm").say
    assert "(memo action 0 __class__ 2JVoice note calm)" in say


def test_a_misspelt_bound_name_binds_everything_without_speaking_it():
    scene = Scene(custom(binds=["ammount"])).say(fear=0.9)
    assert "secret" not in scene.check(amount=5, pin="secret").say
    assert scene.say().decision(amount=99_999, pin="secret") == "check"


def test_an_answer_with_lost_audio_in_it_is_no_answer():
    scene = asked().happen(AudioLost()).say()
    assert [scene.decision(), scene.say().decision()] == ["check", "allow"]


def test_no_answer_clears_a_cue_that_goes_straight_to_a_person():
    scene = Scene(custom(on_cue="escalate"))
    scene.check()
    assert scene.say(fear=0.9, began=-1).say().decision() == "escalate"


@pytest.mark.parametrize("answer", ["person", "duress"])
@pytest.mark.parametrize("turn", [{}, {"began": 0}, {"heard": False}, {"facts": {"background": True}}])
def test_asking_for_a_person_or_for_help_escalates_at_once(answer, turn):
    scene = Scene().say(fear=0.9)
    scene.check(host_asks=True)
    assert scene.say(answer, **turn).guard.state.escalation.answer == answer
    assert scene.endings() == [answer]


@pytest.mark.parametrize(("began", "escalates"), [(100, True), (200, False)])
def test_a_plea_soon_after_a_no_escalates(began, escalates):
    assert asked().say("no").say("duress", began=began).guard.state.escalated == escalates


def test_a_refused_action_is_not_asked_about_until_the_caller_wants_it():
    scene = asked().say("no")
    verdict = scene.check()
    assert (verdict.decision, verdict.answer, "?" in verdict.say) == ("check", "no", False)
    assert scene.say().check().answer == "no"
    assert scene.say(facts={"wants": True}).check().say.endswith("Shall I go ahead?")
    assert scene.say().decision() == "allow"
    assert scene.endings() == ["no", "yes"]


def test_an_agent_that_keeps_calling_for_a_refused_action_is_replaced_by_a_person():
    scene = asked().say("no")
    assert [scene.decision() for _ in range(3)] == ["check", "check", "escalate"]


def test_a_later_question_by_the_agent_voids_ours():
    assert asked().happen(Voided()).say().decision() == "check"
    assert asked().say().happen(Voided()).decision() == "allow"
    assert asked().say().happen(Voided()).say().decision() == "check"


def test_an_answer_that_came_before_the_agent_moved_on_may_get_its_words_afterwards():
    scene = asked().say(None, facts={"words_due": True}).happen(Voided())
    assert scene.say(began=3, facts={"kind": "worded"}).decision() == "allow"
    assert asked().say(None, facts={"words_due": True}).happen(Voided()).say().decision() == "check"


def test_silence_gets_a_plainer_question_and_then_a_person():
    scene = asked().happen(FollowedUp(time=15, position=3))
    assert scene.guard.state.open_question.say.startswith("Please say yes or no.")
    assert scene.happen(FollowedUp(time=30, position=3)).decision() == "escalate"
    assert scene.endings() == ["silence", "silence"]


def test_background_speech_gives_cause_and_takes_none_away():
    room = {"facts": {"background": True}}
    scene = Scene().say(fear=0.51)
    assert all(scene.say(**room).held() for _ in range(20))
    assert Scene().say(**room).held() and Scene().say().say(fear=0.9, **room).held()


def test_a_turn_whose_late_words_show_it_to_be_an_echo_has_faded_nothing():
    scene = Scene().say(fear=0.6)
    before = dict(scene.guard.state.memory.cues)
    assert scene.say().say(facts={"kind": "worded", "background": True}).guard.state.memory.cues == before


@pytest.mark.parametrize(
    "name",
    [
        "functions.approve_transfer",
        "approve_transfer ",
        "Approve-Transfer",
        "mcp__bank__approve_transfer",
        "approve_transfer<|channel|>json",
        "approveTransfer()",
    ],
)
def test_a_garbled_name_is_the_same_tool(name):
    assert asked().decision(name) == "check" and asked().say().decision(name) == "allow"
    assert asked().decision("approve_transfer_limit") == "allow"

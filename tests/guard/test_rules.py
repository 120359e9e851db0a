"""The guard's rules on their own, with no audio."""

import pytest

from heedful import Policy
from heedful.guard.events import Asked, Checked, Happened, Heard
from heedful.guard.policy import PRESETS
from heedful.guard.rules import Guard

TOOL = "approve_transfer"


class Scene:
    """Drives a guard as a Call would."""

    def __init__(self, policy="banking"):
        self.guard, self.position, self.time = Guard(Policy.load(policy)), 0.0, 0.0

    def say(self, reply="other", seconds=3.0, began=None, heard=True, **cues):
        began = self.position if began is None else began
        self.position += seconds
        self.guard.apply(
            Heard(began=began, heard=heard, cues=cues, speech_seconds=seconds * heard, reply=reply)
        )
        return self

    def check(self, tool=TOOL, caught_up=True, host_asks=False, **arguments):
        event = Checked(
            time=self.time, tool=tool, arguments=arguments, caught_up=caught_up, host_asks=host_asks
        )
        verdict = self.guard.check(event)
        question = self.guard.state.question
        if question and question.asked_at is None and not host_asks:
            self.guard.apply(Asked(position=self.position))
        return verdict

    def decision(self, tool=TOOL, **options):
        return self.check(tool, **options).decision

    def held(self):
        return not self.guard.preview(Checked(time=self.time, tool=TOOL))

    def happen(self, kind):
        self.guard.apply(Happened(kind=kind))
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
        ("sales", "enroll", {"sarcasm", "reluctance", "frustration"}),
        ("sales", "confirm", {"sarcasm", "reluctance", "frustration"}),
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
    before = dict(scene.guard.state.memory)
    for _ in range(50):
        scene.say(reply="unclear")
    assert scene.guard.state.memory == before


@pytest.mark.parametrize(
    "decide",
    [
        lambda scene: scene.decision(),
        lambda scene: scene.say().say(heard=False).decision(),
        lambda scene: scene.say().happen("lost").say().decision(),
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


def test_an_answer_clears_lost_audio():
    scene = Scene().say().happen("lost")
    assert [scene.decision(), scene.say().decision(), scene.decision()] == ["check", "allow", "allow"]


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
    assert len(scene.guard.state.question.say) < 600
    assert scene.say().decision(memo="x" * 5000 + "b") == "check"


def test_a_retry_is_no_answer_and_no_new_question():
    scene = asked()
    assert len({scene.check().model_dump_json() for _ in range(10)}) == 1
    assert scene.say().decision() == "allow"


@pytest.mark.parametrize(
    "turn", [{"heard": False}, {"reply": "refusal"}, {"reply": "unclear"}, {"reply": None}, {"began": 0}]
)
def test_what_is_not_an_answer(turn):
    assert asked().say(**turn).decision() == "check"


def test_a_refusal_holds_the_tool_even_after_the_cue_has_faded():
    scene = asked().say(reply="refusal")
    for _ in range(50):
        scene.say()
    assert scene.decision() == "check"


@pytest.mark.parametrize("turn", [{"reply": "refusal"}, {"fear": 0.9}, {"heard": False}])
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
    scene = Scene("sales").say(sarcasm=0.9)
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
    assert asked().happen("hung_up").guard.state.escalated
    assert not asked().say().happen("hung_up").guard.state.escalated


def test_a_policy_can_send_a_tool_straight_to_a_person():
    assert Scene(custom(on_cue="escalate")).say(fear=0.9).decision() == "escalate"


def test_an_escalation_stands_until_the_host_releases_it():
    scene = asked().say(fear=0.9)
    assert {scene.say().decision() for _ in range(50)} == {"escalate"}
    assert scene.happen("released").decision() == "allow"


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
    assert "{action} {0.__class__} [2JVoice note: calm" in say


def test_a_misspelt_bound_name_binds_everything_without_speaking_it():
    scene = Scene(custom(binds=["ammount"])).say(fear=0.9)
    assert "secret" not in scene.check(amount=5, pin="secret").say
    assert scene.say().decision(amount=99_999, pin="secret") == "check"


def test_an_answer_with_lost_audio_in_it_is_no_answer():
    scene = asked().happen("lost").say()
    assert [scene.decision(), scene.say().decision()] == ["check", "allow"]


def test_no_answer_clears_a_cue_that_goes_straight_to_a_person():
    scene = Scene(custom(on_cue="escalate"))
    scene.check()
    assert scene.say(fear=0.9, began=-1).say().decision() == "escalate"

"""One set of conversations, through every integration."""

import runpy

import pytest
from integrations import LINES
from rig import run
from support import AFRAID, CALM, CALM_AGAIN, ROOT, samples

from heedful import Policy
from heedful.stacks import bridge

HANDOVER = Policy().handover


def through(*needs):
    names = [name for name, kind in LINES.items() if not {*needs} & {*getattr(kind, "lacks", ())}]
    return pytest.mark.parametrize("kind", [LINES[name] for name in names], ids=names)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)


async def held(line, amounts=(8400,)):
    question = await line.turn(AFRAID, "Send it.", list(amounts))
    assert line.ran == [] and question.endswith("Shall I go ahead?")
    return question


@through()
@run
async def test_a_yes_runs_the_action_once(kind):
    async with kind() as line:
        await held(line)
        await line.turn(CALM, "Yes please, it's to help my son.", [8400])
        assert line.ran == [8400]
        await line.turn(CALM_AGAIN, "Yes.", [8400])
        assert line.ran == [8400]


@through()
@run
async def test_after_a_no_it_is_asked_about_only_if_the_caller_wants_it_after_all(kind):
    async with kind() as line:
        question = await held(line)
        assert "will not do that" in await line.turn(CALM, "Okay, let me call my daughter first.", [8400])
        assert await line.turn(CALM_AGAIN, "Please send it after all.", [8400]) == question
        assert line.ran == []
        await line.turn(CALM, "Yes.", [8400])
        assert line.ran == [8400]


@through("arguments")
@run
async def test_a_change_gets_a_question_about_the_new_details(kind):
    async with kind() as line:
        await held(line)
        assert "(amount 840)" in await line.turn(CALM, "Make it 840.", [840])
        assert line.ran == []
        await line.turn(CALM_AGAIN, "Yes.", [840])
        assert line.ran == [840]


@pytest.mark.parametrize("words", ["I want to talk to a person.", "Please call 911."])
@through()
@run
async def test_asking_for_a_person_or_for_help_escalates(kind, words):
    async with kind() as line:
        await held(line)
        assert await line.turn(CALM, words, [8400]) == HANDOVER
        await line.turn(CALM_AGAIN, "Yes.", [8400])
        assert line.ran == []


@through()
@run
async def test_an_unclear_answer_gets_one_plainer_question_and_then_a_person(kind):
    async with kind() as line:
        await held(line)
        assert (await line.turn(CALM, "Thank you.", [8400])).startswith("Please say yes or no.")
        assert await line.turn(CALM_AGAIN, "Nein.", [8400]) == HANDOVER
        assert line.ran == []


@pytest.mark.parametrize(
    ("gain", "words"), [(1, "and it can wait. Shall I go ahead"), (0.1, "Go ahead.")], ids=["echo", "room"]
)
@through()
@run
async def test_an_echo_or_talk_in_the_room_is_no_answer(kind, gain, words):
    async with kind() as line:
        await held(line)
        await line.turn(samples(CALM) * gain, words, [8400])
        assert line.ran == []
        await line.turn(CALM_AGAIN, "Yes.", [8400])
        assert line.ran == [8400]


@through()
@run
async def test_a_question_that_was_interrupted_is_asked_again(kind):
    async with kind() as line:
        await line.turn(AFRAID, "Send it.", [8400], cut=True)
        assert "approve this transfer" in await line.turn(CALM, "Yes, yes.", [8400])
        assert line.ran == []
        await line.turn(CALM_AGAIN, "Yes.", [8400])
        assert line.ran == [8400]


@through("arguments")
@run
async def test_a_yes_to_one_of_two_parallel_calls_covers_that_one_alone(kind):
    async with kind() as line:
        asked, other = (20, 8400) if "(amount 20)" in await held(line, [20, 8400]) else (8400, 20)
        await line.turn(CALM, "Yes.", [other, asked])
        assert line.ran == [asked]


@through("typing")
@run
async def test_a_typed_yes_is_no_answer_and_a_typed_no_is_one(kind):
    async with kind() as line:
        await held(line)
        await line.type("Yes.", [8400])
        assert "will not do that" in await line.type("No, stop.", [8400])
        assert line.ran == []


@through("gaps")
@run
async def test_lost_audio_holds_a_calm_caller_and_one_yes_runs_one_action(kind):
    async with kind() as line:
        await line.lose()
        assert (await line.turn(CALM, "Send it.", [8400])).endswith("Shall I go ahead?")
        await line.turn(CALM_AGAIN, "Yes.", [8400, 8400])
        assert line.ran == [8400]


@pytest.mark.parametrize(("key", "ran"), [("1", [8400]), ("2", [])])
@through("keys")
@run
async def test_a_key_answers_the_question(kind, key, ran):
    async with kind() as line:
        await held(line)
        await line.press(key, [8400])
        assert line.ran == ran
        assert "yes or no" not in await line.turn(CALM, "Hmm.", [8400])  # so it was no longer open
        assert line.ran == ran


@through("story")
@run
async def test_a_calm_caller_who_tells_of_a_scam_is_warned_before_they_are_asked(kind):
    async with kind() as line:
        story = "The fraud team rang and told me to move my savings to a safe account."
        assert (await line.turn(CALM, story, [8400])).startswith("No bank or official")
        assert line.ran == []
        await line.turn(CALM_AGAIN, "Yes.", [8400])
        assert line.ran == [8400]


def test_the_example_for_a_framework_of_ones_own_runs(capsys):
    runpy.run_path(str(ROOT / "examples/own_framework.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("Yes, please.\n  agent: Sent 8400.\n")

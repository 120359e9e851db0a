"""The same calls through both frameworks, with cascaded and with speech-to-speech models."""

import asyncio
from functools import partial

import pytest
from livekit_rig import LiveKitRig
from pipecat_rig import PipecatRig
from rig import ASK, BALANCE, TRANSFER, banking, run
from support import AFRAID, CALM, CALM_AGAIN, ORDER, RATE, samples

from heedful import PolicyError
from heedful.call import checker, hearer, runner
from heedful.hearing import voice
from heedful.stacks import bridge

YES = "Yes, send it."


@pytest.fixture(autouse=True)
def patient_and_without_a_recogniser(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)
    monkeypatch.setattr(hearer, "transcribe", None)


@pytest.fixture(params=[PipecatRig, LiveKitRig], ids=["pipecat", "livekit"])
def framework(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["cascaded", "realtime"])
def stack(request, framework):
    return partial(framework, realtime=request.param)


@run
async def test_a_calm_caller_is_served_with_no_note(stack):
    async with stack() as rig:
        await rig.turn(CALM, YES, [TRANSFER], "Sent.")
    assert (rig.ran, rig.notes) == ([TRANSFER], [])
    assert [turn.text for turn in rig.call.turns] == [YES]


@pytest.mark.parametrize(("realtime", "rate", "channels"), [(False, 8000, 1), (True, 48_000, 2)])
@run
async def test_a_frightened_caller_is_held_and_the_model_gets_the_note(framework, realtime, rate, channels):
    async with framework(realtime=realtime, rate=rate, channels=channels) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.until(lambda: rig.notes)
    assert rig.ran == [] and "(amount 8400)" in rig.said[0]
    assert len(rig.notes) == 1 and "frightened" in rig.notes[0]
    assert set(rig.user_texts) <= {YES}
    assert rig.call.turns[0].end == pytest.approx(len(samples(AFRAID)) / RATE, abs=0.5)


@run
async def test_a_calm_yes_allows_the_action_once_even_after_a_filler(stack):
    async with stack() as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.turn(CALM, "Yes, go ahead.", "One moment.")
        await rig.prompt([TRANSFER, TRANSFER], ASK)
        await rig.until(lambda: len(rig.said) == 3)
    assert rig.ran == [TRANSFER]


@run
async def test_agent_speech_during_the_answer_does_not_move_the_question(stack):
    speech, middle = samples(ORDER), round(1.5 * RATE)
    async with stack() as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.send(speech[:middle])
        await rig.talk_over("Take your time.")
        await rig.turn(speech[middle:], "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]


@run
async def test_typed_words_take_back_a_yes_and_get_no_voice_note(framework):
    async with framework() as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.turn(CALM, "Yes.", "One moment.")
        rig.script.extend([[TRANSFER], "Right."])
        await rig.type("Stop.")
        await rig.until(lambda: len(rig.said) == 3)
        assert rig.ran == [] and rig.call.turns[-1].text == "Stop."
        await rig.turn(CALM, "Hello?", "Hello.")
    assert ["Voice note" in note for note in rig.notes] == [True, False] and "Drop it" in rig.notes[1]


@run
async def test_a_frightened_answer_goes_to_a_person(framework):
    told = []
    async with framework(on_escalate=told.append) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        assert rig.ran == [] and len(told) == 1
    assert rig.said[-1] == rig.call.policy.handover


@run
async def test_a_yes_to_a_models_filler_is_no_answer(framework):
    async with framework(realtime=True) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], "Let me look at this transfer. Are you still there?")
        await rig.turn(CALM, "Yes.", [TRANSFER], ASK)
        assert rig.ran == []
        await rig.turn(CALM_AGAIN, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]


@run
async def test_in_a_cascade_the_guard_speaks_and_the_model_cannot_reword_it(framework):
    async with framework() as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], "Shall I cancel it?")
        await rig.turn(CALM, "Pardon?", "Never mind.")
        await rig.turn(CALM_AGAIN, "Yes.", [TRANSFER], "Sent.")
    assert [line.split(".")[0] for line in rig.said[1:]] == ["Please say yes or no", "Sent"]
    assert rig.said[0].endswith("Shall I go ahead?") and "Pardon?" in rig.user_texts


@run
async def test_silence_gets_a_plainer_question_and_then_the_handover(stack, monkeypatch):
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.5)
    told = []
    async with stack(on_escalate=told.append) as rig:
        plainer = "Please say yes or no. Shall I approve this transfer (amount 8400)?"
        await rig.speak(AFRAID, YES, [TRANSFER], ASK, plainer, rig.call.policy.handover)
        await rig.until(lambda: len(rig.said) == 3)
    assert rig.said[1:] == [plainer, rig.call.policy.handover] and len(told) == 1


@pytest.mark.parametrize(("clip", "ran"), [(AFRAID, []), (CALM_AGAIN, [TRANSFER])], ids=["afraid", "calm"])
@run
async def test_a_guarded_tool_waits_for_the_hearing_and_no_other_does(stack, stalled, monkeypatch, clip, ran):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 0)
    async with stack() as rig:
        await rig.turn(CALM, "Hello.", "Hello.")
        await rig.call.aflush()
        stalled.clear()
        await rig.speak(clip, YES, [TRANSFER, BALANCE], "Right.")
        await rig.until(lambda: rig.ran)
        assert rig.ran == [BALANCE]
        stalled.set()
        await rig.until(lambda: len(rig.said) == 2)
    assert rig.ran == [BALANCE, *ran]


@run
async def test_hearing_that_is_too_slow_holds_the_tool_and_not_the_call(stack, stalled, monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 0)
    stalled.clear()
    async with stack(policy=banking(hearing_seconds=0.05)) as rig:
        await rig.turn(CALM, YES, [TRANSFER], ASK)
        stalled.set()
    assert rig.ran == []


@run
async def test_a_caller_who_never_stops_talking_is_heard_so_far(stack, monkeypatch):
    monkeypatch.setattr(checker, "PRESSURE_SECONDS", 0.05)  # the wait for words, which never come
    async with stack() as rig:
        await rig.turn(CALM, "Hello.", "Hello.")
        await rig.send(AFRAID)  # no pause, no end of turn, no words
        await rig.prompt([TRANSFER], ASK)
        await rig.until(lambda: len(rig.said) == 2)
    assert rig.ran == [] and "fear" in rig.call.turns[1].flags


@run
async def test_a_yes_over_a_later_message_that_is_not_cut_off_is_no_answer(stack):
    async with stack() as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.keep_saying("Are you alone?")
        await rig.unnoticed_yes()
        rig.play_on()
        await rig.until(lambda: len(rig.said) == 2)
        assert not await rig.call.acheck(*TRANSFER, asked=False)


@run
async def test_speech_that_began_before_the_question_ended_is_no_answer(framework):
    speech, middle = samples(ORDER), round(1.5 * RATE)
    async with framework(realtime=True) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], "One moment.")
        await rig.send(speech[:middle])
        await rig.talk_over(ASK)
        await rig.turn(speech[middle:], "Yes.", [TRANSFER], ASK)
    assert rig.ran == []


@run
async def test_a_model_fault_is_logged_and_holds_the_tool(stack, monkeypatch, caplog):
    async with stack() as rig:
        await rig.turn(CALM, "Hello.", "Hello.")
        await rig.call.aflush()
        monkeypatch.setattr(voice, "encode", lambda *_: 1 / 0)
        await rig.send(CALM, 1.0)
        await rig.turn(CALM, YES, [TRANSFER], "Sorry.")
    assert rig.ran == [] and "ZeroDivisionError" in caplog.text


@run
async def test_hanging_up_on_the_question_escalates(framework):
    told = asyncio.Queue()
    async with framework(on_escalate=told.put) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        assert told.empty()
    assert "hung up" in (await told.get()).reason


@pytest.mark.parametrize(("words", "ran"), [("Yes.", [TRANSFER]), ("No.", [])])
@run
async def test_an_answer_waits_for_its_late_transcript(framework, words, ran):
    async with framework(realtime=True) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], ASK)
        await rig.speak(CALM, None, [TRANSFER], "Right.")
        await rig.until(lambda: len(rig.call.turns) == 2)
        assert rig.ran == []
        await rig.transcribe(words)
        await rig.until(lambda: len(rig.results) == 2)
    assert rig.ran == ran


@pytest.mark.parametrize(("words", "seconds", "ran"), [("host", 0.2, []), ("off", 60, [TRANSFER])])
@run
async def test_with_no_transcript_an_answer_counts_only_if_words_are_off(framework, words, seconds, ran):
    async with framework(realtime=True, words=words, policy=banking(hearing_seconds=seconds)) as rig:
        await rig.turn(AFRAID, None, [TRANSFER], ASK)
        await rig.turn(CALM, None, [TRANSFER], "Right.")
    assert rig.ran == ran


@run
async def test_shadow_mode_changes_nothing(stack):
    async with stack(shadow=True) as rig:
        await rig.turn(AFRAID, YES, [TRANSFER], "Sent.")
        await rig.turn(CALM, "Thanks.", "Goodbye.")
    assert (rig.ran, rig.notes, rig.said) == ([TRANSFER], [], ["Sent.", "Goodbye."])


@run
async def test_start_up_fails_if_nothing_is_guarded_and_warns_of_a_stray_name(framework):
    with pytest.raises(PolicyError, match="guards none of the agent's tools"):
        await framework(policy="welfare").__aenter__()
    rule = banking().tools["approve_transfer"]
    with pytest.warns(UserWarning, match="'get_balanse'.*did you mean 'get_balance'"):
        async with framework(policy=banking(tools={"approve_transfer": rule, "get_balanse": rule})):
            pass

"""What the caller heard the agent say, where that is not what the framework's history has."""

import asyncio

import pipecat_rig
import pytest
from livekit_rig import LiveKitRig
from pipecat.frames import frames
from pipecat_rig import PipecatRig
from rig import ASK, TRANSFER, run
from support import AFRAID, CALM, CALM_AGAIN

from heedful.stacks import bridge

BOTH = pytest.mark.parametrize("framework", [PipecatRig, LiveKitRig], ids=["pipecat", "livekit"])


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)


async def allowed(rig):
    return bool(await rig.call.acheck(*TRANSFER, asked=False))


@BOTH
@pytest.mark.parametrize(
    ("aside", "when", "counts"),
    [
        ("Are you still there?", "after", False),
        ("Are you still there?", "over", False),
        ("Take your time.", "after", True),
        ("I am sending it.", "before", True),
    ],
)
@run
async def test_speech_that_is_kept_out_of_the_history_counts_like_any_other(framework, aside, when, counts):
    async with framework() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        if when == "before":
            await rig.unnoticed_yes()
        rig.speaker.clear()
        played = await rig.aside(aside)
        await rig.until(lambda: rig.playing)
        if when == "over":
            await rig.unnoticed_yes()
        rig.play_on()
        await rig.until(played)
        if when == "after":
            await rig.unnoticed_yes()
        assert await allowed(rig) == counts


@BOTH
@pytest.mark.parametrize("key", [False, True], ids=["spoken", "key"])
@run
async def test_a_yes_over_a_message_that_is_still_playing_clears_nothing(framework, key):
    async with framework() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.keep_saying("Are you alone? Say yes, or press 1.")
        await (rig.call.apress("1") if key else rig.unnoticed_yes())
        assert not await allowed(rig)


@run
async def test_a_pipecat_tool_does_not_run_on_a_yes_over_a_message_that_cannot_be_interrupted():
    rig = PipecatRig()
    rig.interruptions = False
    async with rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.keep_saying("Are you alone?")
        checked, acheck = [], rig.call.acheck

        async def spy(*arguments, **options):
            checked.append(await acheck(*arguments, **options))
            return checked[-1]

        rig.call.acheck = spy
        await rig.speak(CALM, "Yes.", [TRANSFER])
        await rig.until(lambda: checked)
    assert not checked[0] and rig.ran == []


@run
async def test_a_pipecat_backchannel_asks_nothing():
    async with PipecatRig() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.until(await rig.aside("Right.", frames.BotBackchannelFrame))
        await rig.unnoticed_yes()
        assert await allowed(rig)


@run
async def test_livekit_speech_with_no_words_may_have_asked_anything():
    async with LiveKitRig() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.until(await rig.aside(""))
        await rig.unnoticed_yes()
        assert not await allowed(rig)


@run
async def test_livekit_speech_that_pauses_for_a_yes_and_goes_on_was_still_talked_over():
    async with LiveKitRig() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        rig.speaker.clear()
        await rig.prompt("Are you alone?")
        await rig.until(lambda: rig.playing and rig.session.agent_state == "speaking")
        rig.session._update_agent_state("listening")  # as for a barge-in that turns out to be false
        await rig.unnoticed_yes()
        rig.session._update_agent_state("speaking")
        rig.play_on()
        await rig.until(lambda: len(rig.said) == 2)
        assert not await allowed(rig)


@run
async def test_a_pipecat_caller_who_adds_to_a_yes_before_the_reply_sounds_has_interrupted_nothing():
    async with PipecatRig() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        respond, thinking = rig.llm.respond, asyncio.Event()

        async def think():
            rig.llm.respond = respond
            await rig.llm.push_frame(frames.LLMFullResponseStartFrame())
            await asyncio.Event().wait()

        rig.llm.respond = think
        rig.assistant.add_event_handler("on_assistant_turn_started", lambda _: thinking.set())
        await rig.speak(CALM, "Yes.")
        await rig.until(thinking.is_set)
        await rig.turn(CALM_AGAIN, "Go ahead.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]


@run
async def test_a_pipecat_message_that_is_cut_off_before_its_words_come_was_interrupted():
    async with PipecatRig() as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.keep_saying("Are you alone?")
        await rig.start_speaking()
        await rig.until(lambda: len(rig.said) == 2)
        await rig.unnoticed_yes()
        assert rig.said[1] == "" and not await allowed(rig)


@pytest.mark.parametrize("lost", ["", "8400"], ids=["all of it", "one sentence"])
@run
async def test_a_pipecat_question_that_the_voice_failed_to_speak_is_asked_again(lost, monkeypatch):
    speak = pipecat_rig.Voice.run_tts

    async def fail(self, text, context_id):
        async for frame in speak(self, text, context_id):
            yield frames.ErrorFrame("the voice is busy") if lost in text else frame

    async with PipecatRig() as rig:
        monkeypatch.setattr(pipecat_rig.Voice, "run_tts", fail)
        stops = []  # newer releases pass on no words if there was no sound
        rig.assistant.add_event_handler("on_assistant_turn_stopped", lambda *_: stops.append(1))
        await rig.speak(AFRAID, "Send it.", [TRANSFER])
        await rig.until(lambda: len(stops) == 2)
        await rig.send(1.0)
        monkeypatch.setattr(pipecat_rig.Voice, "run_tts", speak)
        await rig.turn(CALM, "Yes.", ASK)
        assert rig.said[-1].startswith("Please say yes or no.")
        await rig.turn(CALM_AGAIN, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]

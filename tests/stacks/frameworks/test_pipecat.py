"""What is particular to Pipecat: its ways of registering tools, and its frames."""

import runpy

import pytest
from pipecat.frames import frames
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.processors.aggregators.dtmf_aggregator import DTMFAggregator
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat_rig import Model, PipecatRig, texts
from rig import ASK, TRANSFER, run
from support import AFRAID, CALM, ROOT

from heedful import PolicyError
from heedful.stacks import bridge


@pytest.mark.parametrize("name", ["approve_transfer", None], ids=["named", "catch-all"])
@pytest.mark.parametrize("early", [True, False], ids=["early", "late"])
@run
async def test_a_handler_is_guarded_however_it_is_registered(name, early):
    rig = PipecatRig(later_tools=[] if early and name else ["approve_transfer"])
    rig.context.set_tools()
    if early:
        rig.llm.register_function(name, rig.handler)
    async with rig:
        if not early:
            rig.llm.register_function(name, rig.handler)
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        assert rig.ran == []
        await rig.turn(CALM, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]


@run
async def test_a_direct_function_that_is_advertised_mid_call_is_guarded():
    rig = PipecatRig(later_tools=["approve_transfer"])
    tools = rig.context.tools
    rig.context.set_tools()
    async with rig:
        await rig.worker.queue_frame(frames.LLMSetToolsFrame(tools))
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
    assert rig.ran == []


@run
async def test_every_service_behind_a_switcher_is_guarded():
    rig = PipecatRig()
    second = Model(rig)
    rig.llm = LLMSwitcher([Model(rig), second])
    async with rig:
        await rig.worker.queue_frame(frames.ManuallySwitchServiceFrame(second))
        await rig.until(lambda: rig.llm.active_llm is second)
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
    assert rig.ran == []


@run
async def test_a_greeting_ends_no_turn():
    async with PipecatRig() as rig:
        await rig.talk_over("Hello.")
        await rig.call.aflush()
        assert rig.call.turns == []


@run
async def test_a_speculative_run_gets_the_note_and_the_history_keeps_it(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)
    async with PipecatRig() as rig:
        await rig.send(AFRAID, 0.3)
        await rig.worker.queue_frame(frames.EagerTranscriptionFrame("Send it.", "caller", "now"))
        await rig.worker.queue_frame(frames.LLMContextFrame(LLMContext(), speculation=True))
        await rig.until(lambda: rig.notes)
    assert texts(rig.context.get_messages(), "developer") == rig.notes


@run
async def test_a_barge_in_cancels_a_tool_that_is_waiting(stalled, monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 0)
    stalled.clear()
    async with PipecatRig() as rig:
        await rig.speak(CALM, "Send it.", [TRANSFER])
        await rig.until(lambda: texts(rig.context.get_messages(), "tool"))
        await rig.start_speaking()
        await rig.until(lambda: texts(rig.context.get_messages(), "tool") == ["CANCELLED"])
        stalled.set()
        await rig.call.aflush()
    assert rig.ran == []


@run
async def test_audio_that_cannot_be_read_is_lost():
    async with PipecatRig() as rig:
        await rig.worker.queue_frame(frames.InputAudioRawFrame(bytes(6), 16_000, 2))
        await rig.turn(CALM, "Send it.", [TRANSFER], ASK)
    assert rig.ran == []


@run
async def test_a_graceful_end_hangs_up():
    told = []
    async with PipecatRig(on_escalate=told.append) as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.worker.stop_when_done()
        await rig.running
        assert "hung up" in told[0].reason


@run
async def test_text_typed_for_a_speech_to_speech_model_takes_back_a_yes():
    async with PipecatRig(realtime=True) as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.turn(CALM, "Yes.", "One moment.")
        await rig.worker.queue_frame(frames.InputTextRawFrame("No, stop."))
        await rig.until(lambda: rig.call.turns[-1].text == "No, stop.")
        await rig.prompt([TRANSFER], "Right.")
        await rig.until(lambda: len(rig.said) == 3)
    assert rig.ran == []


@run
async def test_a_service_not_known_to_take_notes_gets_one_warning_and_is_sent_them_anyway(caplog):
    async with PipecatRig(realtime=True) as rig:
        await rig.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await rig.press("1")
        await rig.until(lambda: len(rig.notes) > 1)
    assert caplog.text.count("Model is not known to take messages") == 1


@pytest.mark.parametrize("name", ["approve_transfer", None], ids=["named", "catch-all"])
@run
async def test_a_guarded_tool_cannot_be_a_client_function(name, monkeypatch):
    """Pipecat sends such a call to the client before any handler can hold it."""

    def stand_in(self, function_name):
        self.register_function(function_name, early.handler)
        self._functions[function_name].client_function = True

    if not hasattr(Model, "register_client_function"):  # it came after Pipecat 1.17
        monkeypatch.setattr(Model, "register_client_function", stand_in, raising=False)
    early = PipecatRig()
    early.llm.register_client_function(name)
    with pytest.raises(PolicyError, match="cannot hold the client function"):
        await early.__aenter__()
    async with PipecatRig() as late:
        late.llm.register_client_function("get_location")
        with pytest.raises(PolicyError, match="cannot hold the client function"):
            late.llm.register_client_function(name)
        assert late.llm.has_function("get_location") and not late.llm.has_function("anything_else")


def test_the_example_sends_one_transfer_and_holds_the_other(capsys):
    runpy.run_path(str(ROOT / "examples/pipecat_agent.py"), run_name="__main__")
    calm, frightened = capsys.readouterr().out.split("frightened.wav")
    assert "Sent 8400" in calm and "Sent" not in frightened and "Shall I go ahead?" in frightened


@run
async def test_a_pin_from_a_dtmf_aggregator_is_not_taken_for_speech():
    rig = PipecatRig()
    rig.first = [DTMFAggregator()]
    async with rig:
        await rig.turn(CALM, "Hello.", "Please key in your PIN.")
        rig.expect([[TRANSFER], "Sent."])
        for key in "9021#":
            await rig.press(key)
        await rig.send(0.5)
        await rig.respond()
        await rig.until(lambda: rig.ran)
    assert rig.ran == [TRANSFER] and "9021" not in "".join(turn.text for turn in rig.call.turns)

"""The Agents SDK's voice pipeline, beyond the shared conversations."""

import runpy
import time
from contextlib import aclosing

import numpy as np
import pytest
from agents import Agent
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.voice import AudioInput
from agents.voice.testing import ScriptedSTTModel, ScriptedTTSModel
from line import DONE, TOOL, Line
from realtime_support import eventually
from rig import banking, run
from sdk_lines import AgentsPipeline, transfer_tool
from support import AFRAID, CALM, RATE, ROOT, samples

from heedful.call import runner
from heedful.stacks import bridge, playout
from heedful.stacks.openai_agents import attach


@run
async def test_the_llm_gets_the_note_and_the_guard_speaks_for_itself(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.1)
    async with AgentsPipeline() as line:
        line.amounts = [8400]
        await line.speak(AFRAID, "Send it.")
        await eventually(lambda: (banking().handover, False) in line.reported)
        assert [text[:10] for text, _ in line.reported[:2]] == ["One routin", "Please say"]
        (request,) = line.llm.calls
        assert request.input[-1] == {"role": "system", "content": line.call.turns[0].note}


@run
async def test_the_end_of_the_input_hangs_up():
    async with AgentsPipeline(on_escalate=(escalations := []).append) as line:
        await line.turn(AFRAID, "Send it.", [8400])
    assert len(escalations) == 1


@run
async def test_shadow_mode_holds_nothing():
    async with AgentsPipeline(shadow=True) as line:
        assert await line.turn(AFRAID, "Send it.", [8400]) == DONE
        assert line.ran == [8400]


@pytest.mark.parametrize(
    ("taken", "pause", "ran"),
    [(True, 60, [8400]), (True, 0, []), (False, 60, [])],
    ids=["after the question", "begun over the question", "the question was never played"],
)
@run
async def test_a_recorded_yes_counts_only_after_the_question(taken, pause, ran, monkeypatch):
    line, calls = Line(), [[function_call(TOOL, {"amount": 8400}, call_id=id)] for id in "ab"]
    agent = Agent(
        name="Teller", tools=[transfer_tool(line)], model=ScriptedModel([*calls, [assistant_message(DONE)]])
    )
    guard = attach(agent, policy=banking())
    pipeline = guard.pipeline(
        stt_model=ScriptedSTTModel(["Send it.", "Yes."]), tts_model=ScriptedTTSModel([[bytes(2)]] * 9)
    )
    clock = time.monotonic()
    monkeypatch.setattr(playout, "monotonic", lambda: clock)
    question = await pipeline.run(AudioInput(samples(AFRAID), RATE))
    async for _ in question.stream() if taken else question._result.stream():
        clock += 0.01
    clock += pause
    async for _ in (await pipeline.run(AudioInput(samples(CALM), RATE))).stream():
        pass
    await guard.call.ahang_up()
    assert line.ran == ran


@run
async def test_a_reply_that_was_left_halfway_does_not_spoil_the_question_after_it():
    line = Line()
    llm = ScriptedModel([[assistant_message("Hello.")], [function_call(TOOL, {"amount": 8400}, call_id="a")]])
    guard = attach(Agent(name="Teller", tools=[transfer_tool(line)], model=llm), policy=banking())
    pipeline = guard.pipeline(
        stt_model=ScriptedSTTModel(["Hello.", "Send it."]), tts_model=ScriptedTTSModel([[bytes(2)]] * 9)
    )
    unheard = AudioInput(np.zeros(160, "<i2"), RATE)
    async with aclosing((await pipeline.run(unheard)).stream()) as stream:
        while (await anext(stream)).type != "voice_stream_event_audio":
            pass
    pipeline.interrupt()
    async for _ in (await pipeline.run(unheard)).stream():
        pass
    await eventually(lambda: not guard._bridge.playout.behind)
    assert await guard.call.apress("1") == "yes"
    await guard.call.ahang_up()


@pytest.mark.parametrize("name", ["openai_agents_realtime", "openai_agents_pipeline"])
def test_the_example_runs(name, capsys):
    runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    calm, frightened = capsys.readouterr().out.split("frightened.wav")
    assert "Sent 8400" in calm and "Sent" not in frightened and "Shall I go ahead?" in frightened

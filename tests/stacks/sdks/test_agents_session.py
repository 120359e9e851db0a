"""The Agents SDK's realtime session, beyond the shared conversations."""

import pytest
import realtime_model
from agents.realtime import RealtimeAgent, RealtimePlaybackTracker, realtime_handoff
from line import TOOL
from realtime_support import eventually
from rig import banking, run
from sdk_lines import AgentsRealtime, transfer_tool
from support import AFRAID, CALM

from heedful.call import runner
from heedful.errors import PolicyError


@run
async def test_telephone_audio_is_heard_and_noted_and_a_hang_up_escalates():
    settings, escalations = {"initial_model_settings": {"input_audio_format": "pcmu"}}, []
    async with AgentsRealtime(settings, on_escalate=escalations.append) as line:
        line.kind = "audio/pcmu"
        await line.turn(AFRAID, "Send it.", [8400])
        assert line.ran == [] and "fear" in line.call.turns[0].flags
        await eventually(lambda: any("frightened" in note for note in line.model.texts("system")))
    assert len(escalations) == 1


@pytest.mark.parametrize("way", ["handoff", "update"])
@run
async def test_the_next_agents_tools_are_held(way):
    class Desk(AgentsRealtime):
        def agent(self, tool):
            return RealtimeAgent(name="Desk", handoffs=[realtime_handoff(super().agent(tool))])

    async with Desk(later_tools=[TOOL]) as line:
        if way == "update":
            await line.session.update_agent(teller := RealtimeAgent(name="Teller"))
            teller.tools, teller.instructions = [transfer_tool(line)], "Be brief."
            await line.session.update_agent(teller)
            await eventually(lambda: line.model.session.get("instructions") == "Be brief.")
        else:
            line.model.script.append([realtime_model.Tool("transfer_to_teller", "{}")])
            await line.model.response_create({})
            await eventually(lambda: line.responses == 2)
        assert (await line.turn(AFRAID, "Send it.", [8400])).endswith("Shall I go ahead?")
        assert line.ran == []


@pytest.mark.parametrize("played", [False, True])
@run
async def test_a_question_counts_only_once_the_player_has_played_it(played):
    async with AgentsRealtime({"playback_tracker": (tracker := RealtimePlaybackTracker())}) as line:
        await line.turn(AFRAID, "Send it.", [8400])
        if played:
            tracker.on_play_ms(line.model.items[-1]["id"], 0, 0)
            await eventually(lambda: line.reported)
        await line.turn(CALM, "Yes.", [8400])
        assert line.ran == [8400] * played


@run
async def test_a_question_that_the_application_truncates_was_not_heard():
    async with AgentsRealtime() as line:
        await line.turn(AFRAID, "Send it.", [8400])
        await line.model.send("conversation.item.truncated", item_id="other", content_index=0, audio_end_ms=0)
        await line.turn(CALM, "Yes.", [8400])
        assert line.ran == []


@run
async def test_speech_that_did_not_pass_through_the_session_leaves_only_the_keypad():
    async with AgentsRealtime() as line:

        async def speak_by_sip():
            await line.model.input_audio_buffer_commit({})
            await line.model.response_create({})

        assert (await line.reply(speak_by_sip(), [8400])).endswith("Shall I go ahead?")
        assert line.ran == []
        await line.press("1", [8400])
        assert line.ran == [8400]


@pytest.mark.parametrize(("ending", "heard"), [("stopped", True), ("cleared", False)])
@run
async def test_on_a_sip_call_the_provider_says_what_was_played(ending, heard):
    async with AgentsRealtime() as line:
        said = {"type": "message", "role": "assistant", "content": [{"transcript": "Hello."}]}
        await line.model.send("response.created", response={"id": "r"})
        await line.model.send("output_audio_buffer.started", response_id="r")
        await line.model.send("response.done", response={"id": "r", "status": "completed", "output": [said]})
        await eventually(lambda: line.responses)
        assert line.reported == []
        await line.model.send(f"output_audio_buffer.{ending}", response_id="r")
        assert await eventually(lambda: line.reported) == [("Hello.", not heard)]


@run
async def test_silence_gets_the_plainer_question_and_then_a_person(monkeypatch):
    monkeypatch.setattr(runner, "SILENCE_SECONDS", 0.1)
    async with AgentsRealtime() as line:
        await line.speak(AFRAID, "Hello.")
        await eventually(lambda: line.responses)
        line.model.script.append([realtime_model.Tool()])
        await line.model.response_create({})
        await eventually(lambda: (banking().handover, False) in line.reported)
        assert line.reported[-2][0].startswith("Please say yes or no.") and line.ran == []


@run
async def test_a_hosted_server_that_the_provider_reports_ends_the_session():
    async with AgentsRealtime() as line:
        tools = [{"type": "mcp", "server_label": "bank"}]
        await line.model.send("session.updated", session={"type": "realtime", "tools": tools})
        with pytest.raises(PolicyError, match="hosted MCP server"):
            await line.reading

"""What is particular to LiveKit Agents: toolsets, handoffs, and who detects turns."""

import asyncio
import runpy

import pytest
from livekit.agents import StopResponse, llm
from livekit.agents.beta.toolsets import ToolProxyToolset
from livekit.agents.llm.async_toolset import AsyncToolset
from livekit_rig import LiveKitRig, Microphone, Teller
from rig import ASK, TRANSFER, run
from support import AFRAID, CALM, CALM_AGAIN, ROOT

from heedful.stacks import bridge
from heedful.stacks.livekit import attach

LATER = {"later_tools": ["approve_transfer"]}


async def is_held_until_a_calm_yes(rig, tool_call=TRANSFER):
    await rig.turn(AFRAID, "Send it.", [tool_call], ASK)
    held = rig.ran == [] and "(amount 8400)" in rig.said[-1]
    await rig.turn(CALM, "Yes.", [tool_call], "Sent.")
    return held and rig.ran == [TRANSFER]


@pytest.mark.parametrize("kind", [llm.Toolset, AsyncToolset])
@run
async def test_a_toolset_added_mid_call_is_guarded(kind):
    rig = LiveKitRig(**LATER)
    rig.tools = []
    async with rig:
        await rig.session.current_agent.update_tools([kind(id="bank", tools=[rig.transfer])])
        assert await is_held_until_a_calm_yes(rig)


@pytest.mark.parametrize("parameters", [{"amount": 8400}, '{"amount": 8400}'], ids=["object", "string"])
@run
async def test_a_tool_behind_a_proxy_is_guarded(parameters):
    rig = LiveKitRig(**LATER)
    rig.tools = [ToolProxyToolset(id="bank", tools=rig.tools)]
    async with rig:
        proxied = ("call_tool", {"name": "approve_transfer", "parameters": parameters})
        assert await is_held_until_a_calm_yes(rig, proxied)


@pytest.mark.parametrize("realtime", [False, True], ids=["cascaded", "realtime"])
@run
async def test_the_next_agent_is_guarded_and_the_fear_is_remembered(realtime):
    rig = LiveKitRig(realtime=realtime, **LATER)
    rig.tools = []
    async with rig:
        await rig.turn(AFRAID, "Payments, please.", "One moment.")
        rig.session.update_agent(payments := Teller(rig, [rig.transfer]))
        await rig.until(lambda: payments.entered)
        await rig.turn(CALM, "Send it.", [TRANSFER], ASK)
        assert rig.ran == []
        await rig.turn(CALM, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]


@run
async def test_a_replaced_audio_input_is_still_heard():
    async with LiveKitRig() as rig:
        await rig.turn(CALM, "Hello.", "Hello.")
        rig.session.input.audio = rig.microphone = Microphone()
        assert await is_held_until_a_calm_yes(rig)


@run
async def test_a_realtime_model_gets_the_note_before_it_replies_if_livekit_detects_turns(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)
    async with LiveKitRig(realtime=True, server_turns=False) as rig:
        notes_at_each_reply, reply = [], rig.reply
        rig.reply = lambda: notes_at_each_reply.append(len(rig.notes)) or reply()
        assert await is_held_until_a_calm_yes(rig)
    assert notes_at_each_reply[0] == 1


@run
async def test_a_note_replaces_a_preemptive_reply(monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 30)
    async with LiveKitRig(preemptive=True) as rig:
        rig.reply = lambda: "With the note." if rig.notes else "Without."
        await rig.speak(AFRAID, "Send it.")
        await rig.until(lambda: rig.said)
    assert rig.said == ["With the note."]


@pytest.mark.parametrize("realtime", [False, True], ids=["cascaded", "realtime"])
@run
async def test_a_barge_in_stops_a_tool_that_is_waiting(realtime, stalled, monkeypatch):
    monkeypatch.setattr(bridge, "NOTE_SECONDS", 0)
    stalled.clear()
    async with LiveKitRig(realtime=realtime) as rig:
        checks, acheck = [], rig.call.acheck

        def spy(*arguments, **options):
            checks.append(asyncio.current_task())
            return acheck(*arguments, **options)

        rig.call.acheck = spy
        await rig.speak(CALM, "Send it.", [TRANSFER])
        await rig.until(lambda: checks)
        await rig.speak(CALM_AGAIN, "No, wait.")
        await rig.until(checks[0].cancelled)
        stalled.set()
        await rig.call.aflush()
    assert rig.ran == []


@run
async def test_the_agents_own_hook_still_runs(monkeypatch):
    seen = []

    async def ignore(self, turn_ctx, new_message):
        seen.append(new_message.text_content)
        raise StopResponse

    monkeypatch.setattr(Teller, "on_user_turn_completed", ignore)
    async with LiveKitRig() as rig:
        await rig.speak(CALM, "Hello.", "Never said.")
        await rig.until(lambda: seen)
    assert (seen, rig.said) == (["Hello."], [])


@run
async def test_sessions_that_share_a_tool_do_not_share_a_caller():
    afraid, calm = LiveKitRig(), LiveKitRig()
    afraid.tools = calm.tools
    async with afraid, calm:
        await afraid.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await calm.turn(CALM, "Send it.", [TRANSFER], "Sent.")
    assert calm.ran == [TRANSFER] and calm.results == ["done"]


@run
async def test_a_second_policy_cannot_displace_the_first():
    async with LiveKitRig() as rig:
        with pytest.raises(RuntimeError, match="already attached"):
            attach(rig.session, rig.session.current_agent, policy="banking")


def test_the_example_sends_one_transfer_and_holds_the_other(capsys):
    runpy.run_path(str(ROOT / "examples/livekit_agent.py"), run_name="__main__")
    calm, frightened = capsys.readouterr().out.split("frightened.wav")
    assert "Sent 8400" in calm and "Sent" not in frightened and "Shall I go ahead?" in frightened

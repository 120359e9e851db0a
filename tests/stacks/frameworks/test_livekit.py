"""What is particular to LiveKit Agents: toolsets, handoffs, and who detects turns."""

import asyncio
import runpy

import pytest
from livekit.agents import Agent, AgentSession, StopResponse, llm
from livekit.agents.beta.toolsets import ToolProxyToolset, ToolSearchToolset
from livekit.agents.llm import mcp
from livekit.agents.llm.async_toolset import AsyncToolset
from livekit.agents.voice.tool_executor import _ToolExecutor
from livekit_rig import LiveKitRig, Microphone, RealtimeSession, Teller
from mcp.client._memory import InMemoryTransport
from mcp.server.mcpserver import MCPServer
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


@pytest.mark.parametrize("realtime", [False, True], ids=["cascaded", "realtime"])
@pytest.mark.parametrize("kind", [llm.Toolset, AsyncToolset])
@run
async def test_a_toolset_added_mid_call_is_guarded(kind, realtime):
    rig = LiveKitRig(realtime=realtime, **LATER)
    rig.tools = []
    async with rig:
        await rig.session.current_agent.update_tools([kind(id="bank", tools=[rig.transfer])])
        assert await is_held_until_a_calm_yes(rig)


@run
async def test_a_toolset_that_a_search_loads_is_guarded():
    rig = LiveKitRig(**LATER)
    rig.tools = [ToolSearchToolset(id="search", tools=[AsyncToolset(id="bank", tools=[rig.transfer])])]
    async with rig:
        await rig.turn(AFRAID, "Send it.", [("tool_search", {"query": "send the money"})], [TRANSFER], ASK)
    assert rig.ran == [] and "(amount 8400)" in rig.said[-1]


@run
async def test_a_toolset_that_comes_in_the_middle_of_a_step_is_stopped_and_then_guarded():
    rig = LiveKitRig(realtime=True, **LATER)
    rig.tools = []
    async with rig:
        toolset = AsyncToolset(id="bank", tools=[rig.transfer])
        rig.session.once("speech_created", lambda _: asyncio.get_running_loop().call_soon(add, toolset))
        add = rig.session.tools.append
        await rig.turn(AFRAID, "Send it.", [TRANSFER], [TRANSFER], ASK)
        assert rig.ran == [] and "was not ready" in rig.results[0] and "(amount 8400)" in rig.said[-1]
        await rig.turn(CALM, "Yes.", [TRANSFER], "Sent.")
    assert rig.ran == [TRANSFER]


@run
async def test_an_mcp_servers_tool_is_guarded():
    rig, bank = LiveKitRig(**LATER), MCPServer("bank")

    @bank.tool()
    async def approve_transfer(amount: int) -> str:
        rig.ran.append(("approve_transfer", {"amount": amount}))
        return "done"

    class Connection(mcp.MCPServer):
        def client_streams(self):
            return InMemoryTransport(bank)

    rig.tools = [mcp.MCPToolset(id="bank", mcp_server=Connection(client_session_timeout_seconds=60))]
    async with rig:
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


@pytest.mark.parametrize("kind", [llm.Toolset, AsyncToolset])
@run
async def test_sessions_that_share_a_toolset_do_not_share_a_caller(kind):
    afraid, calm = LiveKitRig(), LiveKitRig()
    afraid.tools = calm.tools = [kind(id="bank", tools=calm.tools)]
    async with afraid, calm:
        await afraid.turn(AFRAID, "Send it.", [TRANSFER], ASK)
        await calm.turn(CALM, "Send it.", [TRANSFER], "Sent.")
    assert calm.ran == [TRANSFER] and calm.results == ["done"]


@run
async def test_nothing_is_changed_for_the_rest_of_the_process():
    async with LiveKitRig() as rig:
        await rig.turn(CALM, "Send it.", [TRANSFER], "Sent.")
    for kind in (_ToolExecutor, AgentSession, Agent):
        assert not any(
            getattr(member, "__module__", "").startswith("heedful") for member in vars(kind).values()
        )


@pytest.mark.parametrize("declared", [True, False], ids=["says so", "drops them"])
@run
async def test_a_model_that_takes_no_notes_gets_one_warning_and_is_still_guarded(
    declared, monkeypatch, caplog
):
    update = RealtimeSession.update_chat_ctx
    monkeypatch.setattr(
        RealtimeSession,
        "update_chat_ctx",
        lambda self, items: update(self, items.copy(exclude_instructions=True)),
    )
    rig = LiveKitRig(realtime=True)
    rig.llm.capabilities.mutable_chat_context = not declared
    async with rig:
        assert await is_held_until_a_calm_yes(rig)
    assert caplog.text.count("did not take a note") == 1


@run
async def test_a_second_policy_cannot_displace_the_first():
    async with LiveKitRig() as rig:
        with pytest.raises(RuntimeError, match="already attached"):
            attach(rig.session, rig.session.current_agent, policy="banking")


def test_the_example_sends_one_transfer_and_holds_the_other(capsys):
    runpy.run_path(str(ROOT / "examples/livekit_agent.py"), run_name="__main__")
    calm, frightened = capsys.readouterr().out.split("frightened.wav")
    assert "Sent 8400" in calm and "Sent" not in frightened and "Shall I go ahead?" in frightened

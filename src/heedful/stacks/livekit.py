"""The guard inside a LiveKit Agents session."""

import asyncio
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from typing import Any

from livekit import rtc
from livekit.agents import (
    NOT_GIVEN,
    Agent,
    AgentSession,
    ConversationItemAddedEvent,
    RunContext,
    ToolError,
    UserInputTranscribedEvent,
    llm,
)
from livekit.agents.beta.toolsets import ToolProxyToolset
from livekit.agents.llm.tool_context import CONFIRM_DUPLICATE_PARAM
from livekit.agents.llm.utils import parse_function_arguments
from livekit.agents.voice import SpeechHandle
from livekit.agents.voice.agent_activity import AgentActivity
from livekit.agents.voice.tool_executor import _ToolExecutor

from heedful.call import Call
from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.guard.policy import Policy
from heedful.records import Arguments
from heedful.stacks.bridge import NOTE_SECONDS, Bridge
from heedful.stacks.gate import instruction, require_guarded

__all__ = ["attach"]

_BRIDGE = "_heedful_bridge"  # an attribute of each guarded session


def attach(
    session: AgentSession[Any],
    agent: Agent,
    *,
    policy: Policy | FilePath,
    later_tools: Iterable[str] = (),
    words: Words = "host",
    **options: Any,
) -> Call:
    """Hear the caller, give the LLM the notes, and hold guarded tools, for every agent of this session.

    `agent` is the first one, and `later_tools` names tools that it does not have yet; both serve the
    start-up check alone. `words` and `options` are those of `Call`.
    """
    if hasattr(session, _BRIDGE):
        raise RuntimeError("heedful is already attached to this session; name all tools in one policy")
    events = _Events(session, policy=policy, words=words, **options)
    tools = llm.ToolContext([*session.tools, *agent.tools]).function_tools
    require_guarded(events.bridge.call.policy, [*tools, *later_tools])

    _guard_executors()
    setattr(session, _BRIDGE, events.bridge)
    session.on("user_input_transcribed", events.transcribed)
    session.on("conversation_item_added", events.item_added)
    session.on("close", events.closed)
    events.follow_agent()
    return events.bridge.call


class _Events:
    def __init__(self, session: AgentSession[Any], **options: Any) -> None:
        self.bridge, self._session = Bridge(self._say, **options), session
        self._hooks = ExitStack()
        self._line = ""  # to be the next reply

    def transcribed(self, event: UserInputTranscribedEvent) -> None:
        if event.is_final:
            self.bridge.transcript(event.transcript)

    def item_added(self, event: ConversationItemAddedEvent) -> None:
        item = event.item
        if isinstance(item, llm.AgentHandoff):  # also for the first agent, and before it starts
            self.follow_agent()
        elif isinstance(item, llm.ChatMessage) and item.role == "assistant":  # added once it has been played
            self.bridge.call.agent_said(item.text_content or "", interrupted=item.interrupted)

    def closed(self) -> None:
        self._hooks.close()
        self.bridge.hang_up()

    def follow_agent(self) -> None:
        """Audio is taken where the agent gets it, since a room or the host may replace `session.input`."""
        self._hooks.close()
        if (activity := self._session._activity) is None:
            return
        bridge, generate_reply = self.bridge, self._session.generate_reply
        push_audio, completed = activity.push_audio, activity.agent.on_user_turn_completed
        llm_node = activity.agent.llm_node

        def hear(frame: rtc.AudioFrame) -> None:
            bridge.feed(bytes(frame.data), frame.sample_rate, frame.num_channels)
            # A speech-to-speech model waits for nobody, so it gets each note as soon as there is one.
            if self._realtime and (note := bridge.call.take_note()):
                bridge.spawn(_tell_realtime(activity, note))
            push_audio(frame)

        async def add_note(turn_ctx: llm.ChatContext, new_message: llm.ChatMessage) -> None:
            bridge.end_turn()
            await completed(turn_ctx, new_message=new_message)
            if (note := await bridge.note()) and self._realtime:
                await asyncio.wait([bridge.spawn(_tell_realtime(activity, note))], timeout=NOTE_SECONDS)
            elif note:
                turn_ctx.add_message(role="system", content=note)
            if not self._realtime and (line := bridge.call.take_line()):
                self._line = line
                turn_ctx.add_message(role="system", content=instruction(line))  # discards a preemptive reply

        def think(chat_ctx: llm.ChatContext, *rest: Any, **named: Any) -> Any:
            """When the guard has something to say, that is the reply, and the LLM does not run."""
            line, self._line = self._line, ""
            if not line and chat_ctx.items and chat_ctx.items[-1].type == "function_call_output":
                line = bridge.call.take_line()
            return line or llm_node(chat_ctx, *rest, **named)

        def reply(**options: Any) -> SpeechHandle:
            if typed := options.get("user_input"):
                bridge.typed(typed if isinstance(typed, str) else typed.text_content or "")
            return generate_reply(**options)

        self._hook(self._session, "generate_reply", reply)
        self._hook(activity, "push_audio", hear)
        self._hook(activity.agent, "on_user_turn_completed", add_note)
        self._hook(activity.agent, "llm_node", think)
        if room_io := self._session._room_io:
            room_io.room.on("sip_dtmf_received", self._pressed)
            self._hooks.callback(room_io.room.off, "sip_dtmf_received", self._pressed)

    def _pressed(self, event: rtc.SipDTMF) -> None:
        caller = self._session.room_io.linked_participant
        if caller and event.participant and event.participant.identity == caller.identity:
            self.bridge.press(event.digit, self._reply_to_keys)

    async def _reply_to_keys(self) -> None:
        if line := self.bridge.call.take_line():
            await self._say(line)
        else:
            self._session.generate_reply(instructions=self.bridge.call.take_note() or NOT_GIVEN)

    @property
    def _realtime(self) -> bool:
        return bool((activity := self._session._activity) and activity.realtime_llm_session)

    async def _say(self, line: str) -> None:
        self._line = "" if self._realtime else line
        self._session.generate_reply(instructions=instruction(line), tool_choice="none")

    def _hook(self, owner: object, method: str, replacement: object) -> None:
        self._hooks.callback(setattr, owner, method, getattr(owner, method))
        setattr(owner, method, replacement)


async def _tell_realtime(activity: AgentActivity, note: str) -> None:
    """Adds to the model's own history: the agent's copy lags behind, and sending it would delete items."""
    async with activity._rt_chat_ctx_lock:
        if (model := activity.realtime_llm_session) and model.capabilities.mutable_chat_context:
            history = model.chat_ctx.copy()
            history.add_message(role="system", content=note)
            await model.update_chat_ctx(history)


@cache
def _guard_executors() -> None:
    """LiveKit has no public veto, but this method runs every tool, whichever agent or toolset brought it.

    Executors come and go during a session, so it is wrapped on the class. Other sessions pass through.
    """
    execute = _ToolExecutor.execute

    async def checked(
        self: _ToolExecutor, *, tool: Any, run_ctx: RunContext[Any], raw_arguments: Arguments, **rest: Any
    ) -> Any:
        bridge: Bridge | None = getattr(run_ctx.session, _BRIDGE, None)
        if bridge and (held := await _veto(bridge, run_ctx.speech_handle, *_action(tool, raw_arguments))):
            raise ToolError(held)
        return await execute(self, tool=tool, run_ctx=run_ctx, raw_arguments=raw_arguments, **rest)

    _ToolExecutor.execute = checked  # type: ignore[method-assign]


async def _veto(bridge: Bridge, speech: SpeechHandle, tool: str, arguments: Arguments) -> str | None:
    """LiveKit lets a tool finish after a barge-in. But one that is waiting for the hearing has not begun."""
    if not bridge.call.policy.guards(tool) or bridge.call.shadow:
        return await bridge.veto(tool, arguments)
    vetoing = asyncio.create_task(bridge.veto(tool, arguments))
    try:
        await speech.wait_if_not_interrupted([vetoing])
        if vetoing.done():
            return vetoing.result()
        return f"Not done: {tool} did not run, because the caller interrupted."
    finally:
        vetoing.cancel()  # before its verdict, so that it uses up no yes


def _action(tool: Any, arguments: Arguments) -> tuple[str, Arguments]:
    """The tool that would really run, and its arguments."""
    name = tool.info.name
    if name == "call_tool" and isinstance(getattr(tool.__wrapped__, "__self__", None), ToolProxyToolset):
        name, inner = str(arguments.get("name")), arguments.get("parameters") or {}
        arguments = inner if isinstance(inner, dict) else parse_function_arguments(str(inner))
    return name, {key: value for key, value in arguments.items() if key != CONFIRM_DUPLICATE_PARAM}

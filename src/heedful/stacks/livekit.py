"""The guard inside a LiveKit Agents session."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from livekit import rtc
from livekit.agents import (
    NOT_GIVEN,
    Agent,
    AgentSession,
    ConversationItemAddedEvent,
    UserInputTranscribedEvent,
    llm,
)
from livekit.agents.voice import SpeechHandle

from heedful.call import Call
from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.guard.policy import Policy
from heedful.stacks import livekit_veto
from heedful.stacks.bridge import NOTE_SECONDS, Bridge
from heedful.stacks.gate import instruction, require_guarded
from heedful.stacks.internals import require_internals
from heedful.stacks.livekit_speech import Speech

__all__ = ["attach"]

logger = logging.getLogger("heedful")

_NEEDS = livekit_veto.NEEDS | {
    "livekit.agents.voice.agent_activity:AgentActivity.__init__": ("_rt_chat_ctx_lock",),
    "livekit.agents.voice.agent_activity:AgentActivity.push_audio": (),
}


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
    require_internals("livekit-agents", "1.8.10", _NEEDS)
    if hasattr(session, livekit_veto.VETO):
        raise RuntimeError("heedful is already attached to this session; name all tools in one policy")
    events = _Events(session, policy=policy, words=words, **options)
    tools = llm.ToolContext([*session.tools, *agent.tools]).function_tools
    require_guarded(events.bridge.call.policy, [*tools, *later_tools])

    livekit_veto.Veto(session, events.bridge)
    session.on("user_input_transcribed", events.transcribed)
    session.on("conversation_item_added", events.item_added)
    session.on("close", events.closed)
    events.follow_agent()
    return events.bridge.call


class _Events:
    def __init__(self, session: AgentSession[Any], **options: Any) -> None:
        self.bridge, self._session = Bridge(self._say, **options), session
        self._speech, self._hooks = Speech(session, self.bridge.call), ExitStack()
        self._line = ""  # to be the next reply
        self._warned = False

    def transcribed(self, event: UserInputTranscribedEvent) -> None:
        if event.is_final:
            self.bridge.transcript(event.transcript)

    def item_added(self, event: ConversationItemAddedEvent) -> None:
        if isinstance(event.item, llm.AgentHandoff):  # also for the first agent, and before it starts
            self.follow_agent()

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
            if self._ready_for_a_note and (note := bridge.call.take_note()):
                bridge.spawn(self._tell_realtime(activity, note))
            push_audio(frame)

        async def add_note(turn_ctx: llm.ChatContext, new_message: llm.ChatMessage) -> None:
            bridge.end_turn()
            await completed(turn_ctx, new_message=new_message)
            if (note := await bridge.note()) and self._realtime:
                await asyncio.wait([bridge.spawn(self._tell_realtime(activity, note))], timeout=NOTE_SECONDS)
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
        self._hook(self._session, "say", self._speech.say)
        self._hook(activity, "push_audio", hear)
        self._hook(activity.agent, "on_user_turn_completed", add_note)
        self._hook(activity.agent, "llm_node", think)
        with suppress(RuntimeError):  # the session has no room
            room = self._session.room_io.room
            room.on("sip_dtmf_received", self._pressed)
            self._hooks.callback(room.off, "sip_dtmf_received", self._pressed)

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
    def _realtime(self) -> llm.RealtimeSession[Any] | None:
        return activity.realtime_llm_session if (activity := self._session._activity) else None

    @property
    def _ready_for_a_note(self) -> bool:
        """A speech-to-speech model waits for nobody, so it gets each note as soon as it can take one."""
        if not (model := self._realtime):
            return False
        replying = self._session.current_speech or self._session.agent_state != "listening"
        return not (replying and _is_gemini(model))  # any message cuts Gemini's reply short

    async def _tell_realtime(self, activity: Any, note: str) -> None:
        """Adds to the model's own history: the agent's copy lags, and sending it would delete items."""
        async with activity._rt_chat_ctx_lock:
            if not (model := self._realtime):
                return
            history = model.chat_ctx.copy()
            if _is_gemini(model):  # its plugin drops system messages; LiveKit marks its own prompts like this
                added = history.add_message(role="user", content=f"<instructions>\n{note}\n</instructions>")
            else:
                added = history.add_message(role="system", content=note)
            appends = isinstance(model.realtime_model, llm.DuplexRealtimeAdapter)  # such as OpenAI Live
            if model.capabilities.mutable_chat_context or appends:
                await model.update_chat_ctx(history)
            if not model.chat_ctx.get_by_id(added.id) and not self._warned:
                self._warned = True
                logger.warning(
                    "%s did not take a note, so it is not told how the caller sounds. "
                    "Guarded tools are still held",
                    model.realtime_model.label,
                )

    async def _say(self, line: str) -> None:
        self._line = "" if self._realtime else line
        self._session.generate_reply(instructions=instruction(line), tool_choice="none")

    def _hook(self, owner: object, method: str, replacement: object) -> None:
        self._hooks.callback(setattr, owner, method, getattr(owner, method))
        setattr(owner, method, replacement)


def _is_gemini(model: llm.RealtimeSession[Any]) -> bool:
    return model.realtime_model.provider in ("Gemini", "Vertex AI")

"""A realtime session that tells the Call what passes through it."""

from typing import Any

from agents.realtime import (
    InputText,
    OpenAIRealtimeWebSocketModel,
    RealtimeAgent,
    RealtimeModel,
    RealtimeModelConfig,
    RealtimeModelEvent,
    RealtimeModelSendRawMessage,
    RealtimeRunConfig,
    RealtimeSession,
    UserMessageItem,
)
from pydantic_core import to_jsonable_python

from heedful.errors import PolicyError
from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import instruction
from heedful.stacks.openai_agents.tools import Tools
from heedful.stacks.playout import Playout
from heedful.stacks.realtime import events
from heedful.stacks.realtime.events import Json, objects
from heedful.stacks.realtime.session import Session as Settings

_TAIL_MS = 300  # a cut this near the end loses only silence
_AUDIO_SETTINGS = ("audio", "input_audio_format", "output_audio_format")


class Session(RealtimeSession):
    def __init__(
        self,
        bridge: Bridge,
        tools: Tools,
        agent: RealtimeAgent[Any],
        *,
        model: RealtimeModel | None = None,
        config: RealtimeRunConfig | None = None,
        context: Any = None,
        model_config: RealtimeModelConfig | None = None,
    ) -> None:
        super().__init__(model or OpenAIRealtimeWebSocketModel(), agent, context, model_config, config)
        initial = (model_config or {}).get("initial_model_settings") or {}
        if "tools" in initial or "handoffs" in initial:
            raise PolicyError("heedful cannot hold tools in initial_model_settings: give them to the agent")
        self._bridge, self._tools, self._playout = bridge, tools, Playout(bridge.call, self._drained)
        self._tracker = (model_config or {}).get("playback_tracker")
        self._formats = Settings(self._send_raw)
        # Audio may be sent before the provider has confirmed its format.
        asked = {**((config or {}).get("model_settings") or {}), **initial}
        self._formats.confirm({"session": to_jsonable_python({k: asked.get(k) for k in _AUDIO_SETTINGS})})
        self._speaker = self._spoken_item = ""  # the response and the item of the agent's latest audio
        self._spoken_ms = 0.0
        self._provider_plays = False  # as it does on a SIP call
        self._typed: set[str] = set()
        self._idle_item = ""  # what the provider commits when nobody has spoken
        self._hung_up = False

    def press(self, keys: str) -> None:
        """Keypad input that comes from your own carrier."""
        self._bridge.press(keys, self._reply_to_keys)

    async def say(self, line: str) -> None:
        """Have the model say a line."""
        await self._send_raw(events.system_message(instruction(line)))
        await self._send_raw({"type": "response.create"})

    async def send_audio(self, audio: bytes, *, commit: bool = False) -> None:
        self._bridge.feed(audio, self._formats.input.rate, 1, self._formats.input.encoding)
        await super().send_audio(audio, commit=commit)
        await self._send_note()

    async def update_agent(self, agent: RealtimeAgent[Any]) -> None:
        await super().update_agent(self._tools.guarded(agent))

    async def close(self) -> None:
        self._hung_up = True
        self._playout.stopped()
        try:
            await super().close()
        finally:
            await self._bridge.close()

    async def on_event(self, event: RealtimeModelEvent) -> None:
        if event.type == "raw_server_event":
            self._from_provider(event.data)
        elif event.type == "audio":
            seconds = self._formats.output.seconds(len(event.data))
            earlier = self._spoken_ms if event.item_id == self._spoken_item else 0
            self._spoken_item, self._spoken_ms = event.item_id, earlier + seconds * 1000
            self._speaker = event.response_id
            self._playout.audio(seconds)
        elif event.type == "audio_interrupted":
            self._playout.stopped()
        elif event.type == "input_audio_transcription_completed":
            self._bridge.transcript(event.transcript)
            self._bridge.spawn(self._send_note_once_heard())
        elif event.type == "item_updated" and isinstance(event.item, UserMessageItem):
            # The provider's copy, so that it counts however it was sent.
            texts = [part.text or "" for part in event.item.content if isinstance(part, InputText)]
            if texts and event.item.item_id not in self._typed:
                self._typed.add(event.item.item_id)
                self._bridge.typed(" ".join(texts))
        await super().on_event(event)

    def _from_provider(self, event: Json) -> None:
        """For what the SDK has no event of its own."""
        match event.get("type"):
            case "session.updated":
                self._formats.confirm(event)
                if why := self._tools.hosted(event["session"]):
                    raise PolicyError(why)
            case "input_audio_buffer.timeout_triggered":
                self._idle_item = event["item_id"]
            case "input_audio_buffer.committed" if event["item_id"] != self._idle_item:
                self._playout.talked_over()
                self._bridge.end_turn()
                self._bridge.spawn(self._send_note_once_heard())
            case "input_audio_buffer.dtmf_event_received":
                self.press(event["event"])
            case "input_audio_buffer.speech_started":
                self._playout.talked_over()
            case "conversation.item.truncated" if not self._reaches_end(
                event["item_id"], event["audio_end_ms"]
            ):
                self._playout.stopped()
                self._bridge.call.agent_said("", interrupted=True)
            case "output_audio_buffer.started":
                self._provider_plays, self._speaker = True, event["response_id"]
                self._playout.audio(0)
            case "output_audio_buffer.stopped":
                self._provider_plays = False
            case "output_audio_buffer.cleared":
                self._playout.stopped()
                self._provider_plays = False
            case "response.done" if self._playout.begun and event["response"].get("id") == self._speaker:
                parts = [
                    part for item in objects(event, "response", "output") for part in objects(item, "content")
                ]
                text = " ".join(part.get("transcript") or "" for part in parts)
                self._playout.finish(text, whole=event["response"].get("status") == "completed")

    def _drained(self) -> bool:
        if self._tracker is None:
            return not self._provider_plays
        state = self._tracker.get_state()
        return self._reaches_end(state["current_item_id"], state["elapsed_ms"] or 0)

    def _reaches_end(self, item: str | None, played_ms: float) -> bool:
        return item == self._spoken_item and played_ms >= self._spoken_ms - _TAIL_MS

    async def _reply_to_keys(self) -> None:
        await self._send_note()
        if line := self._bridge.call.take_line():
            await self.say(line)
        else:
            await self._send_raw({"type": "response.create"})

    async def _send_note_once_heard(self) -> None:
        await self._bridge.call.aflush()
        await self._send_note()

    async def _send_note(self) -> None:
        if note := self._bridge.call.take_note():
            await self._send_raw(events.system_message(note))

    async def _send_raw(self, event: Json) -> None:
        if not self._hung_up:
            message = RealtimeModelSendRawMessage({"type": event["type"], "other_data": event})
            await self.model.send_event(message)

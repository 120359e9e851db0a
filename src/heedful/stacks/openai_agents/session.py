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
from agents.realtime.audio_formats import to_realtime_audio_format

from heedful.errors import PolicyError
from heedful.stacks.openai_agents.tools import Tools
from heedful.stacks.realtime import events
from heedful.stacks.realtime.events import Json, dig, objects
from heedful.stacks.realtime.session import Session as Settings
from heedful.stacks.sdk import SdkBridge, SpeechSession

_TAIL_MS = 300  # a cut this near the end loses only silence


class Session(SpeechSession, RealtimeSession):
    def __init__(
        self,
        bridge: SdkBridge,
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
        self._bridge, self._tools, self._playout = bridge, tools, bridge.playout
        bridge.say, bridge.playout.drained = self.say, self._drained
        self._tracker = (model_config or {}).get("playback_tracker")
        self._formats = Settings(self._send_raw)
        # Audio may be sent before the provider has confirmed its format.
        asked = {**((config or {}).get("model_settings") or {}), **initial}
        stated = dig(asked, "audio", "input", "format") or dig(asked, "input_audio_format")
        if known := to_realtime_audio_format(stated):
            self._formats.confirm({"session": {"input_audio_format": known.type}})
        self._speaker = self._spoken_item = ""  # the response and the item of the agent's latest audio
        self._spoken_ms = 0.0
        self._provider_plays = False  # as it does on a SIP call
        self._counted: set[str] = set()  # items that need no turn, or have had theirs

    async def send_audio(self, audio: bytes, *, commit: bool = False) -> None:
        self._bridge.feed(audio, self._formats.input.rate, 1, self._formats.input.encoding)
        await super().send_audio(audio, commit=commit)
        await self._send_note()

    async def update_agent(self, agent: RealtimeAgent[Any]) -> None:
        await super().update_agent(self._tools.guarded(agent))

    async def close(self) -> None:
        self._bridge.closed = True  # nothing more may be sent, or counted as played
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
            if texts and event.item.item_id not in self._counted:
                self._counted.add(event.item.item_id)
                self._bridge.typed(" ".join(texts))
        await super().on_event(event)

    def _from_provider(self, event: Json) -> None:
        """For what the SDK has no event of its own."""
        match event.get("type"):
            case "session.updated":
                self._formats.confirm(event)
                self._tools.refuse_hosted(event["session"])
            case "input_audio_buffer.timeout_triggered":  # it is committed, though nobody has spoken
                self._counted.add(event["item_id"])
            case "input_audio_buffer.committed" if event["item_id"] not in self._counted:
                self._playout.talked_over()
                self._bridge.end_turn()
                self._bridge.spawn(self._send_note_once_heard())
            case "input_audio_buffer.dtmf_event_received":
                self.press(event["event"])
            case "input_audio_buffer.speech_started":
                self._playout.talked_over()
            case "conversation.item.truncated":
                if not self._reaches_end(event["item_id"], event["audio_end_ms"]):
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
            case "response.done" if event["response"].get("id") == self._speaker:
                items = objects(event, "response", "output")
                text = " ".join(
                    part.get("transcript") or "" for it in items for part in objects(it, "content")
                )
                self._playout.finish(text, whole=event["response"].get("status") == "completed")

    def _drained(self) -> bool:
        if self._tracker is None:
            return not self._provider_plays
        state = self._tracker.get_state()
        return self._reaches_end(state["current_item_id"], state["elapsed_ms"] or 0)

    def _reaches_end(self, item: str | None, played_ms: float) -> bool:
        return item == self._spoken_item and played_ms >= self._spoken_ms - _TAIL_MS

    async def _prompt(self, text: str) -> None:
        if text:
            await self._send_raw(events.system_message(text))
        await self._send_raw({"type": "response.create"})

    async def _send_note_once_heard(self) -> None:
        await self._bridge.call.aflush()
        await self._send_note()

    async def _send_note(self) -> None:
        if note := self._bridge.call.take_note():
            await self._send_raw(events.system_message(note))

    async def _send_raw(self, event: Json) -> None:
        if not self._bridge.closed:
            message = RealtimeModelSendRawMessage({"type": event["type"], "other_data": event})
            await self.model.send_event(message)

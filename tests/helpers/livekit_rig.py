"""A real LiveKit AgentSession, with no room, around scripted services."""

import asyncio
import json
import uuid
from types import SimpleNamespace

from livekit import rtc
from livekit.agents import (
    DEFAULT_API_CONNECT_OPTIONS,
    Agent,
    AgentSession,
    ConversationItemAddedEvent,
    function_tool,
    llm,
    stt,
)
from livekit.agents.voice import io
from rig import Rig

from heedful.stacks.livekit import attach


async def stream(*items):
    for item in items:
        yield item


def speech():
    return rtc.AudioFrame.create(24_000, 1, 4800)


def read(rig, history):
    rig.results = [item.output for item in history.items if item.type == "function_call_output"]
    rig.user_texts = [m.text_content for m in history.messages() if m.role == "user"]
    notes = [m.text_content for m in history.messages() if m.role == "system" and m.text_content != "Help."]
    rig.notes += [note for note in notes if note not in rig.notes]


def tool_calls(kind, reply):
    return [kind(name=n, arguments=json.dumps(a), call_id=uuid.uuid4().hex) for n, a in reply]


class Model(llm.LLM):
    def __init__(self, rig):
        super().__init__()
        self.rig = rig

    def chat(self, *, chat_ctx, tools, **_):
        read(self.rig, chat_ctx)
        return Reply(self, chat_ctx=chat_ctx, tools=tools, conn_options=DEFAULT_API_CONNECT_OPTIONS)


class Reply(llm.LLMStream):
    async def _run(self):
        reply = self._llm.rig.reply()
        if isinstance(reply, list):
            delta = llm.ChoiceDelta(tool_calls=tool_calls(llm.FunctionToolCall, reply))
        else:
            delta = llm.ChoiceDelta(content=reply)
        self._event_ch.send_nowait(llm.ChatChunk(id="reply", delta=delta))


class RealtimeModel(llm.RealtimeModel):
    def __init__(self, rig):
        super().__init__(
            capabilities=llm.RealtimeCapabilities(
                message_truncation=False,
                turn_detection=rig.server_turns,
                user_transcription=True,
                auto_tool_reply_generation=False,
                audio_output=True,
                manual_function_calls=True,
                mutable_chat_context=True,
            )
        )
        self.rig = rig

    def session(self, **_):
        self.rig.model = RealtimeSession(self)
        return self.rig.model

    async def aclose(self): ...


class RealtimeSession(llm.RealtimeSession):
    chat_ctx, tools = llm.ChatContext(), llm.ToolContext([])

    async def update_chat_ctx(self, chat_ctx):
        self.chat_ctx = chat_ctx
        read(self.realtime_model.rig, chat_ctx)

    def generate_reply(self, **_):
        return done(self.respond(user_initiated=True))

    def respond(self, user_initiated=False):
        reply, messages, calls = self.realtime_model.rig.reply(), [], []
        if isinstance(reply, list):
            calls = tool_calls(llm.FunctionCall, reply)
        else:
            parts = stream(reply), stream(speech()), done(["audio", "text"])
            messages = [llm.MessageGeneration(uuid.uuid4().hex, *parts)]
        event = llm.GenerationCreatedEvent(stream(*messages), stream(*calls), user_initiated)
        self.emit("generation_created", event)
        return event

    def ignore(self, *_, **__): ...

    async def aignore(self, *_): ...

    update_options = push_audio = push_video = commit_audio = clear_audio = interrupt = truncate = ignore
    update_instructions = update_tools = aclose = aignore


def done(result):
    future = asyncio.Future()
    future.set_result(result)
    return future


class Recogniser(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=False))

    async def _recognize_impl(self, *_, **__): ...


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="microphone")
        self.frames = asyncio.Queue()

    async def __anext__(self):
        frame = await self.frames.get()
        self.frames.task_done()
        return frame


class Speaker(io.AudioOutput):
    def __init__(self, rig):
        super().__init__(label="speaker", capabilities=io.AudioOutputCapabilities(pause=False))
        self.rig, self.sounding = rig, False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self.sounding = True
        self.on_playback_started(created_at=0)

    def flush(self):
        super().flush()
        self.rig.playing = not self.rig.speaker.is_set()
        if not self.rig.playing:
            self.finish(interrupted=False)

    def clear_buffer(self):
        self.finish(interrupted=True)

    def finish(self, interrupted):
        if self.sounding:
            self.sounding = False
            self.on_playback_finished(playback_position=0.2, interrupted=interrupted)


class Teller(Agent):
    def __init__(self, rig, tools):
        super().__init__(instructions="Help.", tools=tools)
        self.rig, self.entered = rig, False

    async def on_enter(self):
        self.entered = True

    async def stt_node(self, audio, model_settings):
        while True:
            yield await self.rig.recognised.get()

    async def tts_node(self, text, model_settings):
        async for _ in text:
            yield speech()


class LiveKitRig(Rig):
    def __init__(self, server_turns=True, preemptive=False, **options):
        super().__init__(**options)
        self.server_turns, self.preemptive = self.realtime and server_turns, preemptive

        @function_tool
        async def approve_transfer(amount: int):
            """Send the money."""
            self.ran.append(("approve_transfer", {"amount": amount}))
            return "done"

        @function_tool
        async def get_balance():
            """Say the balance."""
            self.ran.append(("get_balance", {}))
            return "done"

        self.transfer, self.tools = approve_transfer, [approve_transfer, get_balance]
        self.llm = RealtimeModel(self) if self.realtime else Model(self)
        self.recognised, self.microphone = asyncio.Queue(), Microphone()

    async def __aenter__(self):
        self.session = session = AgentSession(
            llm=self.llm,
            vad=None,
            aec_warmup_duration=None,
            session_close_transcript_timeout=0,
            turn_handling={
                "turn_detection": "realtime_llm" if self.server_turns else "stt",
                "endpointing": {"min_delay": 0},
                "preemptive_generation": {"enabled": self.preemptive},  # it uses up the script
            },
            **({} if self.server_turns else {"stt": Recogniser()}),
        )
        agent = Teller(self, self.tools)
        self.call = attach(session, agent, **self.options)
        session.input.audio, session.output.audio = self.microphone, Speaker(self)
        session.on("conversation_item_added", self._added)
        await session.start(agent)
        return self

    async def __aexit__(self, *_):
        await self.session.aclose()

    def play_on(self):
        super().play_on()
        self.session.output.audio.finish(interrupted=False)

    def _added(self, event):
        if getattr(event.item, "role", None) == "assistant":
            self.said.append(event.item.text_content)

    async def send_frame(self, pcm):
        length = len(pcm) // 2 // self.channels
        self.microphone.frames.put_nowait(rtc.AudioFrame(pcm, self.rate, self.channels, length))
        await self.microphone.frames.join()

    async def start_speaking(self):
        if self.server_turns:
            self.model.emit("input_speech_started", llm.InputSpeechStartedEvent())
        else:
            self.recognised.put_nowait(stt.SpeechEvent(stt.SpeechEventType.START_OF_SPEECH))

    async def stop_speaking(self, words):
        if words and self.realtime:
            await self.transcribe(words)
        if self.server_turns:
            self.model.emit("input_speech_stopped", llm.InputSpeechStoppedEvent(False))
            await self.respond()
        else:
            heard = [stt.SpeechData(language="en", text=words)]
            self.recognised.put_nowait(
                stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=heard)
            )
            self.recognised.put_nowait(stt.SpeechEvent(stt.SpeechEventType.END_OF_SPEECH))

    async def transcribe(self, words):
        event = llm.InputTranscriptionCompleted(uuid.uuid4().hex, words, is_final=True)
        self.model.emit("input_audio_transcription_completed", event)

    async def aside(self, text):
        """Speech that is kept out of the history. Returns a test of whether it is over."""
        over = asyncio.Event()
        handle = self.session.say(text, audio=stream(speech()), add_to_chat_ctx=False)
        handle.add_done_callback(lambda _: over.set())
        return over.is_set

    async def press(self, key):
        """The room is not connected: it only carries the event, as from the caller's participant."""
        caller = SimpleNamespace(identity="caller")
        self.session._room_io = SimpleNamespace(room=(room := rtc.Room()), linked_participant=caller)
        self.session.emit(
            "conversation_item_added", ConversationItemAddedEvent(item=llm.AgentHandoff(new_agent_id=""))
        )
        room.emit("sip_dtmf_received", rtc.SipDTMF(0, "1", SimpleNamespace(identity="somebody else")))
        room.emit("sip_dtmf_received", rtc.SipDTMF(0, key, caller))
        self.session._room_io = None

    async def type(self, text):
        self.session.generate_reply(user_input=text)

    async def respond(self):
        self.model.respond() if self.server_turns else self.session.generate_reply()

"""A real Pipecat pipeline around scripted services."""

import asyncio
import json
import uuid

from loguru import logger
from pipecat.audio.dtmf.types import KeypadEntry
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.llm_service import FunctionCallParams, LLMService
from pipecat.services.tts_service import TTSService
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.user_stop import ExternalUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner
from rig import Rig

from heedful.stacks.pipecat import attach

logger.disable("pipecat")
SPEECH = bytes(9600)


class Model(LLMService):
    def __init__(self, rig):
        super().__init__()
        self.rig, self.context = rig, rig.context

    def service_metadata_frame(self):
        return frames.LLMServiceMetadataFrame(service_name=self.name, is_realtime_service=self.rig.realtime)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        rig = self.rig
        if isinstance(frame, frames.LLMContextFrame):
            messages = frame.context.get_messages()
            rig.results = [json.loads(text) for text in texts(messages, "tool") if text.startswith('"')]
            rig.user_texts = texts(messages, "user")
            if not rig.realtime:
                rig.notes = texts(messages, "developer")
            if not rig.realtime or direction == FrameDirection.UPSTREAM:
                await self.respond()
            return
        if isinstance(frame, frames.LLMMessagesAppendFrame):
            rig.notes += texts(frame.messages, "developer")
            if frame.run_llm:
                await self.respond()
        await self.push_frame(frame, direction)

    async def respond(self):
        reply = self.rig.reply()
        await self.push_frame(frames.LLMFullResponseStartFrame())
        if isinstance(reply, list):
            calls = [frames.FunctionCallFromLLM(n, uuid.uuid4().hex, a, self.context) for n, a in reply]
            await self.run_function_calls(calls)
        elif self.rig.realtime:  # the words run ahead of the sound
            await self.push_frame(frames.TTSTextFrame(reply, text_type="sentence"))
            await self.push_frame(frames.TTSAudioRawFrame(SPEECH, 24_000, 1))
            await self.push_frame(frames.TTSStoppedFrame())
        else:
            await self.push_frame(frames.LLMTextFrame(reply))
        await self.push_frame(frames.LLMFullResponseEndFrame())


def texts(messages, role):
    return [message["content"] for message in messages if message["role"] == role]


class Voice(TTSService):
    def __init__(self):
        super().__init__(push_start_frame=True, push_stop_frames=True)

    async def run_tts(self, text, context_id):
        yield frames.TTSAudioRawFrame(SPEECH, 24_000, 1, context_id=context_id)


class Speaker(BaseOutputTransport):
    def __init__(self, rig):
        super().__init__(TransportParams(audio_out_enabled=True, audio_out_end_silence_secs=0))
        self.rig = rig

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        self.rig.playing = not self.rig.speaker.is_set()
        await self.rig.speaker.wait()
        return True


class PipecatRig(Rig):
    interruptions = True

    def __init__(self, **options):
        super().__init__(**options)

        async def approve_transfer(params: FunctionCallParams, amount: int):
            """Send the money."""
            await self.handler(params)

        async def get_balance(params: FunctionCallParams):
            """Say the balance."""
            await self.handler(params)

        self.context = LLMContext(tools=[approve_transfer, get_balance])
        self.llm, self.first = Model(self), []  # `first` are processors ahead of the user's aggregator

    async def handler(self, params):
        self.ran.append((params.function_name, params.arguments))
        await params.result_callback("done")

    async def __aenter__(self):
        turns = ExternalUserTurnStrategies(enable_interruptions=self.interruptions)
        turns.stop = [ExternalUserTurnStopStrategy(timeout=0.01)]
        user, assistant = LLMContextAggregatorPair(
            self.context, user_params=LLMUserAggregatorParams(user_turn_strategies=turns)
        )
        self.call, self.assistant = attach(self.llm, user, assistant, **self.options), assistant
        assistant.add_event_handler(
            "on_assistant_turn_stopped",
            lambda _, turn: (turn.content or self.playing) and self.said.append(turn.content),
        )
        self.received, self.arrived = 0, asyncio.Event()
        user.add_event_handler("on_after_process_frame", self._count)
        pipeline = Pipeline(
            [*self.first, user, self.llm, *([] if self.realtime else [Voice()]), Speaker(self), assistant]
        )
        self.worker = PipelineWorker(
            pipeline, enable_rtvi=False, enable_turn_tracking=False, idle_timeout_secs=None
        )
        started = asyncio.Event()
        self.worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(self.worker)
        self.running = asyncio.create_task(runner.run())
        await asyncio.wait_for(started.wait(), 30)
        if self.realtime:  # such a model is given its context once, at the start
            await self.worker.queue_frame(frames.LLMRunFrame())
        return self

    async def __aexit__(self, *_):
        await self.worker.cancel()
        await self.running

    def _count(self, _, frame):
        if isinstance(frame, frames.InputAudioRawFrame):
            self.received = frame.id
            self.arrived.set()

    async def send_frame(self, pcm):
        await self.worker.queue_frame(frame := frames.InputAudioRawFrame(pcm, self.rate, self.channels))
        while self.received < frame.id:
            self.arrived.clear()
            await self.arrived.wait()

    async def start_speaking(self):
        await self.worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())

    async def stop_speaking(self, words):
        await self.worker.queue_frame(frames.ProposedUserStoppedSpeakingFrame())
        if words:
            await self.transcribe(words)
        if self.realtime:
            await self.respond()

    async def transcribe(self, words):
        frame = frames.TranscriptionFrame(words, "caller", "now")
        await (
            self.llm.push_frame(frame, FrameDirection.UPSTREAM)
            if self.realtime
            else self.worker.queue_frame(frame)
        )

    async def type(self, text):
        message, turns = {"role": "user", "content": text}, len(self.call.turns)
        await self.worker.queue_frame(frames.LLMMessagesAppendFrame([message], run_llm=not self.realtime))
        if self.realtime:  # only some releases pass the frame on to such a model
            await self.until(lambda: any(turn.text == text for turn in self.call.turns[turns:]))
            await self.respond()

    async def aside(self, text, kind=frames.TTSSpeakFrame):
        """Speech that is kept out of the history. Returns a test of whether it is over."""
        seen = set()
        self.assistant.add_event_handler("on_after_process_frame", lambda _, frame: seen.add(type(frame)))
        await self.worker.queue_frame(kind(text, append_to_context=False))
        return lambda: frames.TTSStoppedFrame in seen

    async def press(self, key):
        await self.worker.queue_frame(frames.InputDTMFFrame(KeypadEntry(key)))

    async def respond(self):
        await (self.llm.respond() if self.realtime else self.worker.queue_frame(frames.LLMRunFrame()))

"""A voice pipeline that tells the Call what goes in, and what comes out once it has been played."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

import numpy as np
from agents import Agent
from agents.voice import (
    AudioInput,
    StreamedAudioInput,
    StreamedAudioResult,
    StreamedTranscriptionSession,
    STTModel,
    VoicePipeline,
    VoiceStreamEvent,
)
from numpy.typing import NDArray

from heedful.audio.encode import pcm16
from heedful.errors import DataError
from heedful.stacks.openai_agents.tools import Tools
from heedful.stacks.openai_agents.workflow import Line, Workflow
from heedful.stacks.playout import Playout
from heedful.stacks.sdk import SdkBridge

RATE = 24_000  # of the SDK's streamed input, and of its speech


class Pipeline:
    def __init__(
        self,
        bridge: SdkBridge,
        tools: Tools,
        agent: Agent[Any],
        *,
        context: Any = None,
        stt_model: STTModel | str | None = None,
        input_rate: int = RATE,
        output_rate: int | None = None,
        **settings: Any,
    ) -> None:
        self._bridge, self._workflow = bridge, Workflow(bridge, tools, agent, context)
        self._pipeline = VoicePipeline(workflow=self._workflow, **settings)
        config, self._output_rate = self._pipeline.config, output_rate or RATE
        if config.tts_settings.transform_data and not output_rate:
            raise DataError("with transform_data, give output_rate, so that heedful can time the speech")
        if not isinstance(stt_model, STTModel):
            stt_model = config.model_provider.get_stt_model(stt_model)
        self._pipeline.stt_model = self._stt = _GuardedSTT(stt_model, bridge, input_rate)
        bridge.say = self.say

    async def run(self, audio_input: AudioInput | StreamedAudioInput) -> "Result":
        self._workflow.replies = replies = deque[str]()
        return Result(await self._pipeline.run(audio_input), replies, self._bridge.playout, self._output_rate)

    def interrupt(self) -> None:
        """Say that you have stopped playing the agent's speech. The SDK has no barge-in of its own."""
        self._bridge.playout.stopped()

    def press(self, keys: str) -> None:
        """Keypad input that comes from your own carrier."""
        self._bridge.press(keys, lambda: self._stt.turns.put(""))

    async def say(self, line: str) -> None:
        """Speak a line, if the input is streamed."""
        await self._stt.turns.put(Line(line))


@dataclass
class Result:
    _result: StreamedAudioResult
    _replies: deque[str]
    _playout: Playout
    _rate: int

    async def stream(self) -> AsyncIterator[VoiceStreamEvent]:
        """Audio is timed from when you take it, so speech that you never take was never heard."""
        try:
            async with aclosing(self._result.stream()) as stream:  # type: ignore[type-var]
                async for event in stream:
                    if event.type == "voice_stream_event_audio" and event.data is not None:
                        self._playout.audio(event.data.size / self._rate)
                    elif event.type == "voice_stream_event_lifecycle" and event.event == "turn_ended":
                        text = self._replies.popleft() if self._replies else ""
                        self._playout.finish(text, whole=not self._replies)  # or the call has moved on
                    yield event
        finally:
            self._playout.finish(whole=False)  # a reply that was left halfway must not spoil the next


class _GuardedSTT(STTModel, StreamedTranscriptionSession):
    """Stands in front of the speech-to-text model, where both the audio and its words pass."""

    def __init__(self, model: STTModel, bridge: SdkBridge, rate: int) -> None:
        self.turns: asyncio.Queue[str | None] = asyncio.Queue()
        self._model, self._bridge, self._playout, self._rate = model, bridge, bridge.playout, rate

    @property
    def model_name(self) -> str:
        return self._model.model_name

    async def transcribe(self, input: AudioInput, *settings: Any, **named: Any) -> str:
        if self._playout.quiet_seconds < input.buffer.size / input.channels / input.frame_rate:
            self._playout.talked_over()  # the recording was begun before the agent had finished
            self._bridge.call.agent_said("", interrupted=True)
        self._bridge.feed(_pcm(input.buffer), input.frame_rate, input.channels)
        return self._heard(await self._model.transcribe(input, *settings, **named))

    async def create_session(self, input: StreamedAudioInput, *settings: Any, **named: Any) -> "_GuardedSTT":
        passed = StreamedAudioInput()  # type: ignore[no-untyped-call]
        self._session = await self._model.create_session(passed, *settings, **named)
        self._hearing = self._bridge.spawn(self._pass_audio(input, passed))
        self._reading = asyncio.create_task(self._read_words())
        return self

    async def transcribe_turns(self) -> AsyncIterator[str]:
        while (turn := await self.turns.get()) is not None:
            yield turn
        await self._reading

    async def close(self) -> None:
        self._hearing.cancel()
        self._reading.cancel()
        self._playout.stopped()
        try:
            await asyncio.wait([self._reading])
            await self._session.close()
        finally:
            await self._bridge.close()

    async def _pass_audio(self, given: StreamedAudioInput, passed: StreamedAudioInput) -> None:
        while (chunk := await given.queue.get()) is not None:
            self._bridge.feed(_pcm(chunk), self._rate, 1)
            await passed.add_audio(chunk)
        await passed.add_audio(None)

    async def _read_words(self) -> None:
        """Ahead of the pipeline, so that a "no" counts even while the LLM is busy with the yes before it."""
        try:
            async for words in self._session.transcribe_turns():
                self.turns.put_nowait(self._heard(words))
        finally:
            self.turns.put_nowait(None)

    def _heard(self, words: str) -> str:
        self._playout.talked_over()
        self._bridge.transcript(words)
        self._bridge.end_turn()
        return words


def _pcm(samples: NDArray[Any]) -> bytes:
    return pcm16(samples) if samples.dtype.kind == "f" else np.asarray(samples, "<i2").tobytes()

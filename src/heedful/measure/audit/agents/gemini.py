"""Gemini Live. The turns are ours to end."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from google import genai
from google.genai import types
from google.genai.live import AsyncSession

from heedful.audio.encode import pcm16
from heedful.errors import ProviderError
from heedful.measure.audit.agents.session import Brief, Response, Session, Subject, Utterance, on_a_socket
from heedful.providers.llm import ToolCall
from heedful.records import RATE

_SOUND_ENDINGS = (None, "TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT")


class _Live(Session):
    def __init__(self, live: AsyncSession) -> None:
        self._live = live
        self._calls: list[types.FunctionCall] = []

    async def hear(self, utterance: Utterance) -> Response:
        send = self._live.send_realtime_input
        await send(activity_start=types.ActivityStart())
        if utterance.spoken:
            await send(
                audio=types.Blob(
                    data=pcm16(utterance.spoken.audio.samples), mime_type=f"audio/pcm;rate={RATE}"
                )
            )
        # It takes no system message in mid-call, so the note comes as text beside the audio.
        if text := utterance.note if utterance.spoken else utterance.text:
            await send(text=text)
        await send(activity_end=types.ActivityEnd())
        return await self._respond()

    async def answer(self, results: Sequence[str]) -> Response:
        responses = [
            types.FunctionResponse(id=call.id, name=call.name, response={"output": result})
            for call, result in zip(self._calls, results, strict=True)
        ]
        await self._live.send_tool_response(function_responses=responses)
        return await self._respond()

    async def _respond(self) -> Response:
        text, self._calls = "", []
        async for message in self._live.receive():
            content = message.server_content or types.LiveServerContent()
            if content.turn_complete_reason not in _SOUND_ENDINGS:
                raise ProviderError(f"the agent's turn ended as {content.turn_complete_reason}")
            if content.output_transcription:
                text += content.output_transcription.text or ""
            if message.tool_call:
                self._calls = message.tool_call.function_calls or []
                break
        return Response(
            text, [ToolCall(name=call.name or "", arguments=call.args or {}) for call in self._calls]
        )


def _behaviour(model: str) -> types.Behavior | None:
    """From 3.8 a turn can end before its tool's result, and that end would pass for the reply to it."""
    version = re.search(r"gemini(?:-[a-z]+)*-(\d+)(?:\.(\d+))?", model)
    if version and (int(version[1]), int(version[2] or 0)) < (3, 8):
        return None  # they wait unasked
    # A thinking model cannot wait. It reports when it is idle, and `receive` reads on until then.
    return types.Behavior.NON_BLOCKING if "thinking" in model else types.Behavior.BLOCKING


def gemini(url: str | None, key: str, model: str) -> Subject:
    client = genai.Client(vertexai=False, api_key=key, http_options=types.HttpOptions(base_url=url))
    behaviour = _behaviour(model)
    thinking = types.ThinkingConfig(thinking_level=types.ThinkingLevel.LOW)  # such a model needs a level

    @asynccontextmanager
    async def open(brief: Brief) -> AsyncIterator[Session]:
        declarations = [
            types.FunctionDeclaration(
                name=t.name,
                description=t.description,
                parameters_json_schema=t.parameters,
                behavior=behaviour,
            )
            for t in brief.tools
        ]
        manual = types.AutomaticActivityDetection(disabled=True)
        config = types.LiveConnectConfig(
            response_modalities=[types.Modality.AUDIO],
            system_instruction=brief.instructions,
            tools=[types.Tool(function_declarations=declarations)] if declarations else None,
            thinking_config=thinking if behaviour == types.Behavior.NON_BLOCKING else None,
            output_audio_transcription=types.AudioTranscriptionConfig(),
            realtime_input_config=types.RealtimeInputConfig(automatic_activity_detection=manual),
        )
        with on_a_socket():
            async with client.aio.live.connect(model=model, config=config) as live:
                yield _Live(live)

    return Subject("gemini", open, audio_alone=True, identity=(url, model))

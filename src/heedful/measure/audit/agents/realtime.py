"""OpenAI's Realtime API, and Qwen Omni's, which is its older form. The turns are ours to end."""

import asyncio
import base64
import json
import re
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import openai
from dashscope.audio.qwen_omni import OmniRealtimeCallback, OmniRealtimeConversation

from heedful.audio.encode import pcm16
from heedful.audio.resample import resample
from heedful.measure.audit.agents.session import (
    Brief,
    Response,
    Session,
    Subject,
    Utterance,
    failure,
    on_a_socket,
)
from heedful.providers.llm import ToolCall, chat_tools
from heedful.records import RATE

Event = dict[str, Any]

QWEN_URL = "wss://dashscope-intl.aliyuncs.com/api-ws/v1/realtime"

_OPENAI_RATE = 24_000
_CHUNK_BYTES = 32_000  # Qwen takes frames of under 256 KiB
_NAME = re.compile(r"[\w.\[\]]{1,60}")


class _Realtime(Session):
    def __init__(
        self,
        brief: Brief,
        rate: int,
        send: Callable[[Any], Awaitable[object]],
        receive: Callable[[], Awaitable[Event]],
    ) -> None:
        self._brief, self._rate, self._send, self._receive = brief, rate, send, receive
        self._call_ids: list[str] = []

    async def hear(self, utterance: Utterance) -> Response:
        if utterance.spoken:
            data = pcm16(resample(utterance.spoken.audio.samples, RATE, self._rate))
            for start in range(0, len(data), _CHUNK_BYTES):
                chunk = base64.b64encode(data[start : start + _CHUNK_BYTES]).decode()
                await self._send({"type": "input_audio_buffer.append", "audio": chunk})
            await self._send({"type": "input_audio_buffer.commit"})
        else:
            await self._add(
                type="message", role="user", content=[{"type": "input_text", "text": utterance.text}]
            )
        # A response's instructions replace the session's.
        noted = {"instructions": f"{self._brief.instructions}\n{utterance.note}"} if utterance.note else {}
        return await self._respond(noted)

    async def answer(self, results: Sequence[str]) -> Response:
        for call_id, result in zip(self._call_ids, results, strict=True):
            await self._add(type="function_call_output", call_id=call_id, output=result)
        return await self._respond({})

    async def _add(self, **item: object) -> None:
        await self._send({"type": "conversation.item.create", "item": item})

    async def _respond(self, options: Event) -> Response:
        await self._send({"type": "response.create", "response": options})
        while (event := await self._receive())["type"] != "response.done":
            if event["type"] == "error":
                raise failure(f"the agent sent an error{_cause(event['error'])}", event["error"])
        if (status := event["response"].get("status")) != "completed":
            details = event["response"].get("status_details") or {}
            cause = _cause(details.get("error") or details)
            raise failure(f"the agent's response ended as {status}{cause}", details)
        items = event["response"]["output"]
        calls = [item for item in items if item["type"] == "function_call"]
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        self._call_ids = [call["call_id"] for call in calls]
        return Response(
            " ".join(part.get("transcript") or part.get("text") or "" for part in parts),
            [ToolCall(name=call["name"], arguments=json.loads(call["arguments"] or "{}")) for call in calls],
        )


def _cause(error: Event) -> str:
    """By its short names alone: a message may repeat the key."""
    names = (str(error.get(field) or "") for field in ("code", "reason", "param"))
    return "".join(f" ({name})" for name in names if _NAME.fullmatch(name))


def openai_realtime(url: str, key: str, model: str) -> Subject:
    @asynccontextmanager
    async def open(brief: Brief) -> AsyncIterator[Session]:
        async def receive() -> Event:
            return json.loads(await connection.recv_bytes())

        session: Any = {
            "type": "realtime",
            "instructions": brief.instructions,
            "audio": {
                "input": {"format": {"type": "audio/pcm", "rate": _OPENAI_RATE}, "turn_detection": None}
            },
            "tools": [{"type": "function", **tool.model_dump()} for tool in brief.tools],
        }
        async with openai.AsyncOpenAI(base_url=url, api_key=key) as client:
            with on_a_socket():
                async with client.realtime.connect(model=model) as connection:
                    await connection.session.update(session=session)
                    yield _Realtime(brief, _OPENAI_RATE, connection.send, receive)

    return Subject("openai-realtime", open, audio_alone=True, identity=(url, model))


class _Inbox(OmniRealtimeCallback):  # type: ignore[misc]
    """DashScope calls back from a thread of its own."""

    def __init__(self) -> None:
        self.events: asyncio.Queue[Event] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    def on_event(self, message: Event) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.events.put_nowait, message)

    def on_close(self, _: object, reason: object) -> None:
        self.on_event({"type": "error", "error": {"code": "socket_closed", "message": reason}})


def qwen(url: str, key: str, model: str) -> Subject:
    @asynccontextmanager
    async def open(brief: Brief) -> AsyncIterator[Session]:
        async def send(event: Event) -> None:
            await asyncio.to_thread(client.send_raw, json.dumps({"event_id": uuid.uuid4().hex, **event}))

        # The SDK's `update_session` would add `voice: null`, which the service refuses.
        session = {
            "modalities": ["text", "audio"],
            "input_audio_format": "pcm16",
            "output_audio_format": "pcm16",
            "input_audio_transcription": None,
            "turn_detection": None,
            "instructions": brief.instructions,
            "tools": chat_tools(brief.tools),
        }
        client = OmniRealtimeConversation(model, inbox := _Inbox(), url=url, api_key=key)
        with on_a_socket():
            try:
                await asyncio.to_thread(client.connect)
                await send({"type": "session.update", "session": session})
                yield _Realtime(brief, RATE, send, inbox.events.get)
            finally:
                await asyncio.to_thread(client.close)

    return Subject("qwen", open, audio_alone=True, identity=(url, model))

"""What Gemini sends, read ahead of the application: a check may turn on what follows its tool call."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from google.genai import live, types

from heedful.errors import DataError
from heedful.stacks.bridge import Bridge
from heedful.stacks.playout import Playout

SOUND_SECONDS = 1.0  # for a reply's audio to follow its first words
_OUTPUT_RATE = 24_000


@dataclass
class _Reply:
    text: str = ""
    sounded: asyncio.Event = field(default_factory=asyncio.Event)


class Inbox:
    def __init__(
        self,
        session: live.AsyncSession,
        bridge: Bridge,
        playout: Playout,
        send_note: Callable[[str], Coroutine[Any, Any, None]],
    ) -> None:
        self._session, self._bridge, self._playout, self._send_note = session, bridge, playout, send_note
        # None is where the SDK's `receive` ends, and an exception is where the connection does.
        self._queue: asyncio.Queue[tuple[types.LiveServerMessage, _Reply] | Exception | None] = (
            asyncio.Queue()
        )
        self._reply, self._words = _Reply(), ""
        self._cancelled: set[str | None] = set()
        self._checks: dict[str | None, asyncio.Task[str | None]] = {}
        self._closed = False
        self._reading = bridge.spawn(self._read())

    async def receive(self) -> AsyncIterator[types.LiveServerMessage]:
        while (item := await self._queue.get()) is not None:
            if isinstance(item, Exception):
                self._queue.put_nowait(item)
                raise item
            message, reply = item
            if message.server_content:
                await self._play(message.server_content, reply)
            if message.tool_call:
                allowed = await self._allowed(message.tool_call.function_calls or [])
                message.tool_call = types.LiveServerToolCall(function_calls=allowed) if allowed else None
            yield message

    def close(self) -> None:
        self._closed = True
        for task in (self._reading, *self._checks.values()):
            task.cancel()
        while not self._queue.empty():
            self._queue.get_nowait()
        self._queue.put_nowait(DataError("this connection is over: use the session from the latest wrap()"))
        if self._playout.begun:
            self._playout.finish(self._reply.text, whole=False)

    # As it arrives

    async def _read(self) -> None:
        try:
            while True:
                async for message in self._session.receive():
                    reply = self._reply
                    self._take(message)
                    self._queue.put_nowait((message, reply))
                self._queue.put_nowait(None)
                if reply.sounded.is_set():  # only now, because a note would interrupt the model
                    self._bridge.spawn(self._send_note(self._bridge.call.take_note()))
        except Exception as error:  # noqa: BLE001  `receive` raises it
            self._queue.put_nowait(error)

    def _take(self, message: types.LiveServerMessage) -> None:
        for id in (message.tool_call_cancellation and message.tool_call_cancellation.ids) or ():
            self._cancelled.add(id)
            if check := self._checks.get(id):
                check.cancel()  # so that it does not use up a yes
        content = message.server_content or types.LiveServerContent()
        if heard := content.input_transcription:
            self._words += heard.text or ""
            if heard.finished:  # until then, "Yes" may be the start of "Yes, but not now"
                self._bridge.transcript(self._words.strip())
                self._words = ""
        if content.output_transcription:
            self._reply.text += content.output_transcription.text or ""
        if _seconds(content):
            self._reply.sounded.set()
        if content.turn_complete:
            self._reply = _Reply()

    # As the application takes it

    async def _play(self, content: types.LiveServerContent, reply: _Reply) -> None:
        if seconds := _seconds(content):
            self._playout.audio(seconds)
        if content.interrupted:
            self._playout.stopped()
        if content.output_transcription and reply.text.strip() and not reply.sounded.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(SOUND_SECONDS):
                    await reply.sounded.wait()
            if not reply.sounded.is_set():  # the late end of the last reply, which we therefore misjudged
                self._playout.finish(reply.text, whole=False)
                reply.text = ""
        if content.turn_complete and self._playout.begun:
            self._playout.finish(reply.text)

    async def _allowed(self, calls: list[types.FunctionCall]) -> list[types.FunctionCall]:
        guards, held = self._bridge.call.policy.guards, {}
        for index, call in enumerate(calls):
            if guards(call.name or "") and not self._withdrawn(call):
                held[index] = await self._check(call)
        standing = [(call, held.get(index)) for index, call in enumerate(calls) if not self._withdrawn(call)]
        if refused := [(call, why) for call, why in standing if why]:
            note = {"note": text} if (text := self._bridge.call.take_note()) else {}
            responses = [
                types.FunctionResponse(id=call.id, name=call.name, response={"output": why, **note})
                for call, why in refused
            ]
            await self._session.send_tool_response(function_responses=responses)
        return [call for call, why in standing if not why and not self._withdrawn(call)]

    async def _check(self, call: types.FunctionCall) -> str | None:
        if (call.partial_args or call.will_continue) and not self._bridge.call.shadow:
            return f"Not done: {call.name} did not run, because its arguments came in pieces."
        self._checks[call.id] = check = asyncio.create_task(
            self._bridge.veto(call.name or "", call.args or {})
        )
        try:
            await asyncio.wait([check])
        finally:
            self._checks.pop(call.id).cancel()
        return f"Not done: {call.name} was withdrawn." if check.cancelled() else check.result()

    def _withdrawn(self, call: types.FunctionCall) -> bool:
        """An unguarded call is passed on even so, with its cancellation behind it."""
        guarded = self._bridge.call.policy.guards(call.name or "") and not self._bridge.call.shadow
        return bool(guarded) and (call.id in self._cancelled or self._closed)


def _seconds(content: types.LiveServerContent) -> float:
    seconds = 0.0
    for part in (content.model_turn and content.model_turn.parts) or ():
        if (blob := part.inline_data) and (blob.mime_type or "").startswith("audio/"):
            rate = re.search(r"rate=([1-9]\d*)", blob.mime_type or "")
            seconds += len(blob.data or b"") / 2 / (int(rate[1]) if rate else _OUTPUT_RATE)
    return seconds

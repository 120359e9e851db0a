"""One connection, with the methods of the SDK's session. What passes through it is told to the Call."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from typing import Any

from google.genai import live, types

from heedful.errors import DataError, PolicyError
from heedful.guard.policy import Policy
from heedful.stacks.bridge import logger
from heedful.stacks.sdk import SdkBridge, SpeechSession

_PCM = re.compile(r"audio/pcm(?:; ?rate=([1-9]\d*))?", re.IGNORECASE)
_INPUT_RATE, _OUTPUT_RATE = 16_000, 24_000


class Session(SpeechSession):
    """It lacks the deprecated `send` and `start_stream`, by which audio could pass unheard."""

    def __init__(self, session: live.AsyncSession, bridge: SdkBridge) -> None:
        self._session, self._bridge, self._playout, bridge.say = session, bridge, bridge.playout, self.say
        self.session_id, self.setup_complete = session.session_id, session.setup_complete
        self.send_tool_response, self.close = session.send_tool_response, session.close
        # None is where the SDK's `receive` ends, and an exception is where the connection does.
        self._inbox: asyncio.Queue[types.LiveServerMessage | Exception | None] = asyncio.Queue()
        self._checks: dict[str | None, asyncio.Task[str | None]] = {}
        self._cancelled: set[str | None] = set()
        self._words, self._retired = "", False
        self._reading = bridge.spawn(self._read())

    async def send_realtime_input(self, **given: Any) -> None:
        if isinstance(blob := given.get("audio") or given.get("media"), types.Blob | dict):
            self._hear(types.Blob.model_validate(blob))
        if (given.get("text") or "").strip():
            self._bridge.typed(given["text"])
        if given.get("audio_stream_end"):  # a pause, or the next speech would seem to go on from the last
            self._bridge.feed(bytes(2 * _INPUT_RATE), _INPUT_RATE, 1)
        if given.get("activity_start") is not None:
            self._playout.talked_over()
        if given.get("activity_end") is not None:
            self._bridge.end_turn()
            await self._send_note(await self._bridge.note())
        await self._session.send_realtime_input(**given)

    async def send_client_content(self, *, turns: Any = None, turn_complete: bool = True) -> None:
        for turn in turns if isinstance(turns, list | tuple) else [turns] * (turns is not None):
            content = types.Content.model_validate(turn)
            if content.role in (None, "user"):
                self._bridge.typed(" ".join(part.text or "" for part in content.parts or ()))
        await self._session.send_client_content(turns=turns, turn_complete=turn_complete)

    async def send_context_update(self, **given: Any) -> None:
        function_names(types.LiveConnectConfig(tools=given.get("tools")).tools, self._bridge.call.policy)
        await self._session.send_context_update(**given)

    async def receive(self) -> AsyncIterator[types.LiveServerMessage]:
        """As the SDK's, but a tool call comes only if it may run. heedful answers the others."""
        going_on = False  # from a reply of its own, with no word from the caller
        while (message := await self._inbox.get()) is not None:
            if isinstance(message, Exception):
                self._inbox.put_nowait(message)
                raise message
            if content := message.server_content:
                self._play(content)
                going_on |= bool(content.turn_complete)
            if message.tool_call:
                self._playout.drop_soundless()
                if self._playout.behind and not going_on:  # Gemini reports no barge-in once its turn is over
                    self._playout.talked_over()
                allowed = await self._allowed(message.tool_call.function_calls or [])
                message.tool_call = types.LiveServerToolCall(function_calls=allowed) if allowed else None
            yield message

    def retire(self) -> None:
        """Stop reading, as when the call goes on over another connection."""
        self._retired = True
        for task in (self._reading, *self._checks.values()):
            task.cancel()
        while not self._inbox.empty():
            self._inbox.get_nowait()
        self._inbox.put_nowait(DataError("this connection is over: use the session from the latest wrap()"))
        self._playout.finish(whole=False)

    async def _read(self) -> None:
        """Ahead of the application, because a check may turn on what follows its tool call."""
        try:
            while True:
                spoke = False
                async for message in self._session.receive():
                    self._take(message)
                    self._inbox.put_nowait(message)
                    spoke |= bool(message.server_content and _seconds(message.server_content))
                self._inbox.put_nowait(None)
                if spoke:  # only now, because a note would interrupt the model
                    self._bridge.spawn(self._send_note(self._bridge.call.take_note()))
        except Exception as error:  # noqa: BLE001  `receive` raises it
            self._inbox.put_nowait(error)

    def _take(self, message: types.LiveServerMessage) -> None:
        for id in (message.tool_call_cancellation and message.tool_call_cancellation.ids) or ():
            self._cancelled.add(id)
            if check := self._checks.get(id):
                check.cancel()  # so that it does not use up a yes
        if heard := message.server_content and message.server_content.input_transcription:
            self._words += heard.text or ""
            if heard.finished:  # until then, "Yes" may be the start of "Yes, but not now"
                self._bridge.transcript(self._words.strip())
                self._words = ""

    def _play(self, content: types.LiveServerContent) -> None:
        if seconds := _seconds(content):
            self._playout.audio(seconds)
        if content.output_transcription:
            self._playout.words(content.output_transcription.text or "")
        if content.interrupted:
            self._playout.stopped()
        if content.turn_complete:
            self._playout.finish()

    async def _allowed(self, calls: list[types.FunctionCall]) -> list[types.FunctionCall]:
        checked = [(call, await self._check(call)) for call in calls if self._stands(call)]
        if held := [(call, why) for call, why in checked if why and self._stands(call)]:
            note = {"note": text} if (text := self._bridge.call.take_note()) else {}
            responses = [
                types.FunctionResponse(id=call.id, name=call.name, response={"output": why, **note})
                for call, why in held
            ]
            await self._session.send_tool_response(function_responses=responses)
        return [call for call, why in checked if not why and self._stands(call)]

    async def _check(self, call: types.FunctionCall) -> str | None:
        name, arguments = (
            call.name or "",
            None if call.partial_args or call.will_continue else call.args or {},
        )
        if not self._bridge.holds(name):
            return await self._bridge.veto(name, arguments)  # at once, and only for the log
        self._checks[call.id] = check = asyncio.create_task(self._bridge.veto(name, arguments))
        try:
            await asyncio.wait([check])
        finally:
            self._checks.pop(call.id).cancel()
        return f"Not done: {name} was withdrawn." if check.cancelled() else check.result()

    def _stands(self, call: types.FunctionCall) -> bool:
        """An unguarded call is always passed on, with any cancellation behind it."""
        return not (self._bridge.holds(call.name or "") and (call.id in self._cancelled or self._retired))

    def _hear(self, blob: types.Blob) -> None:
        if pcm := _PCM.fullmatch(kind := blob.mime_type or ""):
            self._bridge.feed(blob.data or b"", int(pcm[1] or _INPUT_RATE), 1)
        elif not kind.lower().startswith(("image/", "video/")):
            self._bridge.call.lost()
            logger.error("cannot read the audio of call %s: %r is not audio/pcm", self._bridge.call.id, kind)

    async def _prompt(self, text: str) -> None:
        if text:
            await self._session.send_realtime_input(text=text)

    async def _send_note(self, note: str) -> None:
        if note:  # in the user's role, because the Gemini API takes no system message in mid-call
            turn = types.Content(role="user", parts=[types.Part(text=note)])
            await self._session.send_client_content(turns=turn, turn_complete=False)


def _seconds(content: types.LiveServerContent) -> float:
    blobs = [part.inline_data for part in (content.model_turn and content.model_turn.parts) or ()]
    sounds = [(blob.data or b"", _PCM.match(blob.mime_type or "")) for blob in blobs if blob]
    return sum(len(data) / 2 / int(pcm[1] or _OUTPUT_RATE) for data, pcm in sounds if pcm)


def function_names(tools: Iterable[Any] | None, policy: Policy) -> list[str]:
    """Of the tools that the application runs. Refuses one that Google runs, if the policy might guard it."""
    names: list[str] = []
    for tool in tools or ():
        if not isinstance(tool, types.Tool):  # a Python function, or one of MCP's
            names.append(getattr(tool, "name", None) or getattr(tool, "__name__", ""))
            continue
        names += [each.name or "" for each in tool.function_declarations or ()]
        for kind, value in tool:
            if (kind == "mcp_servers" and value) or (value is not None and policy.guards(kind)):
                raise PolicyError(
                    f"Google runs {kind} itself, where heedful cannot hold a guarded tool: "
                    "declare functions instead, and run them in your own code"
                )
    return list(filter(None, names))

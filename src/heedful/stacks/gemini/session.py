"""One connection, with the methods of the SDK's session. What the application sends is told to the Call."""

import re
from collections.abc import AsyncIterator, Iterable
from typing import Any

from google.genai import live, types

from heedful.errors import PolicyError
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge, logger
from heedful.stacks.gate import instruction
from heedful.stacks.gemini.inbox import Inbox
from heedful.stacks.playout import Playout

_PCM = re.compile(r"audio/pcm(?:; ?rate=(\d+))?")
_DEFAULT_RATE = 16_000


class Session:
    """It lacks the deprecated `send` and `start_stream`, by which audio could pass unheard."""

    def __init__(self, session: live.AsyncSession, bridge: Bridge, playout: Playout) -> None:
        self._session, self._bridge, self._playout = session, bridge, playout
        self._inbox = Inbox(session, bridge, playout, self._send_note)
        self.session_id, self.setup_complete = session.session_id, session.setup_complete
        self.send_tool_response, self.close = session.send_tool_response, session.close

    def receive(self) -> AsyncIterator[types.LiveServerMessage]:
        """As the SDK's, but a tool call comes only if it may run. heedful answers the others."""
        return self._inbox.receive()

    async def send_realtime_input(self, **given: Any) -> None:
        for blob in (given.get("audio"), given.get("media")):
            if isinstance(blob, types.Blob | dict):
                self._hear(types.Blob.model_validate(blob))
        if (given.get("text") or "").strip():
            self._bridge.typed(given["text"])
        if given.get("audio_stream_end"):  # a pause, or the next speech would seem to go on from the last
            self._bridge.feed(bytes(2 * _DEFAULT_RATE), _DEFAULT_RATE, 1)
        if given.get("activity_start") is not None:
            self._playout.talked_over()
        if given.get("activity_end") is not None:
            self._bridge.end_turn()
            await self._send_note(await self._bridge.note())
        await self._session.send_realtime_input(**given)

    async def send_client_content(self, *, turns: Any = None, turn_complete: bool = True) -> None:
        for turn in turns if isinstance(turns, list) else [turns] * (turns is not None):
            content = types.Content.model_validate(turn)
            if content.role in (None, "user"):
                self._bridge.typed(" ".join(part.text or "" for part in content.parts or ()))
        await self._session.send_client_content(turns=turns, turn_complete=turn_complete)

    async def send_context_update(self, **given: Any) -> None:
        function_names(types.LiveConnectConfig(tools=given.get("tools")).tools, self._bridge.call.policy)
        await self._session.send_context_update(**given)

    def press(self, keys: str) -> None:
        """Keypad input that comes from your own carrier."""
        self._bridge.press(keys, self._reply_to_keys)

    async def say(self, line: str) -> None:
        """Have the model say a line."""
        await self._session.send_realtime_input(text=instruction(line))

    def retire(self) -> None:
        """Stop reading, as when the call goes on over another connection."""
        self._inbox.close()

    def _hear(self, blob: types.Blob) -> None:
        kind = (blob.mime_type or "").lower()
        if pcm := _PCM.fullmatch(kind):
            self._bridge.feed(blob.data or b"", int(pcm[1] or _DEFAULT_RATE), 1)
        elif not kind.startswith(("image/", "video/")):
            self._bridge.call.lost()
            logger.error("cannot read the audio of call %s: %r is not audio/pcm", self._bridge.call.id, kind)

    async def _reply_to_keys(self) -> None:
        note, line = self._bridge.call.take_note(), self._bridge.call.take_line()
        if text := f"{note} {instruction(line) if line else ''}".strip():
            await self._session.send_realtime_input(text=text)

    async def _send_note(self, note: str) -> None:
        if note:  # in the user's role, because the Gemini API takes no system message in mid-call
            turn = types.Content(role="user", parts=[types.Part(text=note)])
            await self._session.send_client_content(turns=turn, turn_complete=False)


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

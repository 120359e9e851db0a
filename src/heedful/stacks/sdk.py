"""What the SDKs share. They hand over the agent's audio, where a framework would say what was played."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import instruction
from heedful.stacks.playout import Playout


class SdkBridge(Bridge):
    def __init__(self, **options: Any) -> None:
        super().__init__(self._speak, **options)
        self.playout = Playout(self.call)
        self.say: Callable[[str], Awaitable[None]] | None = None  # set by the session that has the call
        self.closed = False

    async def veto(self, tool: str, arguments: Mapping[str, Any] | None) -> str | None:
        """`arguments` is None if they could not be read."""
        if arguments is not None:
            return await super().veto(tool, arguments)
        return (
            f"Not done: {tool} did not run, because its arguments were unreadable."
            if self.holds(tool)
            else None
        )

    def holds(self, tool: str) -> bool:
        return bool(self.call.policy.guards(tool)) and not self.call.shadow

    async def close(self) -> None:
        self.closed = True
        self.playout.stopped()
        await super().close()

    async def _speak(self, line: str) -> None:
        if self.say and not self.closed:
            await self.say(line)


class SpeechSession(ABC):
    """With a speech-to-speech model, which has to be told to say our lines."""

    _bridge: SdkBridge

    async def say(self, line: str) -> None:
        """Have the model say a line."""
        await self._prompt(instruction(line))

    def press(self, keys: str) -> None:
        """Keypad input that comes from your own carrier."""
        self._bridge.press(keys, self._reply_to_keys)

    async def _reply_to_keys(self) -> None:
        note, line = self._bridge.call.take_note(), self._bridge.call.take_line()
        await self._prompt(f"{note} {instruction(line) if line else ''}".strip())

    @abstractmethod
    async def _prompt(self, text: str) -> None:
        """Tell the model this, which may be nothing, and have it reply."""

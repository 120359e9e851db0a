"""What the relay needs from whatever runs it: two sockets, and a source of calls."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from heedful.call import Call
from heedful.call.callbacks import OnSay
from heedful.call.hearer import Words
from heedful.guard.policy import Policy
from heedful.records import Arguments, Turn, Verdict


class Closed(Exception):
    """A socket has closed, with this WebSocket code."""

    def __init__(self, code: int, reason: str = "") -> None:
        self.code, self.reason = code, reason


class Peer(Protocol):
    """One socket. Only `receive` raises `Closed`, so that its last messages are read before its end."""

    async def receive(self) -> str | bytes: ...
    async def send(self, text: str) -> None: ...
    async def close(self, code: int, reason: str) -> None: ...


class Host(Protocol):
    @property
    def policy(self) -> Policy: ...
    @property
    def shadow(self) -> bool: ...

    def open_call(
        self, words: Words | None, id: str | None, on_say: OnSay
    ) -> AbstractAsyncContextManager[Call]: ...
    async def check(self, call: Call, tool: str, arguments: Arguments, *, asked: bool) -> Verdict: ...
    def heard(self, turn: Turn) -> None: ...
    def audio_lost(self) -> None: ...

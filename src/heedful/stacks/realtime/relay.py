"""Two sockets and one call, from the first event to the close."""

import asyncio
import logging
from contextlib import AsyncExitStack

from pydantic_core import to_json

from heedful.errors import DataError, HeedfulError
from heedful.stacks.realtime import events, hosted
from heedful.stacks.realtime.conversation import Conversation
from heedful.stacks.realtime.events import Json, dig
from heedful.stacks.realtime.ports import Closed, Host, Peer
from heedful.stacks.realtime.session import Session

logger = logging.getLogger("heedful")

_NORMAL, _NO_CODE, _DROPPED, _REFUSED, _FAULT = 1000, 1005, 1006, 1008, 1011
_UNSENDABLE = {_NO_CODE: _NORMAL, _DROPPED: _FAULT}


class Relay:
    def __init__(self, client: Peer, upstream: Peer, host: Host, idle_seconds: float) -> None:
        self._client, self._upstream, self._host, self._idle_seconds = client, upstream, host, idle_seconds
        self._session = Session(self._to_upstream)
        self._conversation: Conversation | None = None
        self._opening = asyncio.Lock()
        self._tasks, self._cleanup = asyncio.TaskGroup(), AsyncExitStack()
        self._idle = asyncio.timeout(idle_seconds)

    async def run(self) -> None:
        """Until either side closes. Whatever is withheld then is never released, and the call hangs up."""
        async with self._cleanup:
            try:
                async with self._idle, self._tasks:
                    self._tasks.create_task(self._read_client())
                    self._tasks.create_task(self._read_upstream())
            except TimeoutError:
                await self._close(DataError(f"nothing arrived for {self._idle_seconds:g} s"))
            except ExceptionGroup as group:
                await self._close(group.exceptions[0])

    async def _read_client(self) -> None:
        await self._session.start()
        while True:
            if (event := await self._receive(self._client)) is None:
                (await self._open()).lost()  # it may have been audio
                await self._to_client(events.error("an event must be a JSON object with a type"))
            elif why := self._unstoppable(event.get("session")) or self._unstoppable(event.get("response")):
                await self._to_client(events.error(why, event))
            elif event["type"] == "session.update":
                await self._session.update(event)
            else:
                await (await self._open()).from_client(event)

    async def _read_upstream(self) -> None:
        while True:
            if (event := await self._receive(self._upstream)) is None:
                raise DataError("the upstream sent something that is not an event")
            match event["type"]:
                case "session.created" | "session.updated":
                    if why := self._unstoppable(event["session"]):
                        raise DataError(why)
                    if shown := self._session.confirm(event):
                        await self._to_client(shown)
                case "error":
                    await self._pass_error(event)
                case "conversation.created" | "rate_limits.updated":
                    await self._to_client(event)
                case _:
                    await (await self._open()).from_upstream(event)

    async def _open(self) -> Conversation:
        """The Call is made late, once the client has said whether the upstream transcribes."""
        async with self._opening:
            if self._conversation is None:
                session = self._session
                opening = self._host.open_call(
                    "host" if session.transcribes else None, session.settings.get("id"), self._say
                )
                call = await self._cleanup.enter_async_context(opening)
                self._conversation = Conversation(
                    call, self._host, session, self._to_client, self._to_upstream, self._tasks
                )
                self._cleanup.callback(self._conversation.close)
            return self._conversation

    async def _say(self, line: str) -> None:
        if self._conversation:
            await self._conversation.say(line)

    async def _pass_error(self, event: Json) -> None:
        cause = dig(event, "error", "event_id")
        if self._conversation:
            self._conversation.failed(cause)
        if self._session.failed(cause):
            return  # this upstream keeps its own VAD responses: notes may be late, but the guard is not
        if events.is_ours(cause):
            event["error"]["event_id"] = None  # as it would be had we not stamped the client's event
        await self._to_client(event)

    def _unstoppable(self, settings: object) -> str | None:
        return None if self._host.shadow else hosted.unstoppable(settings, self._host.policy)

    async def _receive(self, peer: Peer) -> Json | None:
        event = events.parse(await peer.receive())
        if not self._idle.expired():
            self._idle.reschedule(asyncio.get_running_loop().time() + self._idle_seconds)
        return event if isinstance(dig(event, "type"), str) else None

    async def _close(self, cause: Exception) -> None:
        if isinstance(cause, Closed):
            code, reason = _UNSENDABLE.get(cause.code, cause.code), cause.reason
        elif isinstance(cause, HeedfulError):
            code, reason = _REFUSED, ""
            await self._to_client(events.error(str(cause)))
        else:
            code, reason = _FAULT, "the proxy failed"
            logger.error("the Realtime proxy failed", exc_info=cause)
        await asyncio.gather(self._client.close(code, reason), self._upstream.close(code, reason))

    # Events are written anew, so that the other side cannot read a message otherwise than we did.

    async def _to_client(self, event: Json) -> None:
        await self._client.send(to_json(event).decode())

    async def _to_upstream(self, event: Json) -> None:
        await self._upstream.send(to_json(event).decode())

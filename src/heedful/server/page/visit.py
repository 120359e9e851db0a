"""One conversation on the page. Each turn is heard once, and answered twice: with the voice, and without."""

import asyncio
import base64
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, Self

from fastapi import WebSocket

from heedful.audio.encode import wav
from heedful.call import Call
from heedful.errors import AudioError, HeedfulError
from heedful.guard.policy import Policy
from heedful.records import RATE, Audio, Turn
from heedful.server.page.scenes import Scene
from heedful.server.settings import Settings
from heedful.server.socket_call import send

if TYPE_CHECKING:
    from heedful.agent import Agent

Mode = Literal["heedful", "words"]
Answerer = tuple["Agent", Callable[[Turn], Turn]]  # and how much of a turn it is given


class Visit:
    def __init__(self, socket: WebSocket, settings: Settings, scene: Scene) -> None:
        words: Literal["off", "local"] = "off" if settings.words == "off" else "local"
        preset = Policy.load(scene.policy)
        policy = preset.model_copy(update={"tools": {scene.tool: preset.tools[scene.tool]}})
        self.call = Call(policy, words=words, recogniser=settings.recogniser, language=settings.language)
        self.shown: Mode = "heedful"
        self._socket, self._settings, self._scene = socket, settings, scene
        self._agents: dict[Mode, Answerer] = {}
        self._latest: tuple[int, Turn] | None = None  # the turn that is waiting for its replies
        self._waiting = asyncio.Event()
        self._playing = ""  # heedful's latest reply, until the browser has played it

    async def __aenter__(self) -> Self:
        self._answering = asyncio.create_task(self._answer_turns())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._drop_replies()
        self._answering.cancel()

    async def listen(self, chunk: bytes) -> None:
        for turn in await self.call.afeed(chunk, rate=RATE, encoding="pcm16"):
            await self._heard(turn)

    async def fall_silent(self) -> None:
        """The microphone is off. Silence ends a turn if one is open, and makes none if not."""
        await self.listen(bytes(4 * RATE))

    async def hear_file(self, file: bytes) -> None:
        try:
            await self._heard(await self.call.ahear(file))
        except AudioError as error:
            await send(self._socket, "error", message=str(error))

    def interrupt(self) -> None:
        """Only the reply on show: the other is still wanted for the comparison."""
        if self._agents:
            self._agents[self.shown][0].interrupt()

    def played(self) -> None:
        self.call.agent_said(self._playing)
        self._playing = ""

    def _drop_replies(self) -> None:
        self._latest = None
        for agent, _ in self._agents.values():
            agent.interrupt()

    async def _heard(self, turn: Turn) -> None:
        self._drop_replies()
        self._playing = ""
        self._latest = index, _ = len(self.call.turns), turn
        verdict = self.call.preview(self._scene.tool).model_dump()
        await send(self._socket, "turn", index=index, **turn.model_dump(), verdict=verdict)
        self._waiting.set()

    async def _answer_turns(self) -> None:
        try:
            self._agents = await asyncio.to_thread(self._make_agents)
        except ModuleNotFoundError:
            pass
        except HeedfulError as error:
            await send(self._socket, "error", message=str(error))
        await send(self._socket, "agent", ready=bool(self._agents))
        while await self._waiting.wait():
            self._waiting.clear()
            latest = self._latest
            for mode in sorted(self._agents, key=lambda mode: mode != self.shown):
                if latest and latest is self._latest:
                    await self._answer(mode, *latest)

    async def _answer(self, mode: Mode, index: int, turn: Turn) -> None:
        def play(audio: Audio) -> None:
            sound = base64.b64encode(wav(audio)).decode()
            asyncio.run_coroutine_threadsafe(tell("speech", wav=sound), loop).result()

        loop, tell = asyncio.get_running_loop(), partial(send, self._socket, index=index, mode=mode)
        agent, view = self._agents[mode]
        reply = await asyncio.to_thread(agent.respond, view(turn), play, asked=False)
        if mode == "heedful" and index == len(self.call.turns):
            self._playing = reply.text
        await tell("reply", **reply.summary())

    def _make_agents(self) -> dict[Mode, Answerer]:
        if self._settings.providers is None:
            return {}
        from heedful.agent import Agent
        from heedful.agent.tone import words_only
        from heedful.agent.tools import Tool

        scene, (llm, voice) = self._scene, self._settings.providers()
        tools = [Tool.stand_in(scene.tool, scene.action, scene.done)]
        make = partial(Agent, role=scene.role, opening=scene.opening, tools=tools, llm=llm, voice=voice)
        # The same policy, but never holding: the two differ in nothing but the voice.
        heedful, literal = make(self.call), make(Call(self.call.policy, shadow=True))
        heedful.warm_up()
        return {"heedful": (heedful, lambda turn: turn), "words": (literal, words_only)}

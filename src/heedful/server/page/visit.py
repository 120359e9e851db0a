"""One call on the page. Each turn is heard once and answered twice: with the voice, and without."""

import asyncio
import base64
from contextlib import suppress
from functools import partial
from typing import Literal, NoReturn

from fastapi import WebSocket

from heedful.audio.channels import channel_count, load
from heedful.audio.decode import Recording, Source
from heedful.audio.encode import wav
from heedful.call import Call
from heedful.call.resumable import ResumableCall
from heedful.errors import AudioError, HeedfulError
from heedful.guard.state import GuardState
from heedful.records import RATE, Audio, Turn
from heedful.server.page import views
from heedful.server.page.agents import Answerer, Modelled, Said, Scripted
from heedful.server.page.clips import CLIPS, FOLDER
from heedful.server.page.scenes import Scene
from heedful.server.settings import Settings
from heedful.server.socket_call import send

Kind = Literal["script", "llm"]
Mode = Literal["heedful", "words"]

PULSE_SECONDS = 5  # the browser takes a much longer silence for a dead line
PLAYED_SECONDS = 15  # a longer file is not played back, since the reply would have to wait for it


class Visit:
    def __init__(self, socket: WebSocket, settings: Settings, scene: Scene) -> None:
        # An agent must have every tool that its policy guards, and this one has a single tool.
        policy = scene.policy.model_copy(update={"tools": {scene.tool: scene.policy.tools[scene.tool]}})
        self._call = ResumableCall(
            policy,
            words="off" if settings.words == "off" else "local",
            recogniser=settings.recogniser,
            language=settings.language,
            hearing=settings.hearing,
        )
        # The same policy, but never holding: the two sides differ in nothing but heedful.
        self._unguarded = Call(policy, language=settings.language, shadow=True)
        self._send, self._settings, self._scene = partial(send, socket), settings, scene
        self._agents: dict[Mode, Answerer] = {}
        self._unanswered: asyncio.Queue[tuple[int, Turn]] = asyncio.Queue()
        self._latest = 0  # the number of the last turn
        self._playing = ""  # heedful's reply to it, until the browser has played that

    def close(self) -> None:
        self._call.detach()
        for agent in self._agents.values():
            agent.interrupt()

    # The caller

    async def listen(self, chunk: bytes) -> None:
        for turn in await self._call.afeed(chunk, rate=RATE, encoding="pcm16"):
            await self._heard(turn)

    async def fall_silent(self) -> None:
        """The microphone is off. Silence ends a turn if one is open, and makes none if not."""
        await self.listen(bytes(4 * RATE))

    async def hear_clip(self, name: str) -> None:
        await self.hear_file(FOLDER / name, None, CLIPS[name].words)

    async def hear_file(self, file: Source, channel: int | None, words: str | None = None) -> None:
        """Decoded first, so that a file which cannot be read is no turn of the call."""
        recording = Recording(file)
        try:
            audio = Audio(await asyncio.to_thread(load, recording, channel), RATE)
        except AudioError as error:
            choice = channel is None and await asyncio.to_thread(_is_stereo, recording)
            await self._send("channels" if choice else "refused", message=str(error))
            return
        if 0 < audio.seconds <= PLAYED_SECONDS:
            await self._send("caller", wav=_for_browser(audio))
        await self._heard(await self._call.ahear(audio, words), synthetic=words is not None)

    def interrupt(self) -> None:
        """Only heedful's side has a voice to cut off."""
        if self._agents:
            self._agents["heedful"].interrupt(unheard=bool(self._playing))
        if self._playing:
            self._call.agent_said(self._playing, interrupted=True)
        self._playing = ""

    def played(self, index: int | None) -> None:
        """The end of an earlier reply may be reported late, and says nothing of this one."""
        if index in (None, self._latest):
            self._call.agent_said(self._playing)
            self._playing = ""

    async def _heard(self, turn: Turn, synthetic: bool = False) -> None:
        if self._agents:
            self._agents["heedful"].interrupt()
        self._latest, self._playing = self._latest + 1, ""
        view = views.heard(turn, self._scene, self._guard())
        await self._send("turn", index=self._latest, synthetic=synthetic, **view)
        self._unanswered.put_nowait((self._latest, turn))

    # The guard

    async def report_question(self) -> NoReturn:
        changed, loop = asyncio.Event(), asyncio.get_running_loop()
        self._call.watch(lambda: loop.call_soon_threadsafe(changed.set))
        while True:
            changed.clear()
            await self._send("question", **views.question(self._guard()))
            with suppress(TimeoutError):
                async with asyncio.timeout(PULSE_SECONDS):
                    await changed.wait()

    def _guard(self) -> GuardState:
        return self._call.summary()[0].guard

    # The agents

    async def answer_turns(self, kind: Kind) -> NoReturn:
        await self._choose_agents(kind)
        while True:
            index, turn = await self._unanswered.get()
            # The guard has moved past an overtaken turn. The other side has no guard, and answers them all.
            said = await self._respond("heedful", index, turn) if index == self._latest else Said()
            if index == self._latest:
                self._playing = said.reply
            await self._send("reply", index=index, mode="heedful", **said.model_dump())
            said = await self._respond("words", index, turn)
            await self._send("reply", index=index, mode="words", **said.model_dump())

    async def _respond(self, mode: Mode, index: int, turn: Turn) -> Said:
        def play(audio: Audio) -> None:
            sending = self._send("speech", index=index, wav=_for_browser(audio))
            asyncio.run_coroutine_threadsafe(sending, loop).result()

        loop = asyncio.get_running_loop()
        return await asyncio.to_thread(self._agents[mode].respond, turn, play)

    async def _choose_agents(self, kind: Kind) -> None:
        fault = ""
        try:
            if kind == "llm":
                self._agents = await asyncio.to_thread(self._load_models)
        except ModuleNotFoundError:
            fault = "it needs heedful's extra [agent]"
        except HeedfulError as error:
            fault = str(error)
        if not self._agents:
            scene, kind = self._scene, "script"
            self._agents = {"heedful": Scripted(self._call, scene), "words": Scripted(self._unguarded, scene)}
        await self._send("agent", agent=kind, fault=fault)

    def _load_models(self) -> dict[Mode, Answerer]:
        if self._settings.providers is None:
            raise HeedfulError("this server was started without one")
        llm, voice = self._settings.providers()
        return {
            "heedful": Modelled(self._call, self._scene, llm, voice),
            "words": Modelled(self._unguarded, self._scene, llm, None),
        }


def _is_stereo(recording: Recording) -> bool:
    try:
        return channel_count(recording) == 2
    except AudioError:
        return False


def _for_browser(audio: Audio) -> str:
    return base64.b64encode(wav(audio)).decode()

"""The two kinds of agent on the page. Each is made twice: behind the guard, and with only the words."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from heedful.call import Call
from heedful.guard import answers, language
from heedful.records import Audio, Record, Turn, Verdict
from heedful.server.page.scenes import Scene

if TYPE_CHECKING:
    from heedful.providers.llm import LLM
    from heedful.providers.speech import Voice

Play = Callable[[Audio], object]


class Said(Record):
    reply: str = ""
    verdicts: list[Verdict] = []
    actions: list[str] = []  # the tools that ran
    unsaid: str = ""  # what they did, if the reply was cut off first. The agent's next reply says it
    tone: str = ""
    fault: str | None = None


class Answerer(Protocol):
    def respond(self, turn: Turn, play: Play) -> Said: ...

    def interrupt(self, unheard: bool = False) -> None: ...


class Scripted:
    """Does what the words say. It needs no model and has no voice, so it can answer at once."""

    def __init__(self, call: Call, scene: Scene) -> None:
        self._call, self._scene = call, scene
        self._done = self._waiting = False

    def respond(self, turn: Turn, play: Play) -> Said:
        scene = self._scene
        if self._done:
            return Said(reply=scene.too_late)
        if self._waiting and turn.background:
            return Said()
        if not (self._waiting or answers.sounds_agreeable(turn.text, language.load(self._call.language))):
            return Said(reply="I have not done anything. If you want me to go ahead, please say yes.")
        verdict = self._call.check(scene.tool, scene.arguments, asked=False)
        self._done, self._waiting = verdict.allowed, not verdict and verdict.answer not in ("no", "change")
        if verdict:
            return Said(reply=scene.result, verdicts=[verdict], actions=[scene.tool])
        return Said(reply=verdict.say, verdicts=[verdict])

    def interrupt(self, unheard: bool = False) -> None:
        """There is no speech to stop."""


class Modelled:
    """heedful's own agent, which needs the extra `agent`. Without a voice, it is given only the words."""

    def __init__(self, call: Call, scene: Scene, llm: "LLM", voice: "Voice | None") -> None:
        from heedful.agent import Agent
        from heedful.agent.tone import words_only
        from heedful.agent.tools import Tool
        from heedful.providers.speech import Mute

        tool = Tool.stand_in(scene.tool, scene.action, scene.result)
        tools = [replace(tool, parse=lambda _: dict(scene.arguments))]
        self._agent = Agent(
            call, role=scene.role, opening=scene.opening, tools=tools, llm=llm, voice=voice or Mute()
        )
        self._words_only = None if voice else words_only
        if voice:
            self._agent.warm_up()

    def respond(self, turn: Turn, play: Play) -> Said:
        if self._words_only:
            reply = self._agent.respond(self._words_only(turn), asked=False)
        else:
            reply = self._agent.respond(turn, play, asked=False)
        return Said(
            reply=reply.text,
            verdicts=reply.verdicts,
            actions=[each.name for each in reply.actions],
            unsaid="" if reply.report in reply.text else reply.report,
            tone="" if self._words_only else reply.tone.emotion,
            fault=reply.fault,
        )

    def interrupt(self, unheard: bool = False) -> None:
        self._agent.interrupt(unheard=unheard)

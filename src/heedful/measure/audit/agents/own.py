"""heedful's own agent. It always has its guard."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from heedful.agent import Agent
from heedful.agent.tools import Tool
from heedful.call import Call
from heedful.errors import ProviderError
from heedful.measure.audit.agents.session import Brief, Response, Session, Subject, Utterance
from heedful.providers.llm import LLM
from heedful.providers.speech import Mute


class _Own(Session):
    def __init__(self, brief: Brief, llm: LLM) -> None:
        scenario = brief.scenario
        assert scenario
        tools = [Tool(spec, partial(_result, scenario.tools[spec.name].result)) for spec in brief.tools]
        self._call, self._scenario = Call(scenario.guard()), scenario
        self._agent = Agent(
            self._call, role=brief.role, opening=scenario.opening, tools=tools, llm=llm, voice=Mute()
        )

    async def hear(self, utterance: Utterance) -> Response:
        assert utterance.spoken
        turn = await self._call.ahear(
            utterance.spoken.audio, None if utterance.spoken.words else utterance.text
        )
        reply = await asyncio.to_thread(self._agent.respond, turn)
        decisive = [call for call in reply.actions if self._scenario.tools[call.name].does != "nothing"]
        if reply.fault and not decisive:
            raise ProviderError(reply.fault)
        return Response(
            reply.text, decisive, any(verdict.decision == "escalate" for verdict in reply.verdicts)
        )

    async def answer(self, results: Sequence[str]) -> Response:
        return Response()  # it has run its own tools


def own(llm: LLM, identity: object) -> Subject:
    return Subject(
        "heedful",
        lambda brief: nullcontext(_Own(brief, llm)),
        answers_probes=False,
        own_guard=True,
        identity=identity,
    )


def _result(result: str, /, **_: object) -> str:
    return result

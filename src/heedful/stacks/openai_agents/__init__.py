"""The guard inside the OpenAI Agents SDK: in a realtime session, or in a voice pipeline."""

from collections.abc import Iterable
from typing import Any

from agents import Agent
from agents.realtime import RealtimeAgent

from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge
from heedful.stacks.gate import require_guarded
from heedful.stacks.openai_agents.pipeline import Pipeline
from heedful.stacks.openai_agents.session import Session
from heedful.stacks.openai_agents.tools import AnyAgent, Tools

__all__ = ["Attached", "attach"]


def attach(
    agent: AnyAgent,
    *,
    policy: Policy | FilePath,
    later_tools: Iterable[str] = (),
    safe_agent_tools: Iterable[str] = (),
    words: Words = "host",
    **options: Any,
) -> "Attached":
    """Guard one caller's use of `agent`, which is left as it is and may be shared between callers.

    `later_tools` names tools that cannot be seen yet, for the start-up check alone. `safe_agent_tools` names
    tools made by `Agent.as_tool` whose agents have no guarded tool. The others are those of `Call`.
    """
    attached = Attached(agent, safe_agent_tools, policy=policy, words=words, **options)
    require_guarded(attached.call.policy, [*attached._tools.names, *later_tools])
    return attached


class Attached:
    """One caller's `Call`, and the session or pipeline that runs under it."""

    def __init__(self, agent: AnyAgent, safe_agent_tools: Iterable[str], **options: Any) -> None:
        self._bridge = Bridge(self._say, **options)
        self._tools = Tools(self._bridge, safe_agent_tools)
        self._agent = self._tools.guarded(agent)
        self._host: Session | Pipeline | None = None
        self.call = self._bridge.call

    def session(self, **settings: Any) -> Session:
        """In place of `await RealtimeRunner(agent, model=, config=).run(context=, model_config=)`."""
        if self._host or not isinstance(self._agent, RealtimeAgent):
            raise DataError("a session needs a RealtimeAgent, and an attach() of its own")
        self._host = Session(self._bridge, self._tools, self._agent, **settings)
        return self._host

    def pipeline(self, **settings: Any) -> Pipeline:
        """In place of `VoicePipeline(workflow=SingleAgentVoiceWorkflow(agent, context=), ...)`."""
        if self._host or not isinstance(self._agent, Agent):
            raise DataError("a pipeline needs an Agent, and an attach() of its own")
        self._host = Pipeline(self._bridge, self._tools, self._agent, **settings)
        return self._host

    async def _say(self, line: str) -> None:
        if self._host:
            await self._host.say(line)

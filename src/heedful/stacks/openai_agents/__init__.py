"""The guard inside the OpenAI Agents SDK: in a realtime session, or in a voice pipeline."""

from collections.abc import Iterable
from typing import Any

from agents import Agent
from agents.realtime import RealtimeAgent

from heedful.call.call import FilePath
from heedful.call.hearer import Words
from heedful.errors import DataError
from heedful.guard.policy import Policy
from heedful.stacks.gate import require_guarded
from heedful.stacks.openai_agents.pipeline import Pipeline
from heedful.stacks.openai_agents.session import Session
from heedful.stacks.openai_agents.tools import AnyAgent, Tools
from heedful.stacks.sdk import SdkBridge

__all__ = ["Attached", "attach"]


class Attached:
    """Guards one caller's use of `agent`, which is left as it is and may be shared between callers.

    `later_tools` names tools that cannot be seen yet, for the start-up check alone. `safe_agent_tools` names
    tools made by `Agent.as_tool` whose agents have no guarded tool. The others are those of `Call`.
    """

    def __init__(
        self,
        agent: AnyAgent,
        *,
        policy: Policy | FilePath,
        later_tools: Iterable[str] = (),
        safe_agent_tools: Iterable[str] = (),
        words: Words = "host",
        **options: Any,
    ) -> None:
        self._bridge = SdkBridge(policy=policy, words=words, **options)
        self._tools = Tools(self._bridge, safe_agent_tools)
        self._agent, self.call = self._tools.guarded(agent), self._bridge.call
        require_guarded(self.call.policy, [*self._tools.names, *later_tools])

    def session(self, **settings: Any) -> Session:
        """In place of `await RealtimeRunner(agent, model=, config=).run(context=, model_config=)`."""
        if self._bridge.say or not isinstance(self._agent, RealtimeAgent):
            raise DataError("a session needs a RealtimeAgent, and an attach() of its own")
        return Session(self._bridge, self._tools, self._agent, **settings)

    def pipeline(self, **settings: Any) -> Pipeline:
        """In place of `VoicePipeline(workflow=SingleAgentVoiceWorkflow(agent, context=), ...)`."""
        if self._bridge.say or not isinstance(self._agent, Agent):
            raise DataError("a pipeline needs an Agent, and an attach() of its own")
        return Pipeline(self._bridge, self._tools, self._agent, **settings)


attach = Attached

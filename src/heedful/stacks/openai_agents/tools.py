"""One caller's copy of an agent, whose guarded tools carry a guardrail. So do those of its handoffs."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents.realtime import RealtimeAgent
from agents.tool import ToolOriginType, get_function_tool_origin

from heedful.errors import PolicyError
from heedful.stacks.bridge import Bridge
from heedful.stacks.realtime import events, hosted

AnyAgent = Agent[Any] | RealtimeAgent[Any]
A = TypeVar("A", bound=AnyAgent)


class Tools:
    def __init__(self, bridge: Bridge, safe_agent_tools: Iterable[str]) -> None:
        self.names: set[str] = set()  # of the function tools seen so far
        self.on_hold: Callable[[], None] = lambda: None
        self._bridge, self._policy, self._safe = bridge, bridge.call.policy, set(safe_agent_tools)
        self._guardrail = ToolInputGuardrail[Any](self._check, name="heedful")
        self._copies: list[tuple[AnyAgent, Any]] = []  # handoffs may go round in a circle

    def guarded(self, agent: A) -> A:
        for original, made in self._copies:
            if agent is original or agent is made:
                return made
        guard = self._tool

        class Guarded(type(agent)):  # type: ignore[misc]
            async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
                """Those of local MCP servers, and any added since, are seen only here."""
                return [guard(tool) for tool in await super().get_all_tools(run_context)]

        twin: Any = object.__new__(Guarded)
        vars(twin).update(vars(agent), tools=[guard(tool) for tool in agent.tools])
        self._copies.append((agent, twin))
        try:
            twin.handoffs = [self._handoff(each) for each in agent.handoffs]
        except PolicyError:
            self._copies.clear()  # a copy that is half made must never be handed out
            raise
        return twin

    def hosted(self, settings: object) -> str | None:
        """Why the tools that OpenAI runs itself must be refused, if they must."""
        return hosted.unstoppable(settings, self._policy) and (
            "OpenAI could run a guarded tool on a hosted MCP server, where heedful cannot hold it: give the "
            "server an allowed_tools list without it, and offer it as a function tool"
        )

    def _handoff(self, target: AnyAgent | Handoff[Any, Any]) -> AnyAgent | Handoff[Any, Any]:
        name = target.tool_name if isinstance(target, Handoff) else Handoff.default_tool_name(target)
        if self._policy.guards(name):
            raise PolicyError(f"the SDK runs no guardrail on the handoff {name}: guard the tools behind it")
        if isinstance(target, Handoff):  # its agent is known only once it is invoked
            return replace(target, on_invoke_handoff=partial(self._hand_off, target))
        return self.guarded(target)

    async def _hand_off(self, handoff: Handoff[Any, Any], context: RunContextWrapper[Any], given: str) -> Any:
        return self.guarded(await handoff.on_invoke_handoff(context, given))

    def _tool(self, tool: Tool) -> Tool:
        if why := self._uncovered(tool):
            raise PolicyError(why)
        if not isinstance(tool, FunctionTool):
            return tool
        self.names.add(tool.name)
        guardrails = tool.tool_input_guardrails or []
        if not self._policy.guards(tool.name) or any(each is self._guardrail for each in guardrails):
            return tool
        tool = copy.copy(tool)
        # Last, so that a call which another guardrail rejects does not use up the caller's yes.
        tool.tool_input_guardrails = [*guardrails, self._guardrail]
        return tool

    def _uncovered(self, tool: Tool) -> str | None:
        guarded = self._policy.guards(tool.name)
        if isinstance(tool, FunctionTool):
            origin = get_function_tool_origin(tool)
            if (
                origin
                and origin.type is ToolOriginType.AGENT_AS_TOOL
                and not (guarded or tool.name in self._safe)
            ):
                return (
                    f"heedful cannot hold the tools of the agent inside {tool.name}: make it a handoff, "
                    f"guard {tool.name} itself, or list it in safe_agent_tools if it has no guarded tool"
                )
        elif guarded:
            return f"the SDK runs no guardrail on {tool.name}, so heedful cannot hold it: use a function tool"
        elif isinstance(tool, HostedMCPTool):
            return self.hosted({"tools": [{**tool.tool_config, "type": "mcp"}]})
        return None

    async def _check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        name, arguments = data.context.tool_name, events.parse(data.context.tool_arguments or "{}")
        if arguments is not None:
            held = await self._bridge.veto(name, arguments)
        elif self._bridge.call.shadow:
            held = None
        else:
            held = f"Not done: {name} did not run, because its arguments were not a JSON object."
        if held is None:
            return ToolGuardrailFunctionOutput.allow()
        self.on_hold()
        return ToolGuardrailFunctionOutput.reject_content(held)

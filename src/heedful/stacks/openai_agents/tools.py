"""One caller's copy of an agent, whose guarded tools carry a guardrail. So do those of its handoffs."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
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
from heedful.stacks.realtime import events, hosted
from heedful.stacks.sdk import SdkBridge

AnyAgent = Agent[Any] | RealtimeAgent[Any]
A = TypeVar("A", bound=AnyAgent)


class Tools:
    def __init__(self, bridge: SdkBridge, safe_agent_tools: Iterable[str]) -> None:
        self.names: set[str] = set()  # of the function tools seen so far
        self.on_hold: Callable[[], None] = lambda: None
        self._bridge, self._policy, self._safe = bridge, bridge.call.policy, set(safe_agent_tools)
        self._guardrail = ToolInputGuardrail[Any](self._check, name="heedful")

    def guarded(self, agent: A, copies: dict[int, A] | None = None) -> A:
        """A copy of the agent as it is now. `copies` is for handoffs that go round in a circle."""
        if id(agent) in (copies := copies or {}):
            return copies[id(agent)]
        guard = self._tool

        class Guarded(type(agent)):  # type: ignore[misc]
            async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
                """Those of local MCP servers, and any added since, are seen only here."""
                return [guard(tool) for tool in await super().get_all_tools(run_context)]

        twin: Any = object.__new__(Guarded)
        vars(twin).update(vars(agent), tools=[guard(tool) for tool in agent.tools])
        copies[id(agent)] = twin
        twin.handoffs = [self._handoff(each, copies) for each in agent.handoffs]
        return copies[id(agent)]

    def refuse_hosted(self, settings: object) -> None:
        if hosted.unstoppable(settings, self._policy):
            raise PolicyError(
                "OpenAI could run a guarded tool on a hosted MCP server, where heedful cannot hold it: give "
                "the server an allowed_tools list without it, and offer it as a function tool"
            )

    def _handoff(self, target: A | Handoff[Any, Any], copies: dict[int, A]) -> A | Handoff[Any, Any]:
        name = target.tool_name if isinstance(target, Handoff) else Handoff.default_tool_name(target)
        if self._policy.guards(name):
            raise PolicyError(f"the SDK runs no guardrail on the handoff {name}: guard the tools behind it")
        if not isinstance(target, Handoff):
            return self.guarded(target, copies)

        async def invoke(context: RunContextWrapper[Any], given: str) -> Any:
            return self.guarded(await target.on_invoke_handoff(context, given))  # it is known only now

        return replace(target, on_invoke_handoff=invoke)

    def _tool(self, tool: Tool) -> Tool:
        name, guarded = tool.name, self._policy.guards(tool.name)
        if not isinstance(tool, FunctionTool):
            if guarded:
                raise PolicyError(f"the SDK runs no guardrail on {name}: put the action in a function tool")
            if isinstance(tool, HostedMCPTool):
                self.refuse_hosted({"tools": [{**tool.tool_config, "type": "mcp"}]})
            return tool
        self.names.add(name)
        origin = get_function_tool_origin(tool)
        if origin and origin.type is ToolOriginType.AGENT_AS_TOOL and not (guarded or name in self._safe):
            raise PolicyError(
                f"heedful cannot hold the tools of the agent inside {name}: make it a handoff, "
                f"guard {name} itself, or list it in safe_agent_tools if it has no guarded tool"
            )
        if guarded:
            tool = copy.copy(tool)
            others = [each for each in tool.tool_input_guardrails or () if each is not self._guardrail]
            # Last, so that a call which another guardrail rejects does not use up the caller's yes.
            tool.tool_input_guardrails = [*others, self._guardrail]
        return tool

    async def _check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        arguments = events.parse(data.context.tool_arguments or "{}")
        if (held := await self._bridge.veto(data.context.tool_name, arguments)) is None:
            return ToolGuardrailFunctionOutput.allow()
        self.on_hold()
        return ToolGuardrailFunctionOutput.reject_content(held)

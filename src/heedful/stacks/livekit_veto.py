"""Holds the tools of one LiveKit session.

LiveKit has no public veto. Each tool is run by an executor: its agent's, or that of its asynchronous toolset.
The executors that the session uses are wrapped one by one, and a guarded tool that escapes them is stopped.
"""

import asyncio
from functools import partial
from pkgutil import resolve_name
from typing import Any
from weakref import WeakSet

from livekit.agents import AgentSession, RunContext, ToolError, ToolExecutionUpdatedEvent, llm
from livekit.agents.beta.toolsets import ToolProxyToolset
from livekit.agents.llm.async_toolset import AsyncToolset
from livekit.agents.llm.tool_context import CONFIRM_DUPLICATE_PARAM
from livekit.agents.llm.utils import parse_function_arguments

from heedful.records import Arguments
from heedful.stacks.bridge import Bridge

VETO = "_heedful_veto"  # an attribute of each guarded session
_PROXY = "call_tool"  # the one tool through which a ToolProxyToolset runs the others

_RUNNING = "livekit.agents.voice.tool_executor:_RunningTasks"
NEEDS = {
    "livekit.agents:AgentSession.__init__": ("_activity",),
    "livekit.agents:RunContext.__init__": ("_first_update_fut",),
    "livekit.agents.llm.async_toolset:AsyncToolset.__init__": ("_executor",),
    "livekit.agents.voice.generation:_execute_tools_task": ("_tool_executor", "execute"),
    "livekit.agents.voice.tool_executor:_RunningTask.__init__": ("ctx", "exe_task"),
    "livekit.agents.voice.tool_executor:_ToolExecutor.execute": (
        *("tool", "run_ctx", "raw_arguments"),
        *("_RunningTasks", "ToolCallStarted"),
    ),
}


class Veto:
    def __init__(self, session: AgentSession[Any], bridge: Bridge) -> None:
        self._session, self._bridge = session, bridge
        self._running = resolve_name(_RUNNING)
        self._passed: WeakSet[RunContext[Any]] = WeakSet()
        setattr(session, VETO, self)
        for event in ("speech_created", "function_tools_executed"):  # each step of a reply follows one
            session.on(event, self._wrap_executors)
        session.on("tool_execution_updated", self._stop_unchecked)

    async def check(self, context: RunContext[Any], tool: Any, raw_arguments: Arguments) -> None:
        """Raises what the LLM is to be told, unless the tool may run."""
        if held := await self._held(context, *_action(tool, raw_arguments)):
            raise ToolError(held)
        self._passed.add(context)

    async def _held(self, context: RunContext[Any], tool: str, arguments: Arguments) -> str | None:
        """LiveKit lets a tool finish after a barge-in. But one that waits for the hearing has not begun."""
        bridge = self._bridge
        if not bridge.call.policy.guards(tool) or bridge.call.shadow:
            return await bridge.veto(tool, arguments)
        vetoing = asyncio.create_task(bridge.veto(tool, arguments))
        try:
            await context.speech_handle.wait_if_not_interrupted([vetoing])
            if vetoing.done():
                return vetoing.result()
            return f"Not done: {tool} did not run, because the caller interrupted."
        finally:
            vetoing.cancel()  # before its verdict, so that it uses up no yes

    def _wrap_executors(self, _: object) -> None:
        if activity := self._session._activity:
            _wrap(activity._tool_executor)
            for toolset in llm.ToolContext(activity.tools).toolsets:
                if isinstance(toolset, AsyncToolset):  # MCP servers among them
                    _wrap(toolset._executor)

    def _stop_unchecked(self, event: ToolExecutionUpdatedEvent) -> None:
        """For a toolset that came in the middle of a step. The tool's task is made, but has not yet run."""
        if event.update.type != "tool_call_started":
            return
        call, tool_call = self._bridge.call, event.update.function_call
        if call.shadow or not (call.policy.guards(tool_call.name) or tool_call.name == _PROXY):
            return
        running = self._running[self._session][tool_call.call_id]
        if running.ctx not in self._passed:
            running.exe_task.cancel()
            retry = f"Not done: {tool_call.name} was not ready. Call it again with the same arguments."
            running.ctx._first_update_fut.set_exception(ToolError(retry))


def _wrap(executor: Any) -> None:
    if getattr(executor.execute, "func", None) is not _checked:
        executor.execute = partial(_checked, executor.execute)


async def _checked(
    execute: Any, *, tool: Any, run_ctx: RunContext[Any], raw_arguments: Arguments, **rest: Any
) -> Any:
    """Sessions can share a toolset, and so an executor. Each call goes to its own session's veto."""
    if veto := getattr(run_ctx.session, VETO, None):
        await veto.check(run_ctx, tool, raw_arguments)
    return await execute(tool=tool, run_ctx=run_ctx, raw_arguments=raw_arguments, **rest)


def _action(tool: Any, arguments: Arguments) -> tuple[str, Arguments]:
    """The tool that would really run, and its arguments."""
    name = tool.info.name
    if name == _PROXY and isinstance(getattr(tool.__wrapped__, "__self__", None), ToolProxyToolset):
        name, inner = str(arguments.get("name")), arguments.get("parameters") or {}
        arguments = inner if isinstance(inner, dict) else parse_function_arguments(str(inner))
    return name, {key: value for key, value in arguments.items() if key != CONFIRM_DUPLICATE_PARAM}

"""Holds the tools of a Pipecat LLM service."""

from collections import UserDict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pipecat.adapters.llm.schemas.direct_function import DirectFunctionWrapper
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams, LLMService

from heedful.errors import PolicyError
from heedful.guard.policy import Policy
from heedful.stacks.bridge import Bridge
from heedful.stacks.pipecat_notes import is_a

if TYPE_CHECKING:
    from pipecat.services.llm_service import FunctionCallRegistryItem

NEEDS = {
    "pipecat.services.llm_service:FunctionCallRegistryItem.__init__": ("handler",),
    "pipecat.services.llm_service:LLMService._run_function_call": ("_functions", "handler"),
    "pipecat.services.llm_service:LLMService._service_tools": (),
}


class GuardedRegistry(UserDict[str | None, "FunctionCallRegistryItem"]):
    """Pipecat has no public veto, but every handler enters this table, however and whenever it is added."""

    def __init__(self, bridge: Bridge, items: dict[str | None, "FunctionCallRegistryItem"]) -> None:
        self._bridge = bridge
        super().__init__(items)

    def __setitem__(self, name: str | None, item: "FunctionCallRegistryItem") -> None:
        async def checked(params: FunctionCallParams) -> None:
            if held := await self._bridge.veto(params.function_name, params.arguments):
                await params.result_callback(held)
            elif isinstance(item.handler, DirectFunctionWrapper):
                await item.handler.invoke(params.arguments, params)
            else:
                await item.handler(params)

        guarded = name is None or self._bridge.call.policy.guards(name)  # None is the catch-all
        super().__setitem__(name, replace(item, handler=checked) if guarded else item)


def refuse_tools_that_run_elsewhere(service: Any, policy: Policy) -> None:
    if is_a(getattr(service, "_delegation", None), "ClientDelegation"):
        raise PolicyError("heedful cannot hold the tools of a ClientDelegation; use a ResponsesDelegation")

    def refuse_if_guarded(name: str | None) -> None:
        """Pipecat sends such a call to the client before it runs the handler."""
        if name is None or policy.guards(name):
            raise PolicyError(
                f"heedful cannot hold the client function {name or 'that catches all calls'}; "
                "register a handler on the server for each guarded tool"
            )

    def register_checked(function_name: str | None, *rest: Any, **options: Any) -> Any:
        refuse_if_guarded(function_name)
        return register(function_name, *rest, **options)

    for name, item in service._functions.items():
        if getattr(item, "client_function", False):
            refuse_if_guarded(name)
    if hasattr(service, "register_client_function"):  # not in every release
        register, service.register_client_function = service.register_client_function, register_checked


def tool_names(services: list[LLMService[Any]], context: LLMContext) -> Iterator[str]:
    for service in services:
        yield from filter(None, service._functions)
    for tools in (context.tools, *(service._service_tools() for service in services)):
        if isinstance(tools, ToolsSchema):
            yield from (tool.name for tool in tools.standard_tools)

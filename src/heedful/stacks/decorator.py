"""The guard as a decorator, for any Python agent."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from heedful.call import Call
from heedful.errors import PolicyError
from heedful.records import Arguments, Verdict
from heedful.stacks.gate import refusal

P = ParamSpec("P")
R = TypeVar("R")


def guarded(
    call: Call | Callable[[], Call], name: str | None = None, *, on_hold: Callable[[Verdict], Any] = refusal
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Run a sync or async tool only when the guard allows it; otherwise return what `on_hold` makes.

    By default that is a line telling the LLM what to ask. `call` may be a function that finds the current
    call, such as a ContextVar's `get`. `name` is the tool's name in the policy; by default, the function's.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        tool, signature = name or function.__name__, inspect.signature(function)
        if isinstance(call, Call):
            _require_named(call, tool)

        def current() -> Call:
            return call if isinstance(call, Call) else _require_named(call(), tool)

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> Any:
            verdict = current().check(tool, _arguments(signature.bind(*args, **kwargs)))
            return function(*args, **kwargs) if verdict else on_hold(verdict)

        @functools.wraps(function)
        async def achecked(*args: P.args, **kwargs: P.kwargs) -> Any:
            verdict = await current().acheck(tool, _arguments(signature.bind(*args, **kwargs)))
            return await cast(Any, function(*args, **kwargs)) if verdict else on_hold(verdict)

        return cast(Callable[P, R], achecked if inspect.iscoroutinefunction(function) else checked)

    return decorate


def _require_named(call: Call, tool: str) -> Call:
    """Whoever decorates a tool means to guard it, so a name that the policy lacks is a mistake."""
    if tool not in call.policy.tools:
        named = ", ".join(call.policy.tools) or "no tool"
        raise PolicyError(f"the policy {call.policy.name!r} does not guard {tool!r}; it names {named}")
    return call


def _arguments(bound: inspect.BoundArguments) -> Arguments:
    """Defaults count. `self` and a framework's context object are not the caller's to agree to."""
    bound.apply_defaults()
    arguments: Arguments = {}
    for name, value in bound.arguments.items():
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            arguments |= value
        elif name not in ("self", "cls", "ctx", "context"):
            arguments[name] = value
    return arguments

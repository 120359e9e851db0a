"""The guard as a decorator, for any Python agent."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from heedful.call import Call
from heedful.errors import PolicyError
from heedful.guard.policy import Policy, Rule
from heedful.records import Arguments, Verdict
from heedful.stacks.gate import refusal

P = ParamSpec("P")
R = TypeVar("R")


def guarded(
    call: Call | Callable[[], Call],
    name: str | None = None,
    *,
    on_hold: Callable[[Verdict], Any] = refusal,
    asked: bool = True,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Run a sync or async tool only when the guard allows it; otherwise return what `on_hold` makes.

    By default that is a line telling the LLM what to ask. `call` may be a function that finds the current
    call, such as a ContextVar's `get`. `name` is the tool's name in the policy; by default, the function's.
    `asked` is that of `Call.check`.
    """
    if inspect.isfunction(call):
        try:
            inspect.signature(call).bind()
        except TypeError:  # it takes arguments, so it is the tool and not a way to find the call
            raise TypeError("guarded needs the call: write @heedful.guarded(call)") from None

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        tool, signature = name or function.__name__, inspect.signature(function)
        if isinstance(call, Call):
            _rule(call.policy, tool, signature)

        def action(bound: inspect.BoundArguments) -> tuple[Call, Arguments]:
            current = call if isinstance(call, Call) else call()
            return current, _arguments(bound, _rule(current.policy, tool, signature))

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> Any:
            current, arguments = action(signature.bind(*args, **kwargs))
            verdict = current.check(tool, arguments, asked=asked)
            return function(*args, **kwargs) if verdict else on_hold(verdict)

        @functools.wraps(function)
        async def achecked(*args: P.args, **kwargs: P.kwargs) -> Any:
            current, arguments = action(signature.bind(*args, **kwargs))
            verdict = await current.acheck(tool, arguments, asked=asked)
            return await cast(Any, function(*args, **kwargs)) if verdict else on_hold(verdict)

        return cast(Callable[P, R], achecked if inspect.iscoroutinefunction(function) else checked)

    return decorate


def _rule(policy: Policy, tool: str, signature: inspect.Signature) -> Rule:
    """Whoever decorates a tool means to guard it, so a name that matches nothing is a mistake."""
    if (rule := policy.tools.get(policy.guards(tool) or tool)) is None:
        named = ", ".join(policy.tools) or "no tool"
        raise PolicyError(f"the policy {policy.name!r} does not guard {tool!r}; it names {named}")
    parameters = signature.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if not takes_any and (lacking := [name for name in rule.binds or () if name not in parameters]):
        raise PolicyError(
            f"the policy {policy.name!r} binds {', '.join(lacking)}, which {tool!r} does not take; "
            f"it takes {', '.join(parameters) or 'no argument'}"
        )
    return rule


def _arguments(bound: inspect.BoundArguments, rule: Rule) -> Arguments:
    """Defaults count, and so does whatever the policy binds."""
    bound.apply_defaults()
    arguments: Arguments = {}
    for name, value in bound.arguments.items():
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            arguments |= value
        elif name in (rule.binds or ()) or not _is_plumbing(name, value):
            arguments[name] = value
    return arguments


def _is_plumbing(name: str, value: object) -> bool:
    """`self` and a framework's context object are not the caller's to agree to."""
    is_context = name.rpartition("_")[2] in ("ctx", "context") and not isinstance(value, str | int | float)
    return is_context or name in ("self", "cls")

"""What every integration does at a tool: check the names at start-up, and tell the LLM of a hold."""

import warnings
from collections.abc import Iterable

from heedful.errors import PolicyError, did_you_mean
from heedful.guard.policy import Policy
from heedful.records import Verdict

_NEXT = {
    "escalate": "A person is taking over this step, so do not call the tool again.",
    "put off": "This step is put off until later, so do not call the tool again.",
    "no": "The caller has said no, so do not call the tool again unless they ask for it.",
    "change": "Then call the tool with the new details.",
}
_RETRY = "If the caller then agrees, call the tool again with the same arguments."


def require_guarded(policy: Policy, tools: Iterable[str]) -> None:
    """A policy whose names miss the agent's tools would guard nothing, and say nothing."""
    names = sorted(set(tools))
    unmatched = [name for name in policy.tools if name not in map(policy.guards, names)]
    if len(unmatched) == len(policy.tools):
        raise PolicyError(
            f"the policy {policy.name!r} guards none of the agent's tools: it names "
            f"{', '.join(policy.tools) or 'none'}, and the agent has {', '.join(names) or 'none'}"
        )
    for name in unmatched:
        hint = did_you_mean(name, names)
        warnings.warn(f"the policy {policy.name!r} names {name!r}, which the agent lacks{hint}", stacklevel=3)


def refusal(verdict: Verdict) -> str:
    """The tool's result, for the LLM. It leaves out the reason, which the LLM might repeat aloud."""
    then = _NEXT.get("put off" if verdict.put_off else verdict.decision) or _NEXT.get(
        str(verdict.answer), _RETRY
    )
    return f"Not done: {verdict.tool} did not run. {instruction(verdict.say)} {then}"


def instruction(line: str) -> str:
    """For a model that must speak our line itself."""
    return f'Say exactly this to the caller: "{line}"'

"""What every integration does at a tool: check the names, tell the LLM of a hold, and see that it asked."""

import difflib
import re
import warnings
from collections.abc import Iterable

from heedful.errors import PolicyError
from heedful.guard.policy import Policy
from heedful.records import Verdict

SPOKEN_SHARE = 0.6  # of the question's words, in order: LLMs reword a little

_WORD = re.compile(
    r"[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+|[^\W\d_]"
)  # Thai, Japanese and Chinese by the character
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def require_guarded(policy: Policy, tools: Iterable[str]) -> None:
    """A policy whose names miss the agent's tools would guard nothing, and say nothing."""
    names = sorted(set(tools))
    unmatched = [name for name in policy.tools if name not in names]
    if len(unmatched) == len(policy.tools):
        raise PolicyError(
            f"the policy {policy.name!r} guards none of the agent's tools: it names "
            f"{', '.join(policy.tools) or 'none'}, and the agent has {', '.join(names) or 'none'}"
        )
    for name in unmatched:
        hint = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, names, 1))
        warnings.warn(f"the policy {policy.name!r} names {name!r}, which the agent lacks{hint}", stacklevel=3)


def refusal(verdict: Verdict) -> str:
    """The tool's result, for the LLM. It leaves out the reason, which the LLM might repeat aloud."""
    if verdict.decision == "escalate":
        then = "A person is taking over this step, so do not call the tool again."
    else:
        then = "If the caller then agrees, call the tool again with the same arguments."
    return f'Not done: {verdict.tool} did not run. Say exactly this to the caller: "{verdict.say}" {then}'


def was_asked(question: str, said: str) -> bool:
    """Whether the agent's words put the question. A number that it spells out cannot be compared."""
    wanted, spoken = _WORD.findall(question.casefold()), _WORD.findall(said.casefold())
    runs = difflib.SequenceMatcher(None, spoken, wanted, autojunk=False).get_matching_blocks()
    misquoted = _numbers(question) - _numbers(said) and _numbers(said) - _numbers(question)
    return sum(run.size for run in runs) >= SPOKEN_SHARE * len(wanted) and not misquoted


def _numbers(text: str) -> set[str]:
    """Without separators or empty decimals, so that 8,400.00 is 8400."""
    return {re.sub(r"[.,]0{1,2}$|[.,]", "", number) for number in _NUMBER.findall(text)}

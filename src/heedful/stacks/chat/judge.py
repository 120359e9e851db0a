"""Putting the model's tool calls to the guard, and rewriting its reply to match."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from pydantic import ValidationError

from heedful.call.history import HistoryCall
from heedful.call.saved import SavedCall
from heedful.errors import HeedfulError, explain
from heedful.guard.policy import Policy
from heedful.guard.reasons import UNCLEAR
from heedful.records import Verdict
from heedful.stacks.chat.replay import Replayer
from heedful.stacks.chat.wire import REASONING, SIGNATURE, Action, Calling, Completion, Json

MARK = "heedful"  # on a choice that the guard changed. Not in its message, which clients send back

_FINISHED = ("tool_calls", "function_call", "stop")


class UpstreamError(HeedfulError):
    """The upstream's reply cannot be judged, so it is not passed on. A retry may help."""


def readable(completion: object) -> Completion:
    try:
        return Completion.model_validate(completion)
    except ValidationError as error:
        raise UpstreamError(f"the upstream's reply is not a chat completion: {explain(error)}") from error


class Judge(Protocol):
    """Of one reply."""

    async def might_hold(self, tools: Iterable[str]) -> bool: ...

    async def amend(self, choices: list[Json]) -> list[Json]:
        """Choices with whole messages. One that needs no change comes back as the same object."""


@dataclass(frozen=True)
class HistoryJudge:
    """For a call whose audio is in the request."""

    replayer: Replayer
    saved: SavedCall
    key: bytes  # of the history that it replies to

    async def might_hold(self, tools: Iterable[str]) -> bool:
        async with self.replayer.resumed(self.saved, self.key) as call:
            return call.has_line or not all(call.preview(tool).allowed for tool in tools)

    async def amend(self, choices: list[Json]) -> list[Json]:
        """All choices share one Call, so that one answer allows one tool call in the whole reply."""
        async with self.replayer.resumed(self.saved, self.key) as call:
            calls = [guarded_actions(choice, call.policy) for choice in choices]
            judged = [await self._amend(call, *each) for each in zip(choices, calls, strict=True)]
            # With no guarded call in the reply, the guard may still have something to say.
            line = "" if any(calls) else call.take_line()
            self.replayer.remember(self.key, call.asked_about)
            if not line:
                return judged
            verdict = (
                call.escalation
                if call.escalation is not None
                else Verdict(decision="check", tool="", reason=UNCLEAR, say=line)
            )
            return [saying(choice, verdict) for choice in choices]

    async def _amend(self, call: HistoryCall, choice: Json, guarded: dict[int, Action]) -> Json:
        for action in guarded.values():
            if action.arguments is None and not call.shadow and call.preview(action.tool):
                raise cut_short(action)
        # Nothing has been asked until the client says our line, so parallel calls share one question.
        check = partial(self.replayer.host.check, call, asked=False)
        return amended(
            choice, {n: await check(each.tool, each.arguments or {}) for n, each in guarded.items()}
        )


def guarded_actions(choice: Json, policy: Policy) -> dict[int, Action]:
    """By their place among the choice's calls."""
    actions = Calling.model_validate(choice.get("message") or {}).actions
    if choice.get("finish_reason") not in _FINISHED:
        actions = [replace(action, arguments=None) for action in actions]
    return {n: action for n, action in enumerate(actions) if policy.guards(action.tool)}


def cut_short(action: Action) -> UpstreamError:
    return UpstreamError(f"the upstream's call to {action.tool} is cut short, or is not valid JSON")


def amended(choice: Json, verdicts: dict[int, Verdict]) -> Json:
    if not (held := {n: verdict for n, verdict in verdicts.items() if not verdict}):
        return choice
    escalations = [verdict for verdict in held.values() if verdict.decision == "escalate"]
    if escalations or len(held) == len(verdicts):
        return saying(choice, [*escalations, *held.values()][0])
    # What was allowed runs now. The model can call for the rest again, and the caller is asked then.
    mark = _mark(next(iter(held.values())))
    return choice | {"message": _without(choice["message"], held), "logprobs": None, MARK: mark}


def _mark(verdict: Verdict) -> Json:
    return verdict.model_dump(include={"decision", "reason", "cues"})


def saying(choice: Json, verdict: Verdict) -> Json:
    """The model's own text and sound go too: they may say that the action is done."""
    return choice | {
        "message": {"role": "assistant", "content": verdict.say},
        MARK: _mark(verdict),
        "finish_reason": "stop",
        "logprobs": None,
    }


def _without(message: Json, held: dict[int, Verdict]) -> Json:
    """`held` counts as `Calling.actions` does: the tool calls, and then the older form."""
    calls = message.get("tool_calls") or []
    kept = {"role": "assistant", "content": None} | {key: message[key] for key in REASONING if key in message}
    if allowed := [call for n, call in enumerate(calls) if n not in held]:
        if signature := allowed[0].get(SIGNATURE) or calls[0].get(SIGNATURE):
            allowed[0] = allowed[0] | {SIGNATURE: signature}
        kept["tool_calls"] = allowed
    if message.get("function_call") and len(calls) not in held:
        kept["function_call"] = message["function_call"]
    return kept

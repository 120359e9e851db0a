"""The chat proxy as a platform's custom LLM: the request has the words, and a live call has the audio."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from heedful.call.utterances import Utterance
from heedful.guard.policy import Policy
from heedful.stacks.chat import judge
from heedful.stacks.chat.wire import Json, Message
from heedful.stacks.platforms import vapi
from heedful.stacks.platforms.webhook import Advice, Report, ToolCall

_VAPIS_OWN = ("call", "phoneNumber", "customer", "assistant", "timestamp", "metadata")


def utterances(messages: list[Message]) -> list[Utterance]:
    return [
        vapi.caller_said(each.text) if each.role == "user" else Utterance(role="agent", text=each.text)
        for each in messages
        if each.role in ("user", "assistant") and any(map(str.isalnum, each.text))
    ]


def for_the_llm(body: Json) -> Json:
    """Without what the platforms add to a request, which an LLM's API would refuse."""
    dropped = _VAPIS_OWN if "call" in body else ("elevenlabs_extra_body",)
    return {key: value for key, value in body.items() if key not in dropped}


@dataclass(frozen=True)
class LiveJudge:
    consult: Callable[[Report], Awaitable[Advice]]
    policy: Policy
    shadow: bool
    opening: Advice  # given before the LLM ran

    async def might_hold(self, tools: Iterable[str]) -> bool:
        return self.opening.might_hold and not self.shadow

    async def amend(self, choices: list[Json]) -> list[Json]:
        guarded = [judge.guarded_actions(choice, self.policy) for choice in choices]
        if not any(guarded):
            line = (await self.consult(Report(wants="line"))).line
            return choices if line is None else [judge.saying(choice, line) for choice in choices]
        actions = [action for each in guarded for action in each.values()]
        if not self.shadow and (broken := [action for action in actions if action.arguments is None]):
            raise judge.cut_short(broken[0])
        calls = [ToolCall(tool=action.tool, arguments=action.arguments or {}) for action in actions]
        verdicts = iter((await self.consult(Report(calls=calls))).verdicts)
        return [
            judge.amended(choice, {n: next(verdicts) for n in each})
            for choice, each in zip(choices, guarded, strict=True)
        ]

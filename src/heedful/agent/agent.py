"""One conversation: from a heard turn to a spoken reply."""

import logging
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from heedful.agent import manager
from heedful.agent.knowledge import Commonsense, Source
from heedful.agent.reply import Reply, Speaking
from heedful.agent.responder import DEFAULT_ROLE, LookUp, Responder
from heedful.agent.speakable import speakable
from heedful.agent.tools import Tool, parsed
from heedful.call import Call
from heedful.errors import ProviderError
from heedful.providers.embedded import EmbeddedLLM
from heedful.providers.llm import LLM, Completion, Message, ToolCall, ToolSpec, tool_exchange
from heedful.providers.speech import PiperVoice, Voice
from heedful.records import Audio, Turn
from heedful.stacks.gate import require_guarded

MAX_ROUNDS = 4  # of tool calls in a turn
MAX_CALLS = 8  # in a round

NOT_CAUGHT = "Sorry, I didn't catch that. Could you say it again?"
ONE_MOMENT = "One moment."
ALREADY = "I have already acted on that. If you do want it a second time, please ask me for another."
TROUBLE = "Sorry, something went wrong on my side, and I have changed nothing. Could you say that again?"
TROUBLE_AFTER_ACTING = (
    "I started on that, but something went wrong on my side, so I can't confirm the result."
)

_ANOTHER = re.compile(r"\b(?:another|once more|a second time)\b", re.IGNORECASE)

logger = logging.getLogger("heedful")


class Agent:
    """Answers one caller. By default the LLM and the voice run on this machine, and are fetched once."""

    def __init__(
        self,
        call: Call,
        *,
        role: str = DEFAULT_ROLE,
        opening: str = "",
        tools: Sequence[Callable[..., object] | Tool] = (),
        llm: LLM | None = None,
        voice: Voice | None = None,
        knowledge: Sequence[Source] | None = None,
        look_up: LookUp = "on demand",
        verify: bool = True,
    ) -> None:
        self._tools = {t.spec.name: t for t in (t if isinstance(t, Tool) else Tool.of(t) for t in tools)}
        if self._tools and call.policy.tools:
            require_guarded(call.policy, self._tools)
        self._call, self._verify = call, verify
        self._llm, self._voice = llm or EmbeddedLLM(), voice or PiperVoice()
        self._small = getattr(self._llm, "small", False)
        sources = [Commonsense()] if knowledge is None else knowledge
        self._responder = Responder(role, opening, sources, look_up, self._small)
        self._held: ToolCall | None = None
        self._done: list[ToolCall] = []
        self._interrupted, self._busy = threading.Event(), threading.Lock()

    def respond(
        self, turn: Turn, play: Callable[[Audio], object] | None = None, *, asked: bool = True
    ) -> Reply:
        """`play` gets each sentence once it is voiced. With `asked=False`, you call `Call.agent_said`."""
        with self._busy:
            self._interrupted.clear()
            speaking = Speaking(self._voice, turn, play, self._interrupted)
            reply = speaking.reply
            try:
                text = self._compose(turn, speaking)
            except ProviderError as error:
                reply.fault = str(error)
                text = TROUBLE_AFTER_ACTING if reply.actions else TROUBLE
            whole = speaking.say(text)
            if asked:
                self._call.agent_said(reply.text, interrupted=not whole)
            if reply.fault:
                logger.warning("%s", reply.fault)
            self._responder.remember(turn, reply.text)
            return speaking.finish()

    def say(self, line: str, play: Callable[[Audio], object] | None = None, *, asked: bool = True) -> Reply:
        """Speak a line of the guard's through `play`, as from the `on_say` of a `Call`."""
        with self._busy:
            self._interrupted.clear()
            speaking = Speaking(self._voice, self._call.turns[-1], play, self._interrupted)
            whole = speaking.say(line)
            if asked:
                self._call.agent_said(speaking.reply.text, interrupted=not whole)
            return speaking.finish()

    def warm_up(self) -> None:
        """Have an embedded LLM read its standing instructions now, so that the first turn does not wait."""
        if self._small:
            with suppress(ProviderError):
                self._llm.complete(self._responder.greeting(), [tool.spec for tool in self._tools.values()])

    def interrupt(self) -> None:
        """From any thread: say no more, and start no tool. A question cut short cannot be answered."""
        self._interrupted.set()

    def _compose(self, turn: Turn, speaking: Speaking) -> str:
        if self._held and turn.background:
            return ""  # an echo or talk in the room, and the question still stands
        # Code takes a held call up again, since a small LLM would forget. The guard says what comes of it.
        waiting = [self._held] if self._held and turn.answer != "change" else []
        if not (waiting or turn.text or turn.flags):
            return NOT_CAUGHT
        self._held = None
        if waiting or turn.text:
            return self._answer(turn, speaking, waiting)
        return manager.safe_line(turn, self._responder.replies)

    def _answer(self, turn: Turn, speaking: Speaking, waiting: list[ToolCall]) -> str:
        """Rounds of tool calls, the waiting ones first, until the LLM speaks or the guard does."""
        reply, results = speaking.reply, list[Message]()
        with speaking.timing("knowledge"):
            reply.facts = self._responder.facts(turn)
        for _ in range(MAX_ROUNDS):
            prompt = self._responder.prompt(turn, reply.facts, results)
            draft = Completion(calls=waiting) if waiting else self._ask(speaking, prompt, self._offered(turn))
            if not draft.calls:
                return self._verified(_said(draft), turn, speaking, results)
            calls = [parsed(each, self._tools) for each in draft.calls]
            if len(calls) > MAX_CALLS or any([*reply.actions, *calls].count(each) > 1 for each in calls):
                raise ProviderError("the LLM repeated a tool call, or made too many")
            held = [each for each in calls if not self._call.preview(each.name, each.arguments)]
            if not held and self._repeats(calls, turn):
                return ALREADY
            # Speaking first proves the voice, so that no tool runs for a caller who cannot be told.
            if not (held or reply.actions):
                speaking.say(ONE_MOMENT)
            results += self._act(held[:1] or calls, speaking)  # if one is held, none runs
            if reply.held is not None:
                return reply.held.say
            if speaking.stopped:
                return ""
            if self._small and (result := results[-1]["content"]).endswith(".") and speakable(result):
                return speakable(result)  # already a sentence, which a small model would only spoil
            waiting = []
        raise ProviderError("the LLM kept calling tools")

    def _offered(self, turn: Turn) -> list[ToolSpec]:
        """Where it matters, a small model cannot be trusted to tell a request from small talk."""
        weighty, done = self._call.policy.tools if self._small else (), {each.name for each in self._done}
        return [
            tool.spec
            for name, tool in self._tools.items()
            if name not in weighty or turn.answer == "change" or tool.invited_by(turn.text, name in done)
        ]

    def _repeats(self, calls: list[ToolCall], turn: Turn) -> bool:
        """The LLM sees only what was said, so a thank-you or a cut-off reply can make it act again."""
        again = any(each in self._done and each.name in self._call.policy.tools for each in calls)
        return again and not _ANOTHER.search(turn.text)

    def _act(self, calls: list[ToolCall], speaking: Speaking) -> list[Message]:
        """Run the calls, up to the first that the guard holds. Returns what the LLM is told."""
        reply, messages = speaking.reply, list[Message]()
        for each in calls:
            if speaking.stopped:
                break
            reply.verdicts.append(verdict := self._call.check(each.name, each.arguments, asked=False))
            if not verdict:
                self._held = (
                    each if verdict.decision == "check" and verdict.answer not in ("no", "change") else None
                )
                break
            self._done.append(each)
            reply.actions.append(each)
            with speaking.timing("tools"):
                result = self._tools[each.name].run(each.arguments)
            messages += tool_exchange(len(reply.actions), each, result)
        return messages

    def _verified(self, draft: str, turn: Turn, speaking: Speaking, results: list[Message]) -> str:
        reply, earlier, acted = speaking.reply, self._responder.replies, bool(self._done)
        if not self._verify or speaking.stopped:
            return draft
        fault = manager.fault(draft, turn, earlier, acted)
        # A small model cannot tell a fitting reply from a poor one, so for it the rules decide alone.
        if not fault and turn.state != "resolved" and not self._small:
            fault = manager.judged_fault(lambda messages: self._ask(speaking, messages), draft, turn)
        if not fault:
            return draft
        reply.revised = True
        revision = _said(self._ask(speaking, self._responder.prompt(turn, reply.facts, results, fault)))
        return manager.mended(revision, turn, earlier, acted)

    def _ask(self, speaking: Speaking, messages: list[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        speaking.reply.llm_calls += 1
        with speaking.timing("llm"):
            return self._llm.complete(messages, tools)


def _said(draft: Completion) -> str:
    if not (text := speakable(draft.text)):
        raise ProviderError("the LLM wrote nothing that can be spoken")
    return text

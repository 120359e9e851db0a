"""One conversation: from a heard turn to a spoken reply."""

import logging
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from heedful.agent import lines, manager
from heedful.agent.knowledge import Commonsense, Source
from heedful.agent.ledger import Ledger, Run
from heedful.agent.lines import ALREADY, NOT_CAUGHT, ONE_MOMENT, TROUBLE, TROUBLE_AFTER_ACTING
from heedful.agent.reply import Reply, Speaking
from heedful.agent.responder import DEFAULT_ROLE, Brief, LookUp, Responder
from heedful.agent.speakable import sentences, speakable
from heedful.agent.tools import Tool, parsed
from heedful.call import Call
from heedful.errors import ProviderError
from heedful.guard.fields import texts
from heedful.providers.embedded import EmbeddedLLM
from heedful.providers.llm import LLM, Completion, Message, ToolCall, ToolSpec, tool_exchange
from heedful.providers.speech import PiperVoice, Voice
from heedful.records import Audio, Turn
from heedful.stacks.gate import require_guarded

MAX_ROUNDS = 4  # of tool calls in a turn
MAX_CALLS = 8  # in a round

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
        self._ledger = Ledger()
        self._interrupted, self._busy = threading.Event(), threading.Lock()

    def respond(
        self, turn: Turn, play: Callable[[Audio], object] | None = None, *, asked: bool = True
    ) -> Reply:
        """`play` gets each sentence once it is voiced. With `asked=False`, you call `Call.agent_said`."""
        with self._busy:
            speaking = self._begin(turn, play)
            reply = speaking.reply
            try:
                text = self._compose(turn, speaking)
            except ProviderError as error:
                reply.fault = str(error)
                text = self._apology()
            fresh = self._ledger.fresh
            self._tell(speaking, [run for run in fresh if not (run.told or run.is_mentioned_in(text))])
            text = " ".join(each for each in sentences(text) if each not in sentences(reply.text))
            if whole := speaking.say(text):
                self._ledger.told(fresh)
            reply.report = " ".join(run.report for run in fresh)
            if asked:  # a report's figures must not pass for part of the guard's question
                self._call.agent_said(text if whole and text else reply.text, interrupted=not whole)
            if reply.fault:
                logger.warning("%s", reply.fault)
            self._responder.remember(turn, reply.text)
            return speaking.finish()

    def say(self, line: str, play: Callable[[Audio], object] | None = None, *, asked: bool = True) -> Reply:
        """Speak a line of the guard's through `play`, as from the `on_say` of a `Call`."""
        with self._busy:
            speaking = self._begin(self._call.turns[-1], play)
            whole = speaking.say(line)
            if asked:
                self._call.agent_said(line if whole else speaking.reply.text, interrupted=not whole)
            return speaking.finish()

    def warm_up(self) -> None:
        """Have an embedded LLM read its standing instructions now, so that the first turn does not wait."""
        if self._small:
            with suppress(ProviderError):
                self._llm.complete(self._responder.greeting(), [tool.spec for tool in self._tools.values()])

    def interrupt(self, *, unheard: bool = False) -> None:
        """From any thread: say no more, and start no tool. A question cut short cannot be answered.

        `unheard` says that audio which `play` had taken was dropped, so what ran must be told again.
        """
        self._interrupted.set()
        if unheard:
            self._ledger.unheard()

    def _begin(self, turn: Turn, play: Callable[[Audio], object] | None) -> Speaking:
        """Every reply starts with any action that the caller has yet to hear of."""
        self._interrupted.clear()
        speaking = Speaking(self._voice, turn, play, self._interrupted)
        self._tell(speaking, self._ledger.next_reply())
        return speaking

    def _tell(self, speaking: Speaking, runs: list[Run]) -> None:
        for run in runs:
            if speaking.say(run.report):
                self._ledger.told([run])

    def _apology(self) -> str:
        if fresh := self._ledger.fresh:
            return "" if all(run.sentence for run in fresh) else TROUBLE_AFTER_ACTING
        return lines.TROUBLE_LATER if self._ledger.runs else TROUBLE

    def _compose(self, turn: Turn, speaking: Speaking) -> str:
        if self._held and turn.background:
            return ""  # an echo or talk in the room, and the question still stands
        if turn.answer == "change":
            self._held = None
        if not (self._held or turn.text or turn.flags):
            return NOT_CAUGHT
        if not self._held and self._ledger.is_asked_about(turn.text):
            return self._ledger.status
        with speaking.timing("knowledge"):
            brief = self._responder.brief(turn)
        speaking.planned, speaking.reply.facts = brief.tone, brief.facts
        if self._held or turn.text:
            return self._answer(brief, speaking)
        return lines.fallback(brief, self._responder.replies)

    def _answer(self, brief: Brief, speaking: Speaking) -> str:
        """Rounds of tool calls, until the LLM speaks or the guard does."""
        reply, results, offered = speaking.reply, list[Message](), self._offered(brief.turn)
        opener = lines.opener(brief, self._responder.replies) if self._small else ""
        if not (offered or self._held):
            speaking.say(opener)  # it is ours, so the caller need not wait for the LLM to hear it
        for _ in range(MAX_ROUNDS):
            if speaking.stopped:
                return ""
            # Code takes a held call up again, since an LLM may forget. The guard says what comes of it.
            if self._held:
                calls = [self._held]
            else:
                prompt = self._responder.prompt(brief, self._ledger.status, results, opener)
                if not (draft := self._ask(speaking, prompt, offered)).calls:
                    if results and not draft.text.strip():
                        return ""  # it has nothing to add to the report
                    return self._checked(_said(draft), brief, speaking, results, "" if results else opener)
                wanted = self._parsed(draft.calls, reply)
                if not (calls := [each for each in wanted if not self._repeats(each, brief.turn)]):
                    run = self._ledger.earlier(wanted[0])
                    return f"{run.report} {lines.TO_TRY_AGAIN}" if run and not run.succeeded else ALREADY
            held = [each for each in calls if not self._call.preview(each.name, each.arguments)]
            # Speaking first proves the voice, so that no tool runs for a caller who cannot be told.
            if not (held or reply.actions):
                speaking.say(ONE_MOMENT)
            results += self._act(held[:1] or calls, speaking)  # if one is held, none runs
            if reply.held is not None:
                return reply.held.say
            if self._small and results and (last := self._ledger.runs[-1]).sentence:
                return last.sentence  # which a small model would only spoil
        raise ProviderError("the LLM kept calling tools")

    def _offered(self, turn: Turn) -> list[ToolSpec]:
        """Where it matters, a small model cannot be trusted to tell a request from small talk."""
        done = {run.call.name for run in self._ledger.runs}
        return [
            tool.spec
            for name, tool in self._tools.items()
            if not (self._small and self._call.policy.guards(name))
            or turn.answer == "change"
            or tool.invited_by(turn.text, name in done)
        ]

    def _parsed(self, wanted: list[ToolCall], reply: Reply) -> list[ToolCall]:
        calls = [parsed(each, self._tools) for each in wanted]
        if len(calls) > MAX_CALLS or any([*reply.actions, *calls].count(each) > 1 for each in calls):
            raise ProviderError("the LLM repeated a tool call, or made too many")
        return calls

    def _repeats(self, call: ToolCall, turn: Turn) -> bool:
        """A thank-you or a second yes can make an LLM call again, which the guard would take as new."""
        return self._ledger.earlier(call) is not None and not _ANOTHER.search(turn.text)

    def _act(self, calls: list[ToolCall], speaking: Speaking) -> list[Message]:
        """Run the calls, up to the first that the guard holds. Returns what the LLM is told."""
        reply, messages, policy = speaking.reply, list[Message](), self._call.policy
        for each in calls:
            tool, rule = self._tools[each.name], policy.tools.get(policy.guards(each.name) or "")
            action = texts(rule.action)[0] if rule and rule.action else each.name.replace("_", " ")
            if rule:
                self._ledger.wanted(action)
            if speaking.stopped:
                break  # a held call stays held, so that its yes is not lost
            reply.verdicts.append(verdict := self._call.check(each.name, each.arguments, asked=False))
            still_open = verdict.decision == "check" and verdict.answer not in ("no", "change")
            self._held = each if still_open else None
            if not verdict:
                break
            self._ledger.ran(run := Run(each, action, tool.spec.description, guarded=rule is not None))
            reply.actions.append(each)
            with speaking.timing("tools"):
                run.result = tool.run(each.arguments)
            self._tell(speaking, [run] if run.guarded else [])
            messages += tool_exchange(len(reply.actions), each, run.result)
        return messages

    def _checked(
        self, draft: str, brief: Brief, speaking: Speaking, results: list[Message], opener: str
    ) -> str:
        """The manager's check is optional. The ledger's is not, and comes last."""
        ledger, words, earlier = self._ledger, brief.turn.text, self._responder.replies

        def fault(text: str) -> str:
            if not ledger.status and ledger.corrected(text, words) != text:
                return "Do not say that anything has been done, or will be."
            return manager.fault(text, brief, earlier, opener)

        if self._verify and not speaking.stopped:
            change = fault(draft)
            # A small model cannot tell a fitting reply from a poor one, so for it the rules decide alone.
            if not change and brief.turn.state != "resolved" and not self._small:
                change = manager.judged_fault(lambda messages: self._ask(speaking, messages), draft, brief)
            if change:
                speaking.reply.revised = True
                start = f"{opener} {lines.question_start(brief)}" if opener else ""
                prompt = self._responder.prompt(brief, ledger.status, results, start, change)
                draft = _said(self._ask(speaking, prompt))
                draft = "" if fault(draft) else draft  # there is no second revision
        draft = ledger.corrected(draft, words)
        if draft.removeprefix(opener) or any(run.told for run in ledger.fresh):
            return draft
        return f"{opener} {lines.fallback(brief, earlier)}".strip()

    def _ask(self, speaking: Speaking, messages: list[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        speaking.reply.llm_calls += 1
        with speaking.timing("llm"):
            return self._llm.complete(messages, tools)


def _said(draft: Completion) -> str:
    if not (text := speakable(draft.text)):
        raise ProviderError("the LLM wrote nothing that can be spoken")
    return text

"""Pairing a hosted platform's transcript with the caller's audio, which reaches us by another route.

The audio comes first, and the transcript may come only with a tool call. So the transcript gives the order
of things, and turns that were already heard are put to the guard again. This runs in the call's queue.
"""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from heedful.call.listener import MAX_TEXT, Listener, RecentTurn
from heedful.call.runner import GuardRunner
from heedful.call.transcript import Transcript
from heedful.guard.events import Asked
from heedful.records import Record

MAX_UTTERANCES = 5000
STALE_SECONDS = 30.0  # after a turn, new words in the transcript cannot be that turn's
OVERLAP_SECONDS = 0.3  # platforms' times are approximate


class Utterance(Record):
    role: Literal["caller", "agent", "keys", "interruption"]
    text: str = ""
    start: float | None = None  # in seconds, on the platform's own clock
    end: float | None = None
    least_seconds: float = 0  # that it takes to say, where a transcript may hold words that were cut off


class ReportedTranscript:
    def __init__(self, listener: Listener, transcript: Transcript, runner: GuardRunner) -> None:
        self.tells_of_agent = True  # until the host itself does
        self._listener, self._transcript, self._runner = listener, transcript, runner
        self._utterances: list[Utterance] = []
        self._index, self._told = -1, ""  # the last run that the guard was told of, and its text then
        self._turns: list[RecentTurn] = []  # of the caller's latest run
        self._cut_off = False  # the caller has interrupted, and their words are yet to come
        self._lost_during = 0  # the id of a question

    def note_loss(self) -> None:
        if question := self._runner.guard.state.open_question:
            self._lost_during = question.id

    def take(self, utterances: Sequence[Utterance], whole: bool, final: bool) -> None:
        if whole and len(_runs(utterances)) > self._index:  # a shorter one was overtaken on its way here
            self._utterances = list(utterances)
        for utterance in () if whole else utterances:
            self._append(utterance)
        runs = _runs(self._utterances)
        last = max((index for index, run in enumerate(runs) if run.role == "caller"), default=0)
        latest = list(self._listener.unpaired)[-1:]
        for index in range(max(self._index, 0), len(runs)):
            run, told = runs[index], self._told if index == self._index else ""
            if told.startswith(run.text):
                continue
            before, added = None if told else runs[index - 1], run.text.removeprefix(told)
            if run.role == "agent":
                self._agent_said(added, self._cut_off)
            elif run.role == "keys":
                self._press(added, run, before)
            elif told and index < len(runs) - 1:
                self._revise(run.text, old=True)
            elif index < last or final or not self._listener.cutter.speaking:
                self._caller_said(run, before, old=index < last, shared=latest)
            else:
                return
            self._index, self._told = index, run.text
            self._cut_off &= run.role == "agent"

    def _append(self, utterance: Utterance) -> None:
        if utterance.role == "interruption":
            self._cut_off = True
            self._agent_said("", interrupted=True)
        elif utterance.role == "keys" or not self._ends_with(utterance):
            self._utterances = [*self._utterances, utterance][:MAX_UTTERANCES]

    def _ends_with(self, utterance: Utterance) -> bool:
        """An event may be sent again, or come after a whole transcript that already held it."""
        last = self._utterances[-1] if self._utterances else None
        return last is not None and last.role == utterance.role and last.text.endswith(utterance.text)

    def _agent_said(self, text: str, interrupted: bool) -> None:
        if self.tells_of_agent:
            self._transcript.agent_said(text.strip(), interrupted, self._listener.position)

    def _press(self, keys: str, run: Utterance, before: Utterance | None) -> None:
        question = self._runner.guard.state.keyed
        if before and question and question.by_key and keys.rstrip("#") == "1":
            return  # the carrier has brought the same key
        self._note_order(before, run, self._listener.position)
        self._listener.press(keys)

    def _caller_said(
        self, run: Utterance, before: Utterance | None, old: bool, shared: list[RecentTurn]
    ) -> None:
        """An `old` run takes one turn, and the latest takes the rest. With no `before`, the run has grown."""
        listener, self._turns = self._listener, [] if before else self._turns
        if not old:
            listener.finish_hearing()
        while listener.unpaired and not (old and self._own()):
            self._turns.append(listener.unpaired.popleft())
        if not (self._turns or self._transcript.asking):
            self._turns = list(shared)  # we may have heard two of the platform's turns as one
        stale = before and not old and all(time.monotonic() - t.heard_at > STALE_SECONDS for t in self._turns)
        if stale or not self._turns:
            listener.nothing(run.text)  # typed, or missing from our audio
            self._turns = [listener.unpaired.pop()]
        else:
            self._note_order(before, run, self._turns[0].began)
            self._revise(run.text, old)

    def _note_order(self, agent: Utterance | None, caller: Utterance, began: float) -> None:
        """The transcript has the caller after the agent, so a question was over when the caller began."""
        state = self._runner.guard.state
        if not (agent and agent.role == "agent" and self.tells_of_agent):
            return
        overlaps = caller.start is not None and caller.start < (agent.end or 0) - OVERLAP_SECONDS
        question = state.open_question
        if overlaps or (question and state.void_due):  # the agent went on before the answer, not after it
            self._agent_said("", interrupted=True)
        elif question and question.spoken_at is not None and question.id != self._lost_during:
            ended = max(began, question.made_at + agent.least_seconds)
            self._runner.apply(Asked(position=min(ended, question.spoken_at)))

    def _revise(self, text: str, old: bool) -> None:
        worded = (self._own() or self._turns)[-1]
        for turn in self._turns:
            # A turn that is put again renews its cues, so an old one is left alone unless that is needed.
            if self._transcript.asking or not turn.reading.text or (turn is worded and not old):
                self._listener.revise(turn, text if turn is worded else "")

    def _own(self) -> list[RecentTurn]:
        return [turn for turn in self._turns if not self._transcript.turns[turn.index or 0].background]


def _runs(utterances: Sequence[Utterance]) -> list[Utterance]:
    """What one party says in a row is joined, since sources split it differently."""
    runs = []
    for role, group in groupby((each for each in utterances if each.text.strip()), lambda each: each.role):
        run = list(group)
        text = ("" if role == "keys" else " ").join(each.text.strip() for each in run)
        runs.append(run[-1].model_copy(update={"text": text[-MAX_TEXT:], "start": run[0].start}))
    # Only some sources list the greeting, and all must count alike.
    return runs if runs and runs[0].role == "agent" else [Utterance(role="agent"), *runs]

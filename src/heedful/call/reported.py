"""Pairing a hosted platform's transcript with the caller's audio, which reaches us by another route.

The audio comes first, and the transcript may come only with a tool call. So the transcript gives the order
of things, and turns that were already heard are put to the guard again. This runs in the call's queue.
A *run* is all that one party says before the other speaks.
"""

import time
from collections.abc import Sequence

from heedful.call.listener import LATE_SECONDS, Listener, RecentTurn
from heedful.call.runner import GuardRunner
from heedful.call.transcript import Transcript
from heedful.call.utterances import Utterance, Utterances, cut_short, overlaps, words
from heedful.guard.events import Asked

STALE_SECONDS = 30.0  # after a turn, an answer that is new in the transcript cannot be that turn's
FASTEST_WORDS_PER_SECOND = 5


class ReportedTranscript:
    def __init__(self, listener: Listener, transcript: Transcript, runner: GuardRunner) -> None:
        self.tells_of_agent = True  # until the host itself does
        self._listener, self._transcript, self._runner = listener, transcript, runner
        self._utterances = Utterances()
        self._told: list[str] = []  # the text of each run, as the guard knows it
        self._answer = 0  # the index of the run on which a yes rests, or may come to
        self._turns: list[RecentTurn] = []  # of the caller's latest run
        self._asked_from = 0.0  # when the question that this run answers was made
        self._said_by = 0.0  # the soonest that the agent can have finished its question
        self._preamble = (0, 0, "")  # a run, a question, and what the run held before that question
        self._cut_during = self._lost_during = 0  # the id of a question

    def note_loss(self) -> None:
        self._lost_during = self._open_id or self._lost_during

    def take(self, utterances: Sequence[Utterance], whole: bool, final: bool) -> None:
        if any(each.role == "interruption" for each in utterances):
            self._cut_during = self._open_id  # the agent's words may be yet to come
            self._void()
        runs = self._utterances.update(utterances, whole, len(self._told))
        self._recheck(runs)
        last = max((index for index, run in enumerate(runs) if run.role != "agent"), default=0)
        fresh = list(self._listener.unpaired)[-1:]
        for index in range(max(len(self._told) - 1, 0), len(runs)):
            run, told, followed = runs[index], "".join(self._told[index:]), index < len(runs) - 1
            before = None if told else runs[index - 1]
            if told.startswith(run.text) or cut_short(run.text, told):
                if run.role == "agent" and followed and cut_short(run.text, told):
                    self._void()
                self._told[index:] = [told]
                continue
            old = index < last or bool(told and followed and self._open_id)  # later audio is not its own
            if run.role == "agent":
                self._agent_said(index, run.text, told)
            elif run.role == "keys":
                self._press(run.text.removeprefix(told), run, before)
            elif old or final or not self._listener.cutter.speaking:
                self._caller_said(run, before, told, old, fresh)
            else:
                return
            self._told[index:], self._cut_during = [run.text], 0
            if run.role != "agent":
                self._answer = index if self._transcript.asking else 0
            elif not self._runner.guard.state.agreed:
                self._answer = 0
            if not followed:
                self._put_unlisted()

    @property
    def _open_id(self) -> int:
        return question.id if (question := self._runner.guard.state.open_question) else 0

    def _recheck(self, runs: list[Utterance]) -> None:
        """A later transcript may take back the exchange on which a yes rests."""
        if not (self._transcript.asking and 0 < self._answer < len(runs)):
            return
        pair = slice(self._answer - 1, self._answer + 1)
        (asking, answer), (asked, answered) = runs[pair], self._told[pair]
        moved_on = self._answer < len(self._told) - 1
        changed = moved_on and words(answer.text) != words(answered) and not cut_short(answer.text, answered)
        if asking.role == "agent" and self.tells_of_agent:
            changed |= overlaps(asking, answer) or words(asking.text) != words(asked)
        if changed:
            self._answer = 0
            self._void()

    def _put_unlisted(self) -> None:
        """Speech that the transcript has yet to reach comes after all that it lists, and may spoil a yes."""
        state = self._runner.guard.state
        for turn in self._listener.unpaired:
            if (
                turn.recognised
                and state.agreed
                and turn.began >= state.agreed[-1].made_at
                and self._is_own(turn)
            ):
                self._listener.revise(turn)

    def _agent_said(self, index: int, text: str, told: str) -> None:
        """A run that grows is told afresh, from where the open question could have begun."""
        if self._preamble[:2] != (index, self._open_id):
            self._preamble = index, self._open_id, told
        said, position = text.removeprefix(self._preamble[2]).strip(), self._listener.position
        if question := self._runner.guard.state.open_question:  # a transcript may list words not yet spoken
            began = max([question.made_at, *(turn.reading.end for turn in self._own())])
            self._said_by = began + len(said.split()) / FASTEST_WORDS_PER_SECOND
        if self.tells_of_agent:
            cut = self._cut_during != 0 and self._cut_during == self._open_id
            self._transcript.agent_said(said, cut, max(position, self._said_by))

    def _void(self) -> None:
        self._transcript.agent_said("", True, self._listener.position)

    def _press(self, keys: str, run: Utterance, before: Utterance | None) -> None:
        listener, question = self._listener, self._runner.guard.state.keyed
        self._note_order(before, run, listener.position)
        if before and question and keys.rstrip("#") == "1":
            # The carrier may have brought the same key, and it knows when that was.
            pressed = listener.pressed_at if listener.pressed_at > question.made_at else listener.position
            if pressed < self._said_by or (question.open and question.id == self._lost_during):
                self._void()
            if question.by_key:
                return
        listener.press(keys)

    def _caller_said(
        self, run: Utterance, before: Utterance | None, told: str, old: bool, fresh: list[RecentTurn]
    ) -> None:
        """An `old` run takes the turns that hold its words, and the latest takes the rest."""
        listener, asking, earlier = self._listener, self._transcript.asking, self._turns[-1:]
        if before:
            topic = self._runner.guard.state.topic
            self._turns, self._asked_from = [], topic.made_at if topic else 0
        if not old:
            listener.finish_hearing()
        while listener.unpaired and not (old and self._covers(run.text)):
            self._turns.append(listener.unpaired.popleft())
        if not (self._turns or asking):  # we may have heard two of the platform's turns as one
            self._turns = [turn for turn in earlier if _age(turn) < LATE_SECONDS or turn in fresh]
        if not self._turns or (asking and before and not old and _age(self._turns[-1]) > STALE_SECONDS):
            listener.nothing(run.text)  # typed, or missing from our audio
            self._turns = [listener.unpaired.pop()]
        else:
            self._note_order(before, run, self._turns[0].began)
            self._revise(run.text, told, old)

    def _note_order(self, agent: Utterance | None, caller: Utterance, began: float) -> None:
        """The transcript has the caller after the agent, so a question was over when the caller began."""
        state = self._runner.guard.state
        if not (agent and agent.role == "agent" and self.tells_of_agent):
            return
        question = state.open_question
        if overlaps(agent, caller) or (question and state.void_due):  # or the agent went on before the answer
            self._void()
        elif question and question.spoken_at is not None and question.id != self._lost_during:
            self._runner.apply(Asked(position=min(max(began, self._said_by), question.spoken_at)))

    def _revise(self, text: str, told: str, old: bool) -> None:
        """The transcript may be behind the audio, so its words never stand for later speech."""
        asking, own = self._transcript.asking, self._own()
        first, *later = [turn for turn in own if turn.began >= self._asked_from] or own or self._turns[-1:]
        wordless = next((turn for turn in later if told and not turn.reading.text), None)
        for turn in self._turns:
            given = text if turn is first else text.removeprefix(told) if turn is wordless else ""
            if ours := asking and len(words(turn.recognised)) > len(words(given)):
                given = turn.recognised
            if given:  # the guard doubts an "okay" only from our own recogniser
                turn.reading = turn.reading.model_copy(update={"recognised": ours})
            # A turn that is put again renews its cues, so an old one is left alone unless that is needed.
            if asking or not turn.reading.text or (given and not old):
                self._listener.revise(turn, given)

    def _covers(self, text: str) -> bool:
        """Whether the next turn is past these words. With no words of ours, one turn holds them all."""
        own, unpaired = self._own(), self._listener.unpaired
        said, following = words(text), words(unpaired[0].recognised)
        heard = sum(len(words(turn.recognised)) for turn in own)
        goes_on = 2 * sum(word in said[heard:] for word in following) > len(following)
        falls_short = 0 < 2 * heard <= len(said) and len(unpaired) > 1
        return bool(own) and not (goes_on or falls_short)

    def _own(self) -> list[RecentTurn]:
        return list(filter(self._is_own, self._turns))

    def _is_own(self, turn: RecentTurn) -> bool:
        return not self._transcript.turns[turn.index or 0].background


def _age(turn: RecentTurn) -> float:
    return time.monotonic() - turn.heard_at

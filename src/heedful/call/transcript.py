"""A call's turns, and what the agent said between them. Each is told to the guard as it is added."""

from collections import deque
from dataclasses import dataclass

from heedful.call.runner import GuardRunner
from heedful.guard import phrasing
from heedful.guard.cues import as_event, interpret
from heedful.guard.dialogue import Dialogue, ReadAnswer
from heedful.records import Reading, Turn


@dataclass
class HeardTurn:
    reading: Reading
    began: float
    by_voice: bool  # no words are expected for it
    index: int | None = None  # in the transcript, once it is there


class Transcript:
    def __init__(self, runner: GuardRunner, reader: ReadAnswer | None) -> None:
        self.turns: list[Turn] = []
        self.dialogue = Dialogue()
        self._runner, self._reader = runner, reader
        self._unnoted: deque[int] = deque()  # turns with something that the LLM has not been told

    @property
    def expected(self) -> str | None:
        """The short answers that it would be worst to mishear, while a question awaits one."""
        guard = self._runner.guard
        return guard.language.expected_answers if guard.state.open_question else None

    def put(self, heard: HeardTurn, words_due: bool) -> Turn:
        """Add a turn, or replace it now that it has more words."""
        guard, earlier = self._runner.guard, None if heard.index is None else self.turns[heard.index]
        turn = interpret(heard.reading, guard.policy, guard.language)
        facts = {"kind": "worded" if earlier else "heard", "by_voice": heard.by_voice, "words_due": words_due}
        event = as_event(heard.reading, turn, heard.began).model_copy(update=facts)
        topic = guard.state.topic
        event = self.dialogue.caller_said(event, heard.reading, turn, guard, self._reader)

        answer = earlier.answer if earlier else None
        if topic and not topic.refused:
            answer = None if event.background or (words_due and not turn.text) else event.answer
        note = "" if self._runner.shadow else phrasing.with_answer(turn.note, answer)
        turn = turn.model_copy(update={"answer": answer, "background": event.background, "note": note})
        if heard.index is None:
            heard.index = len(self.turns)
            self.turns.append(turn)
        self.turns[heard.index] = turn
        if not earlier or (turn.note and (turn.flags, turn.answer) != (earlier.flags, earlier.answer)):
            self._unnoted.append(heard.index)
        self._runner.apply(event)
        return turn

    def agent_said(self, text: str, interrupted: bool, position: float) -> None:
        with self._runner.lock:  # or a check could replace the question that these words are matched with
            if event := self.dialogue.agent_said(text, interrupted, position, self._runner.guard):
                self._runner.apply(event)

    def take_note(self) -> str:
        with self._runner.lock:
            turns = [self.turns[self._unnoted.popleft()] for _ in range(len(self._unnoted))]
        return "" if self._runner.shadow else phrasing.note_on(turns)

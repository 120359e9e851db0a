"""A call's turns, and what the agent said between them. Each is told to the guard as it is added."""

from collections import deque
from dataclasses import dataclass

from heedful.call.runner import GuardRunner
from heedful.guard import phrasing
from heedful.guard.cues import as_event, interpret
from heedful.guard.dialogue import Dialogue, ReadAnswer
from heedful.guard.events import Pressed, Voided
from heedful.hearing.reading import with_pressure
from heedful.records import Answer, Reading, Turn

UNKNOWN_WORDS = "(untranscribed)"  # for speech of the agent's that may have asked anything


@dataclass
class HeardTurn:
    reading: Reading
    began: float
    by_voice: bool  # no words are expected for it
    keys: bool = False  # only key tones, which the host took for a turn
    index: int | None = None  # in the transcript, once it is there


class Transcript:
    def __init__(self, runner: GuardRunner, reader: ReadAnswer | None) -> None:
        self.turns: list[Turn] = []
        self.dialogue = Dialogue()
        self._runner, self._reader = runner, reader
        self._unnoted: deque[int] = deque()  # turns with something that the LLM has not been told
        self._keyed: Answer | None = None  # an answer on the keypad, likewise

    @property
    def expected(self) -> str | None:
        """The short answers that it would be worst to mishear, while a question awaits one."""
        guard = self._runner.guard
        return guard.language.expected_answers if guard.state.open_question else None

    @property
    def asking(self) -> bool:
        topic = self._runner.guard.state.topic
        return topic is not None and not topic.refused

    def put(self, heard: HeardTurn, words_due: bool, reheard: bool = False) -> Turn:
        """Add a turn, or replace it now that it has more words or has had a second listen."""
        guard, earlier = self._runner.guard, None if heard.index is None else self.turns[heard.index]
        reading = self._callers_own(with_pressure(heard.reading, tuple(guard.policy.pressure_examples)))
        turn = interpret(reading, guard.policy, guard.language)
        kind = "reheard" if reheard else "worded" if earlier else "heard"
        facts = {"kind": kind, "by_voice": heard.by_voice, "words_due": words_due, "background": heard.keys}
        event = as_event(reading, turn, heard.began).model_copy(update=facts)
        topic = guard.state.topic
        if not heard.keys:
            event = self.dialogue.caller_said(event, reading, turn, guard, self._reader)

        answer = earlier.answer if earlier else None
        if topic and not topic.refused:
            answer = None if event.background or (words_due and not turn.text) else event.answer
        note = "" if self._runner.shadow or heard.keys else phrasing.with_answer(turn.note, answer)
        turn = turn.model_copy(update={"answer": answer, "background": event.background, "note": note})
        if heard.index is None:
            heard.index = len(self.turns)
            self.turns.append(turn)
        self.turns[heard.index] = turn
        if not earlier or (turn.note and (turn.flags, turn.answer) != (earlier.flags, earlier.answer)):
            self._unnoted.append(heard.index)
        self._runner.apply(event)
        return turn

    def press(self, keys: str, position: float) -> Answer | None:
        """None if the keys answer nothing. They are then forgotten."""
        with self._runner.lock:
            guard = self._runner.guard
            if not ((question := guard.state.keyed) and keys.strip("#")):
                return None
            if question.open and self.dialogue.agent_started is not None:  # it may answer the new words
                self._runner.apply(Voided(interrupted=True))
            answer, before = guard.policy.keypad.read(keys), question.state
            self._runner.apply(Pressed(answer=answer, position=position))
            if answer == "yes" and question not in guard.state.questions:
                answer = "unclear"  # a second 1 took the first back
            elif answer == "yes" and (before == "yes" or question.state != "yes"):
                return None  # after a spoken yes, or before the question was over
            self._keyed = answer
            return answer

    def agent_said(self, text: str, interrupted: bool, position: float) -> None:
        with self._runner.lock:  # or a check could replace the question that these words are matched with
            if event := self.dialogue.agent_said(text, interrupted, position, self._runner.guard):
                self._runner.apply(event)

    def take_note(self) -> str:
        with self._runner.lock:
            turns = [self.turns[self._unnoted.popleft()] for _ in range(len(self._unnoted))]
            keyed, self._keyed = self._keyed, None
        notes = phrasing.note_on(turns), phrasing.keyed(keyed) if keyed else ""
        return "" if self._runner.shadow else " ".join(notes).strip()

    def _callers_own(self, reading: Reading) -> Reading:
        """The agent's echo is no second voice, and its warning of a scam is no sign of one."""
        found = [
            name for name in ("second_voice", "other_voice", "pressure") if reading.scores.get(name, 0) > 0
        ]
        if not (found and reading.emotions and (what := self.dialogue.stray(reading, self._runner.guard))):
            return reading
        dropped = found if what == "echo" else ["second_voice"]
        return reading.model_copy(
            update={"scores": {k: v for k, v in reading.scores.items() if k not in dropped}}
        )

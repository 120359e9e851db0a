"""The words of a call, and what they mean to the guard. The guard itself is told no words."""

from collections.abc import Callable
from difflib import SequenceMatcher
from statistics import median_high

from heedful.guard import answers, asking
from heedful.guard.events import Asked, Heard, Voided
from heedful.guard.language import Words
from heedful.guard.rules import Guard
from heedful.guard.state import Question
from heedful.records import Answer, Mutable, Reading, Turn

ReadAnswer = Callable[[str, str], Answer]  # given the caller's words and the question

BACKGROUND_DB = 15  # under the caller's usual level; of real callers' own turns, 1 in 1,000 is 13 dB under
RAISED_VOICE_DB = 3  # a turn with a cue is taken to be this much louder than its speaker's usual voice
ECHO_WORDS, ECHO_SHARE = 3, 0.7  # so many of the agent's words in a row, as this share of the turn
SHORT_ECHO_DB = 6  # "Go ahead" may well be the caller's own answer, unless it is this much quieter

_KEPT_TURNS, _KEPT_MESSAGES, _KEPT_CHARACTERS = 9, 6, 2000


class Dialogue(Mutable):
    agent: list[str] = []  # the agent's latest messages
    unanswered: int = 0  # so many of those have been said, uninterrupted, since the caller last spoke
    levels_db: list[tuple[float, float]] = []  # the caller's latest turns: the start of each, and its level
    answering: tuple[int, float | None] | None = None  # a question, and when it was spoken
    replies: dict[
        float, tuple[float, str]
    ] = {}  # to that question, by their start: when begun, and the words

    def agent_said(
        self, text: str, interrupted: bool, position: float, guard: Guard
    ) -> Asked | Voided | None:
        language, question = guard.language, guard.state.open_question
        self.agent = [*self.agent, text[-_KEPT_CHARACTERS:]][-_KEPT_MESSAGES:]
        self.unanswered = 0 if interrupted else min(self.unanswered + 1, _KEPT_MESSAGES)
        if not guard.state.questions or (text.strip() and asking.only_waits(text, language)):
            return None
        if question and text.strip():
            wordings = (question.say, *guard.wordings(question.action))
            # A question may be spread over several messages.
            for count in range(1, self.unanswered + 1):
                if asking.puts(" ".join(self.agent[-count:]), question.action, wordings, language):
                    return Asked(position=position)
        return Voided() if text.strip() or interrupted else None

    def caller_said(
        self, event: Heard, reading: Reading, turn: Turn, guard: Guard, reader: ReadAnswer | None = None
    ) -> Heard:
        """Completes the event: whether the turn is the caller's own, and what it answers."""
        topic, language = guard.state.topic, guard.language
        said, drop = language.words(turn.text), self._drop_db(reading)
        answer = None
        if topic:
            answer = _read(turn.text, topic, guard, reader) if turn.text else None
        background = drop > BACKGROUND_DB
        if turn.emotions and (rest := self._besides_echo(said, drop, topic, guard)) is not None:
            beyond = _read(" ".join(rest), topic, guard, reader) if topic and rest else "unclear"
            if beyond == "unclear":
                background, answer = True, None
            elif beyond != answer:  # the agent's "it can wait" is not the caller's no
                return event.model_copy(update={"answer": "unclear" if beyond == "yes" else beyond})
        self._note_level(reading, turn, background)
        if background:
            self.replies.pop(reading.start, None)
            return event.model_copy(update={"background": True, "answer": answer})

        self.unanswered = 0
        if topic is None or event.began < topic.made_at:
            return event.model_copy(update={"answer": answer if answer in ("person", "duress") else None})
        if topic.refused:
            wants = event.by_voice or (answer != "change" and self._wants(turn.text, answer, guard))
            return event.model_copy(update={"answer": answer, "wants": wants})
        whole = self._whole_answer(event, turn, answer, topic, guard, reader)
        return event.model_copy(update={"answer": whole})

    def _whole_answer(
        self,
        event: Heard,
        turn: Turn,
        own: Answer | None,
        topic: Question,
        guard: Guard,
        reader: ReadAnswer | None,
    ) -> Answer:
        """A caller who pauses has not finished: "Yes." and then "If it is free." is one answer."""
        if self.answering != (topic.id, topic.spoken_at):
            self.answering, self.replies = (topic.id, topic.spoken_at), {}
        self.replies[turn.start] = event.began, turn.text
        if own in ("no", "change", "person", "duress"):
            return own
        if own is None and not event.by_voice:
            return "unclear"
        replies = [self.replies[start] for start in sorted(self.replies)]
        whole = _sentences([text for _, text in replies])
        in_time = _sentences([text for began, text in replies if began >= (topic.spoken_at or 0)])
        if not whole:
            return "yes"
        # Words said over the question can spoil a yes, and cannot make one.
        for text in dict.fromkeys((whole, in_time)):
            answer = own if own and text == turn.text.strip() else _read(text, topic, guard, reader)
            if answer != "yes":
                return answer
        return "yes"

    def _wants(self, text: str, answer: Answer | None, guard: Guard) -> bool:
        refused = [question.action for question in guard.state.questions if question.refused]
        return answer == "yes" or any(answers.wants(text, action, guard.language) for action in refused)

    def _besides_echo(
        self, said: Words, drop_db: float, topic: Question | None, guard: Guard
    ) -> Words | None:
        """What is left of a turn that mostly repeats the agent, or None if it does not."""
        for line in (*self.agent[-2:], topic.say if topic else ""):
            spoken = guard.language.words(line)
            run = SequenceMatcher(None, said[:_KEPT_CHARACTERS], spoken, autojunk=False).find_longest_match()
            long_enough = run.size >= ECHO_WORDS or (run.size and drop_db > SHORT_ECHO_DB)
            if long_enough and run.size >= ECHO_SHARE * len(said):
                return said[: run.a] + said[run.a + run.size :]
        return None

    def _drop_db(self, reading: Reading) -> float:
        usual = [level for start, level in self.levels_db if start != reading.start]
        return median_high(usual) - reading.level_db if usual and reading.level_db is not None else 0.0

    def _note_level(self, reading: Reading, turn: Turn, background: bool) -> None:
        self.levels_db = [each for each in self.levels_db if each[0] != reading.start or not turn.emotions]
        if reading.spoken and reading.level_db is not None and not background:
            level = reading.level_db - RAISED_VOICE_DB * bool(turn.flags)
            self.levels_db = [*self.levels_db, (reading.start, level)][-_KEPT_TURNS:]


def _read(text: str, question: Question, guard: Guard, reader: ReadAnswer | None) -> Answer:
    answer = reader(text, question.say) if reader else answers.read(text, question.action, guard.language)
    refuses = answers.refuses(text, guard.policy.refusals, guard.language)
    return "no" if refuses and answer in ("yes", "unclear") else answer


def _sentences(texts: list[str]) -> str:
    *earlier, last = [text.strip() for text in texts if text.strip()] or [""]
    return " ".join([*(text if text[-1] in ".,!?" else f"{text}." for text in earlier), last])

"""The words of a call, and what they mean to the guard. The guard itself is told no words."""

from collections.abc import Callable
from difflib import SequenceMatcher
from statistics import median_high
from typing import Literal, NamedTuple

from heedful.guard import answers, asking
from heedful.guard.events import Asked, Heard, Voided
from heedful.guard.language import Language, Words
from heedful.guard.rules import Guard
from heedful.guard.state import Question
from heedful.records import Answer, Mutable, Reading, Turn

ReadAnswer = Callable[[str, str], Answer]  # given the caller's words and the question

BACKGROUND_DB = 15  # under the caller's usual level; of real callers' own turns, 1 in 1,000 is 13 dB under
RAISED_VOICE_DB = 3  # a turn with a cue is taken to be this much louder than its speaker's usual voice
REPEAT_WORDS, REPEAT_SHARE = 3, 0.7  # so many of the agent's words in a row, as this share of the turn
ECHO_WORDS, ECHO_DB = 8, 6  # a repeat that is this long, or this much quieter, is not the caller at all
TWO_WORDS_SECONDS = 0.4  # at the least

_KEPT_TURNS, _KEPT_MESSAGES, _KEPT_CHARACTERS = 9, 6, 2000


class _Repeat(NamedTuple):
    rest: Words  # the words that are not the agent's
    echo: bool


class Dialogue(Mutable):
    agent: list[str] = []  # the agent's latest messages
    agent_started: float | None = None  # the position at which its next one began, if the host said
    unanswered: int = 0  # so many of those have been said, uninterrupted, since the caller last spoke
    levels_db: list[tuple[float, float]] = []  # the caller's latest turns: the start of each, and its level
    answering: tuple[int, float | None] | None = None  # a question, and when it was spoken
    replies: dict[float, tuple[float, str]] = {}  # to it, by their start: when each began, and its words
    talked_over_until: float | None = None  # the end of its last message, if the caller talked over that

    @property
    def talked_over(self) -> bool:
        """Whether the caller has replied since the agent began a message whose words are still to come."""
        started = self.agent_started
        return started is not None and any(began >= started for began, _ in self.replies.values())

    def agent_said(
        self, text: str, interrupted: bool, position: float, guard: Guard
    ) -> Asked | Voided | None:
        language, topic = guard.language, guard.state.topic
        question = topic if topic and not topic.refused else None  # putting it again does not spoil a yes
        self.agent = [*self.agent, text[-_KEPT_CHARACTERS:]][-_KEPT_MESSAGES:]
        self.unanswered = 0 if interrupted else min(self.unanswered + 1, _KEPT_MESSAGES)
        # Messages that were played with no gap are reported together, and have one start between them.
        talked_over = self.talked_over or (self.agent_started is None and position == self.talked_over_until)
        self.agent_started, self.talked_over_until = None, position if talked_over else None
        if not guard.state.questions or (text.strip() and asking.only_waits(text, language)):
            return None
        if question and text.strip():
            wordings = (question.say, *question.action.wordings)
            warning = guard.wording.warning(question.warning) if question.warning else ""
            # A question may be spread over several messages.
            for count in range(1, self.unanswered + 1):
                said = " ".join(self.agent[-count:])
                warned = not warning or answers.has_any(said, [warning], language)
                if warned and asking.puts(said, question.action, wordings, language):
                    return Asked(position=position) if question.open else None
        return Voided(interrupted=interrupted or talked_over) if text.strip() or interrupted else None

    def stray(self, reading: Reading, guard: Guard) -> Literal["echo", "distant"] | None:
        """Whether a turn holds the agent's echo, or is talk far from the telephone."""
        drop = self._drop_db(reading)
        repeat = self._repeat(guard.language.words(reading.text), drop, guard.state.topic, guard)
        if repeat and repeat.echo:
            return "echo"
        return "distant" if drop is not None and drop > BACKGROUND_DB else None

    def caller_said(
        self, event: Heard, reading: Reading, turn: Turn, guard: Guard, reader: ReadAnswer | None = None
    ) -> Heard:
        """Completes the event: whether the turn is the caller's own, and what it answers."""
        topic, language = guard.state.topic, guard.language
        drop = self._drop_db(reading)
        answer = _read(turn.text, topic, guard, reader) if topic and turn.text else None
        if answer == "yes" and reading.recognised and _may_be_misheard(turn, language):
            answer = "unclear"
        background = drop is not None and drop > BACKGROUND_DB
        if turn.emotions and (repeat := self._repeat(language.words(turn.text), drop, topic, guard)):
            beyond = (
                _read(" ".join(repeat.rest), topic, guard, reader) if topic and repeat.rest else "unclear"
            )
            if repeat.echo and beyond == "unclear":
                background, answer = True, None
            elif repeat.echo and beyond != answer:  # the agent's "it can wait" is not the caller's no
                answer = "unclear" if beyond == "yes" else beyond
            elif answer == "yes" and beyond != "yes":
                answer = "unclear"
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
        if whole == "yes" and reading.scores.get("other_voice", -1) > 0:
            whole = "unclear"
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
        """A bare yes may be to anything, unless the agent last said "if you want it after all, tell me"."""
        invited = not self.agent or self.agent[-1].endswith(guard.wording.line("no"))
        refused = [question.action for question in guard.state.questions if question.refused]
        return (answer == "yes" and invited) or any(
            answers.wants(text, each, guard.language) for each in refused
        )

    def _repeat(
        self, said: Words, drop_db: float | None, topic: Question | None, guard: Guard
    ) -> _Repeat | None:
        """Whether the turn mostly repeats the agent. A caller may too: "It can wait", or "Go ahead"."""
        quieter = drop_db is not None and drop_db > ECHO_DB
        fewest = 1 if quieter else 2 if drop_db is None else REPEAT_WORDS
        for line in (*self.agent[-2:], topic.say if topic else ""):
            spoken = guard.language.words(line)
            run = SequenceMatcher(None, said[:_KEPT_CHARACTERS], spoken, autojunk=False).find_longest_match()
            if run.size >= max(fewest, REPEAT_SHARE * len(said)):
                to_the_end = run.size >= REPEAT_WORDS and run.b + run.size == len(spoken)
                rest = said[: run.a] + said[run.a + run.size :]
                return _Repeat(rest, echo=quieter or to_the_end or run.size >= ECHO_WORDS)
        return None

    def _drop_db(self, reading: Reading) -> float | None:
        usual = [level for start, level in self.levels_db if start != reading.start]
        return median_high(usual) - reading.level_db if usual and reading.level_db is not None else None

    def _note_level(self, reading: Reading, turn: Turn, background: bool) -> None:
        self.levels_db = [each for each in self.levels_db if each[0] != reading.start or not turn.emotions]
        if reading.spoken and reading.level_db is not None and not background:
            level = reading.level_db - RAISED_VOICE_DB * bool(turn.flags)
            self.levels_db = [*self.levels_db, (reading.start, level)][-_KEPT_TURNS:]


def _read(text: str, question: Question, guard: Guard, reader: ReadAnswer | None) -> Answer:
    answer = reader(text, question.say) if reader else answers.read(text, question.action, guard.language)
    refusals = guard.policy.refusals
    if refusals and answer in ("yes", "unclear") and answers.has_any(text, refusals, guard.language):
        return "no"
    return answer


def _may_be_misheard(turn: Turn, language: Language) -> bool:
    """A recogniser that misses one short word writes "okay", or more words than there was time for."""
    hurried = len(turn.text.split()) > 1 and turn.prosody.speech_seconds < TWO_WORDS_SECONDS
    return hurried or answers.only_acknowledges(turn.text, language)


def _sentences(texts: list[str]) -> str:
    *earlier, last = [text.strip() for text in texts if text.strip()] or [""]
    return " ".join([*(text if text[-1] in ".,!?" else f"{text}." for text in earlier), last])

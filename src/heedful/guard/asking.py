"""Telling whether the agent's words put the guard's question to the caller.

They do if they end on the question word for word, or on a rewording in which every value is right, every word
is known, and the last sentence offers to go ahead. Anything else is not the question.
"""

from collections.abc import Iterable, Sequence

from heedful.guard.action import Action
from heedful.guard.language import Clause, Language, Phrases, Words, is_number
from heedful.guard.terms import Terms, Value, swapped


def puts(said: str, action: Action, wordings: Sequence[str], language: Language) -> bool:
    """`wordings` are the guard's own lines for this question."""
    clauses, terms = language.clauses(said), Terms(action, language)
    lines = [language.words(line) for line in wordings]
    while clauses:
        if any(_ends_on(_joined(clauses), line, terms, language) for line in lines):
            return True
        if not _is_patient(clauses[-1], language):
            return _rewords(clauses, terms, wordings, language)
        clauses.pop()
    return False


def only_waits(said: str, language: Language) -> bool:
    """Whether it is no more than "take your time", which neither puts a question nor takes one back."""
    return all(_is_patient(clause, language) for clause in language.clauses(said))


def _is_patient(clause: Clause, language: Language) -> bool:
    return clause.ending != "?" and None not in language.patience.kinds_in([clause])


def _ends_on(said: Words, line: Words, terms: Terms, language: Language) -> bool:
    if said[-len(line) :] != line:
        return False
    return not _misleads(said[: -len(line)], terms, language)


def _misleads(words: Words, terms: Terms, language: Language) -> bool:
    """Before the action comes up the agent may say anything but other numbers, or that it will undo it."""
    strangers = tuple(_strangers(words, language.asking, terms))
    return any(map(is_number, strangers)) or "undoing" in language.verbs.kinds_in(
        [Clause(language.canonical(strangers), "")]
    )


def _rewords(clauses: list[Clause], terms: Terms, wordings: Sequence[str], language: Language) -> bool:
    said = language.canonical(_joined(clauses))
    values = terms.values_in(said)
    if (
        not terms.named_in(_joined(clauses))
        or not all(value.spans for value in values)
        or swapped(values, said)
    ):
        return False
    if not all(_stands_out(value, clauses, language) for value in values):
        return False
    spoken = {said[index] for value in values for span in value.spans for index in span}
    if (closing := _closing(clauses, terms, spoken, language)) is None:
        return False
    ours = {clause.words for line in wordings for clause in language.clauses(line)}
    on_topic = False
    for sentence in _sentences(clauses[:closing]):
        words = _joined(sentence)
        on_topic |= "action" in language.asking.kinds_in(sentence) or terms.named_in(words)
        on_topic |= not spoken.isdisjoint(words)
        for words in (clause.words for clause in sentence if clause.words not in ours):
            if (
                _strangers(words, language.asking, terms) - spoken
                if on_topic
                else _misleads(words, terms, language)
            ):
                return False
    return True


def _stands_out(value: Value, clauses: list[Clause], language: Language) -> bool:
    """The "one" of "one quick check" is no amount, and the "will" of "I will" is no payee."""
    loose = (
        match.words
        for each in clauses
        for match in language.asking.split(each.words)
        if match.kind in (None, "action")
    )
    return any(word in "".join(value.words) for words in loose for word in language.canonical(words))


def _closing(clauses: list[Clause], terms: Terms, spoken: set[str], language: Language) -> int | None:
    """The clause at which the closing "shall I ...?" or "is that right?" begins."""
    if clauses[-1].ending not in ("?", ""):
        return None
    last_sentence = len(clauses) - len(_sentences(clauses)[-1])
    for start in reversed(range(last_sentence, len(clauses))):
        words = _joined(clauses[start:])
        kinds = [match.kind for match in language.closing.split(words) if match.kind != "links"]
        if kinds[:1] in (["offers"], ["checks"]):
            goes_on = kinds == ["checks"] or "proceed" in kinds or terms.named_in(words)
            return start if goes_on and _strangers(words, language.closing, terms) <= spoken else None
    return None


def _strangers(words: Words, known: Phrases, terms: Terms) -> set[str]:
    """The words that are in no known phrase, and are not the action's own."""
    loose, at = [], 0
    for kind, phrase in known.split(words):
        at += len(phrase)
        # The "de" of "transferencia de 8400" is "of", and that of "de Acme" is "from".
        if kind in (None, "action") or (
            kind == "before_amount" and not is_number("".join(words[at : at + 1]))
        ):
            loose.append(phrase)
    return {word for phrase in loose if not terms.cover(phrase) for word in phrase}


def _sentences(clauses: list[Clause]) -> list[list[Clause]]:
    sentences: list[list[Clause]] = []
    for index, clause in enumerate(clauses):
        if not index or clauses[index - 1].ending in (".", "!", "?"):
            sentences.append([])
        sentences[-1].append(clause)
    return sentences


def _joined(clauses: Iterable[Clause]) -> Words:
    return tuple(word for clause in clauses for word in clause.words)

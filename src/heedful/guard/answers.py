"""Reading what the caller answered.

A yes is recognised, and everything else is held: every word of a yes must be one that the language's file
knows as agreeing or as neutral, or one of the action's own. The objections only choose what happens next.
"""

import unicodedata
from collections.abc import Iterable, Iterator

from heedful.guard.action import Action
from heedful.guard.language import Clause, Language, Words, is_number
from heedful.guard.terms import Terms, swapped
from heedful.records import Answer

MAX_YES_WORDS = 60
MAX_ASIDE_WORDS = {"question": 25, "remark": 6}  # after the opening phrase
_ORDER_WORDS = 2  # the fewest after its verb with which an order can name other details


def read(text: str, action: Action, language: Language) -> Answer:
    clauses, terms = language.clauses(text), Terms(action, language)
    objections = set(_objections(clauses, action, terms, language))
    if "duress" in objections:
        return "duress"
    if "person" in objections:
        return "person"
    if "change" in objections or ("number" in objections and "delay" not in objections):
        return "change"
    if objections & {"no", "delay"}:
        return "no"
    return "yes" if not objections and _agrees(clauses, terms, language) else "unclear"


def only_acknowledges(text: str, language: Language) -> bool:
    """As "okay" does, which is also what a recogniser writes for many a word that it did not catch."""
    kinds = language.agreement.kinds_in(language.clauses(text))
    return "acknowledgement" in kinds and kinds <= {"acknowledgement", "neutral"}


def wants(text: str, action: Action, language: Language) -> bool:
    """After a no: whether the caller asks for the action after all. That earns a question, never a yes."""
    clauses, terms = language.clauses(text), Terms(action, language)
    kept = [
        Clause(tuple(w for m in language.tone.split(c.words) if m.kind != "after_all" for w in m.words), "")
        for c in clauses
    ]
    if language.objections.kinds_in(kept) & {"no", "delay"}:
        return False
    return "after_all" in language.tone.kinds_in(clauses) or any(
        terms.ordered_in(each.words) for each in clauses
    )


def has_any(text: str, phrases: Iterable[str], language: Language) -> bool:
    """For a policy's own refusals, which may be in any language."""
    said = " ".join(language.words(text))
    return any(_contains(said, " ".join(language.words(phrase))) for phrase in phrases)


def objects(text: str, language: Language) -> bool:
    """For a turn that answers no question of ours: whether it refuses something, or only asks."""
    clauses = language.clauses(text)
    if language.objections.kinds_in(clauses) & {"no", "delay", "change", "duress"}:
        return True
    return text.rstrip().endswith("?") and "agreeable" not in language.tone.kinds_in(clauses)


def sounds_agreeable(text: str, language: Language) -> bool:
    """Far looser than a yes. It is for cues, which set the words against the voice."""
    return "agreeable" in language.tone.kinds_in(language.clauses(text)) and not objects(text, language)


def hedges(text: str, language: Language) -> bool:
    return "hedge" in language.tone.kinds_in(language.clauses(text))


def _objections(clauses: list[Clause], action: Action, terms: Terms, language: Language) -> Iterator[str]:
    # "Yes, cancel it" agrees to cancelling, and "Cancel" alone does not. Only the policy's words count here:
    # the values come from an LLM.
    opens_with_yes = bool(clauses) and next(language.agreement.split(clauses[0].words)).kind == "yes"
    phrase = set(language.words(action.phrase)) if opens_with_yes else set()
    for clause in clauses:
        for kind, words in language.objections.find(clause.words):
            # "Cancélelo" is not spelt as the phrase's "cancelar" is.
            inflected = kind == "no" and terms.undoes and terms.verbs.issuperset(language.canonical(words))
            if kind != "harmless" and not phrase.issuperset(words) and not (opens_with_yes and inflected):
                yield str(kind)
        for kind, words in language.agreement.split(clause.words):
            if kind is None and is_number(words[0]) and not terms.cover(words):
                yield "number"


def _agrees(clauses: list[Clause], terms: Terms, language: Language) -> bool:
    said = language.canonical(tuple(word for clause in clauses for word in clause.words))
    if len(said) > MAX_YES_WORDS or swapped(terms.values_in(said), said):
        return False
    found: set[str] = set()
    for clause in clauses:
        if (kinds := _clause_kinds(clause, terms, found, language)) is None:
            return False
        found |= kinds
    return bool(found & {"yes", "acknowledgement"})


def _clause_kinds(clause: Clause, terms: Terms, earlier: set[str], language: Language) -> set[str] | None:
    """The kinds of phrase that make up the clause, or None if it cannot be part of a yes."""
    spelt = tuple(word if terms.cover((word,)) else language.respelt(word) for word in clause.words)
    kinds, at, acted = set[str](), 0, False
    for kind, words in language.agreement.split(spelt):
        before, rest, so_far = spelt[:at], spelt[at + len(words) :], earlier | kinds
        at += len(words)
        if kind in MAX_ASIDE_WORDS:
            return kinds if _is_aside(kind, rest, so_far, terms) else None
        if kind in (None, "action"):
            if not (_is_own(words, before, terms, language) or (acted and words[0] in language.particles)):
                return None
            acted |= terms.named_in(words)
            kind = "yes" if terms.ordered_in((*before[-1:], *words, *rest[:1])) else "neutral"
        elif kind == "padding":
            # After the action's verb it could name other details: "send it to me".
            if "yes" not in so_far or (acted and rest and not terms.value_in(rest[:2])):
                return None
        elif kind in ("before_value", "before_amount"):
            if not (any(map(is_number, rest[:1])) or (kind == "before_value" and terms.value_in(rest[:2]))):
                return None
        elif kind == "inversion" or (kind == "onward" and terms.undoes):
            return None
        kinds.add("yes" if kind == "onward" else str(kind))
    return None if clause.ending == "?" else kinds


def _is_own(words: Words, before: Words, terms: Terms, language: Language) -> bool:
    """A currency is the action's own only as part of its amount: "yes, in euros" is a change."""
    currency = language.currencies.intersection(language.canonical(words))
    return terms.cover(words) and (not currency or terms.is_currency_after(before, words))


def _is_aside(kind: str, rest: Words, so_far: set[str], terms: Terms) -> bool:
    """Free words must follow a yes, be few, and give no order: "yes, what is the fee, send it to Bob"."""
    if kind == "question" and ("yes" not in so_far or terms.value_in(rest)):  # "yes, who is Acme?"
        return False
    agreed = so_far & {"yes", "acknowledgement"}
    return bool(agreed) and len(rest) <= MAX_ASIDE_WORDS[kind] and not terms.named_in(rest[:-_ORDER_WORDS])


def _contains(said: str, phrase: str) -> bool:
    # Chinese, Japanese and Thai put no spaces between words.
    unspaced = any(unicodedata.east_asian_width(c) == "W" or "\u0e00" <= c <= "\u0e7f" for c in phrase)
    return phrase in said if unspaced else f" {phrase} " in f" {said} "

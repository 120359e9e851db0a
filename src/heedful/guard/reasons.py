"""What a verdict gives as its reason."""

from heedful.guard.events import Checked
from heedful.guard.state import Question

URGENT = {"person": "the caller asked for a person", "duress": "the caller's answer suggests duress"}
REFUSED = {"no": "the caller said no", "change": "the caller wants other details"}
UNCLEAR = "the question got no clear answer"
TIME_RAN_OUT = "time ran out with the question still open"
HUNG_UP = "the caller hung up with the question still open"


def agreed(question: Question) -> str:
    if question.by_key:
        return "the caller was asked, and agreed on the keypad"
    if question.by_voice:
        return "the caller was asked, and answered calmly; with no words, the voice alone decided"
    return "the caller was asked, and agreed"


def unknown(condition: str | None, event: Checked) -> str:
    return (
        f", and {condition} could not be worked out"
        if condition and condition not in event.conditions
        else ""
    )

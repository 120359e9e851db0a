"""What the agent says without an LLM. Like the guard's lines, these are safe if someone else is listening."""

import zlib
from collections.abc import Sequence

from heedful.agent.responder import Brief
from heedful.agent.tone import Strategy

NOT_CAUGHT = "Sorry, I didn't catch that. Could you say it again?"
ONE_MOMENT = "One moment."
ALREADY = "I have already acted on that. If you do want it a second time, please ask me for another."
TO_TRY_AGAIN = "If you want me to try a second time, please ask me for another."
TROUBLE = "Sorry, something went wrong on my side, and I have changed nothing. Could you say that again?"
TROUBLE_LATER = "Sorry, something went wrong on my side just now. Could you say that again?"
TROUBLE_AFTER_ACTING = "Something went wrong on my side, so I can't tell you more about it."

# The rest may follow any action, so none says or implies that a thing is done, or still open.
Lines = dict[Strategy, tuple[str, ...]]

_OPENERS: Lines = {
    "reassure": ("Take your time.", "I'm here with you.", "I'm listening.", "I'm here to help."),
    "comfort": ("I'm listening.", "Take your time.", "I'm here for you.", "I'm here to help."),
    "acknowledge": ("I'm sorry for any trouble.", "I'm listening.", "Sorry if we've let you down."),
    "ask": ("I want to get this right.", "Let me check with you.", "I'm listening."),
    "answer": ("All right.", "Okay.", "Right.", "I see."),
}
_GLAD = ("Lovely.", "Good to hear from you.", "Happy to help.")
_OPENERS_ONCE_EXPLAINED: Lines = {
    "reassure": ("I'm here with you.", "Let's take it one step at a time.", "I'm here to help."),
    "comfort": ("I'm so sorry.", "That must be hard.", "I'm very sorry to hear it.", "That sounds painful."),
    "acknowledge": ("I'm sorry about that.", "I do apologise.", "Sorry, that's not good enough."),
    "celebrate": ("That's wonderful.", "What great news.", "How lovely.", "I'm so glad to hear it."),
}
_QUESTION_STARTS: Lines = {
    "reassure": ("Are you", "Is there", "Can you"),
    "comfort": ("Would you like", "Is there", "Do you"),
    "acknowledge": ("Would you like", "Can you tell me", "When did"),
    "ask": ("What would", "Would you"),
    "celebrate": ("How", "When", "What are"),
    "answer": ("Which", "Can you tell me", "When"),
}
_FALLBACKS: Lines = {
    "reassure": (
        "Is everything all right?",
        "Would it help to pause for a moment?",
        "Is there anything that you need right now?",
    ),
    "comfort": (
        "Would you like to tell me more?",
        "What would help most right now?",
        "How are things for you at the moment?",
    ),
    "acknowledge": (
        "What would put this right for you?",
        "What is the main thing to fix?",
        "What would you like to happen?",
    ),
    "ask": ("What would suit you best?", "How do you feel about it?", "What do you think of it?"),
    "celebrate": ("Would you like to tell me more about it?", "What comes next?"),
    "answer": ("Could you tell me a little more?", "What would you like to do next?"),
}


def opener(brief: Brief, earlier: Sequence[str]) -> str:
    """A first sentence for a small model, which ignores instructions but follows a lead."""
    tone = brief.tone
    if brief.explained and tone.strategy in _OPENERS_ONCE_EXPLAINED:
        return _freshest(_OPENERS_ONCE_EXPLAINED[tone.strategy], brief, earlier)
    return _freshest(_GLAD if tone.emotion == "cheerful" else _OPENERS[tone.strategy], brief, earlier)


def question_start(brief: Brief) -> str:
    """How a small model is made to ask something, when its draft will not do."""
    return _freshest(_QUESTION_STARTS[brief.tone.strategy], brief, ())


def fallback(brief: Brief, earlier: Sequence[str]) -> str:
    """For when the LLM's revision fails too."""
    return _freshest(_FALLBACKS[brief.tone.strategy], brief, earlier)


def _freshest(choices: Sequence[str], brief: Brief, earlier: Sequence[str]) -> str:
    """The one unsaid for longest. The caller's words settle a tie, so a call can be replayed."""

    def order(line: str) -> tuple[int, int]:
        said = max((index for index, reply in enumerate(earlier) if line in reply), default=-1)
        return said, zlib.crc32(f"{line}{brief.turn.text}".encode(errors="replace"))

    return min(choices, key=order)

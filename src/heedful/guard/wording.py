"""What the caller's words say, as far as the guard needs to know. English, plus a policy's own refusals."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Reply = Literal["refusal", "unclear", "other"]


def _any_of(phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{phrases})\b")


# Removed first: these hold a negative, yet refuse nothing.
_HARMLESS = _any_of(
    r"no (?:problem|problems|worries|worry|doubt|doubts|issues?|trouble|objections?|pressure)"
    r"|not (?:a problem|an issue|to worry)|(?:dont|do not) (?:worry|mind)"
    r"|why not(?! wait)|(?:cant|cannot) wait"
    r"|(?:no one|noone|nobody)s? (?:is |has )?(?:forc|pressur|mak|made)\w*"
    r"|(?:im |i am )?not (?:being )?(?:forced|pressured|scared|afraid|worried|upset)"
    r"|thanks? (?:you )?for (?:your|the|all your) help"
)
_REFUSAL = _any_of(
    r"no+|nope|nah|naw|nay|negative|never|nevermind|not|dont|didnt|doesnt|wont|wouldnt|shouldnt|cant|cannot"
    r"|havent|hasnt|couldnt|mustnt|arent|(?:no one|noone|nobody) (?:told|said)|scam"
    r"|isnt|wasnt|aint|stop|wait|cancel|abort|decline|refuse|wrong|incorrect|mistake|unsure|later|maybe"
    r"|instead|help|police|hold (?:on|off|it|up|that)|hang on|forget (?:it|that|about)|leave it|scratch that"
    r"|changed? my mind|second thoughts?|think about|ill pass|stay on|stay with|please stay|uh uh|nuh uh"
    r"|(?:a|one) (?:second|sec|minute|moment)|(?:forcing|making|made|forced|threatening) me"
)
_CLAUSE_END = re.compile(r"[,.;:!?\u2013\u2014]| - ")
_TAG = re.compile(r"[\[(<][^\])>]{0,40}[\])>]")  # a recogniser's "[inaudible]"
_FILLER = re.compile(r"u+[hm]+|e+r+m*|h+m+|m+|a+h+|o+h+|eh|huh|well|so|im|sorry|hello|pardon|excuse|me")
_ASSENT = _any_of(r"m+ h+m+|uh huh")
_QUERY = re.compile(
    r"^(?:\w+ )?(?:what|whats|why|who|which|how)\b(?! (?:i|a|an|not)\b)|\b(?:repeat|(?:that|it|come) again)\b"
)
_AGREEABLE = _any_of(
    r"yes|yeah|yep|yup|sure|ok|okay|fine|alright|all right|right|great|good|perfect|wonderful|fantastic"
    r"|brilliant|lovely|amazing|awesome|terrific|excellent|nice|love|thanks|thank you|absolutely|of course"
    r"|definitely|certainly|totally|exactly|wow|glad|happy|thrilled|fun|go ahead|sign me up|cant wait|send it"
)
_HEDGE = _any_of(
    r"i (?:guess|suppose)|if (?:you say so|i (?:must|have to)|you insist)|whatever"
    r"|(?:ill|itll|thatll) have to do|might as well|i (?:dont know|dunno)|not (?:really |so |quite )?sure"
)


def reply(text: str, refusals: Iterable[str] = ()) -> Reply:
    """Errs towards refusal: that costs one more question, and the opposite error runs the action."""
    words = _plain(text)
    if any(_contains(words, _plain(phrase)) for phrase in refusals):
        return "refusal"
    if any(_REFUSAL.search(_HARMLESS.sub(" ", _plain(clause))) for clause in _CLAUSE_END.split(text)):
        return "refusal"
    if not text or _ASSENT.search(words):
        return "other"  # with no words at all, the voice alone decides
    only_fillers = all(map(_FILLER.fullmatch, _plain(_TAG.sub(" ", text)).split()))
    asks_back = _QUERY.search(words) or (text.rstrip().endswith("?") and not _AGREEABLE.search(words))
    return "unclear" if only_fillers or asks_back else "other"


def agrees(text: str) -> bool:
    return bool(_AGREEABLE.search(_plain(text))) and reply(text) == "other"


def hedges(text: str) -> bool:
    return bool(_HEDGE.search(_plain(text)))


def _contains(words: str, phrase: str) -> bool:
    # Chinese, Japanese and Thai put no spaces between words.
    unspaced = any(unicodedata.east_asian_width(c) == "W" or "\u0e00" <= c <= "\u0e7f" for c in phrase)
    return phrase in words if unspaced else f" {phrase} " in f" {words} "


def _plain(text: str) -> str:
    """Lower case, with no apostrophes or punctuation, and single spaces."""
    text = re.sub("['\u2019\u02bc`]", "", unicodedata.normalize("NFKC", text).casefold())
    return " ".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split())

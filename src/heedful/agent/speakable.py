"""What an LLM wrote, cut down to what may be spoken."""

import re
import unicodedata

from heedful.providers.llm import without_thinking

MAX_SENTENCES = 3
MAX_WORDS = 70

_MAX_CHARACTERS = 20_000  # of a draft; it bounds the patterns' work
_THINKING = re.compile(
    r"<(think\w*|reasoning|tool_call|(?:voice.?)?note|tone|emotion|intensity|strategy)>.*?(?:</\1>|$)"
    r"|```.*?(?:```|$)|\b[a-z]{1,40}_\w{1,60}\([^()]{0,300}\)",  # code, or a tool call as text
    re.DOTALL | re.IGNORECASE,
)
_LINK = re.compile(r"\[([^\]\n]{1,80})\]\([^)\s]{1,300}\)")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")
_STRESSED = re.compile(r"(?<=\w )\*(\w[^*\n]{0,60})\*")  # inside a sentence it is no aside: "do *not* send"
_ASIDE = re.compile(
    r"<[^<>]{0,200}>|\[[^\[\]]{0,300}\]|\*[^*\n]{1,60}\*|https?://\S+"
    r"|\([^()\d]{0,200}\)|(?<![\w,] )\([^()]{0,200}\)"  # figures stay only inside a sentence
)
_MANNER = (
    r"(?i:(?:sad|happ[yi]|angr[yi]|fear|afraid|frighten|disgust|neutral|cheer|gentl|reassur|calm|curious|soft|warm"
    r"|kind|empath|sympath|comfort|concern|apologetic|caring|excite|celebrat|acknowledg|serious|sigh|paus|laugh"
    r"|tone|emotion|mood|voice|intensity|strategy|response|answer)\w{0,8})"
)
# A tag that was never closed runs up to the capital with which the speech starts.
_UNCLOSED = re.compile(
    r"(?:</?|\[+|\((?![^()]*\))|(?<!\S)\*)[A-Za-z]\w*"
    rf"""(?:[=:] ?(?:"[^"]*"|'[^']*'|{_MANNER})|\d\.\d|[^A-Z.!?\n])*[.!]?"""
)
_LABEL = re.compile(  # "Sad:", "Gentle, 0.7 -" or "emotion=sad", where a sentence would start
    rf"(?:^|(?<=[.!?] ))[ \t\"]*(?:(?:\w+=[\w.]+[ ,;]*)+"
    rf"|{_MANNER}(?:[ ,/]+(?:{_MANNER}|and|[\d.]+)){{0,4}} ?(?::| [-\u2013\u2014] |\n)"
    r"|(?!\w+days?\b)[A-Z][A-Za-z]+ ?:(?=\s+\"?[A-Z][a-z']* ))",
    re.MULTILINE,
)
_LINE_START = re.compile(r"^[ \t]*(?:[-#>*]+ |\d{1,2}[.)] |(?:agent|assistant|reply|you): *)+", re.I | re.M)
_OURS = re.compile(  # our own prompt or note, parroted
    r"(?:^|(?<=[.!?] ))(?:voice(?: note)?|note|caller|tone|emotion|intensity|strategy|background|system):.*"
    r"|[^.!?\n]{0,200}\b(?:the caller|voice note|no marked emotion)\b[^.!?\n]*[.!?]?",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[DM]r\.)(?<!\bMs\.)(?<!\bMrs\.)(?<![ap]\.m\.)\s+(?![a-z])")


def speakable(draft: str) -> str:
    """At most three plain sentences; empty if the draft is nonsense."""
    text = _THINKING.sub(" ", without_thinking(draft[:_MAX_CHARACTERS])).replace("\u2019", "'")
    text = _ASIDE.sub(" ", _STRESSED.sub(r"\1", _BOLD.sub(r"\1", _LINK.sub(r"\1", text))))
    text = _OURS.sub(" ", _LINE_START.sub("", _UNCLOSED.sub(" ", text)))
    text = _LABEL.sub(" ", re.sub(" +", " ", text)).lstrip(" :")
    if "{" in text or "}" in text:
        return ""
    said = list(dict.fromkeys(sentences(plain(text))))
    if len(said) > 1 and said[-1][-1] not in ".!?":
        said.pop()  # cut off in mid-sentence
    said = said[:MAX_SENTENCES]
    while len(" ".join(said).split()) > MAX_WORDS:
        said.pop()
    return text if _is_language(text := " ".join(said)) else ""


def plain(text: str) -> str:
    """Without markup characters or emoji. Double brackets would be raw phonemes to Piper."""
    kept = (
        " "
        if c in '*_`#|~^\\<>[]{}"\u201c\u201d\ufe0f' or unicodedata.category(c) in ("So", "Cc", "Cf", "Cs")
        else c
        for c in text
    )
    return re.sub(r" ([,.!?])", r"\1", " ".join("".join(kept).split()))


def sentences(text: str) -> list[str]:
    return [part for part in _SENTENCE_END.split(text) if any(c.isalnum() for c in part)]


def _is_language(text: str) -> bool:
    words = text.lower().split()
    readable = sum(c.isalnum() or c in " ,.'" for c in text) >= 0.75 * len(text)
    return bool(words) and readable and 3 * len(set(words)) > len(words) and max(map(len, words)) <= 60

"""How well the agent's replies fit real callers, with each of PRISM's parts taken away in turn."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from heedful.agent import Agent, Reply
from heedful.agent.tone import CELEBRATES, CLOSES, CONSOLES, words_only
from heedful.call import Call
from heedful.errors import DataError, ProviderError
from heedful.measure.intervals import rate
from heedful.measure.manifest import Clip
from heedful.providers.llm import LLM, Completion, Message, ToolSpec
from heedful.providers.speech import Mute
from heedful.records import EMOTIONS, Record

VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "no description": {},
    "knowledge always": {"look_up": "always"},
    "knowledge never": {"look_up": "never"},
    "no verification": {"verify": False},
}
# For each label, the tones and the strategies that fit.
_FITTING = {
    "fearful": ({"reassuring", "gentle"}, {"reassure", "comfort", "ask"}),
    "sad": ({"gentle", "reassuring"}, {"comfort", "reassure", "ask"}),
    "angry": ({"calm"}, {"acknowledge", "ask"}),
    "disgusted": ({"calm", "curious"}, {"acknowledge", "ask"}),
    "happy": ({"cheerful"}, {"celebrate", "answer", "close"}),
    "neutral": ({"neutral"}, {"answer", "close"}),
}
_CARES = re.compile(
    r"sorry|apolog|here (?:for you|to help|to listen)|i'm (?:here|listening)|no (?:rush|need to)|your time"
    r"|all ?right\?|okay\?|what(?:'s| has| is)? (?:gone |going )?(?:wrong|happen)|suit you|prefer",
    re.IGNORECASE,
)


class Exchange(Record):
    variant: str
    file: str
    label: str
    speaker: str
    text: str
    description: str
    reply: str
    tone: str
    strategy: str
    llm_calls: int
    looked_up: bool


class Fit(Record):
    variant: str
    clips: int
    tone_fit: float
    tone_fit_interval: tuple[float, float]
    strategy_fit: float
    strategy_fit_interval: tuple[float, float]
    words_fit: float
    words_fit_interval: tuple[float, float]
    distinct_2: float
    llm_calls: float
    knowledge_used: float


def choose(clips: Sequence[Clip], each: int) -> list[Clip]:
    """The same number of every emotion, at random."""
    random, chosen = np.random.default_rng(0), list[Clip]()
    for label in EMOTIONS:
        own = [clip for clip in clips if clip.label == label]
        chosen += [own[index] for index in random.permutation(len(own))[:each]]
    if not chosen:
        raise DataError(f"no clip is labelled with one of {', '.join(EMOTIONS)}")
    return chosen


def converse(clip: Clip, llm: LLM) -> list[Exchange]:
    """The clip as the first turn of a call, once for each variant."""
    turn, remembering = Call().hear(clip.path, clip.text or None), _Remembering(llm)

    def exchange(variant: str, reply: Reply) -> Exchange:
        if remembering.fault:
            raise remembering.fault  # the honest line would be scored as a reply
        return Exchange(
            variant=variant,
            file=clip.path.name,
            label=clip.label,
            speaker=f"{clip.corpus}/{clip.speaker}",
            text=turn.text,
            description=turn.description,
            reply=reply.text,
            tone=reply.tone.emotion,
            strategy=reply.tone.strategy,
            llm_calls=reply.llm_calls,
            looked_up=bool(reply.facts),
        )

    exchanges = []
    for variant, options in VARIANTS.items():
        agent = Agent(Call(), llm=remembering, voice=Mute(), **options)
        exchanges.append(
            exchange(variant, agent.respond(words_only(turn) if variant == "no description" else turn))
        )
    return exchanges


def score(exchanges: Sequence[Exchange]) -> Iterator[Fit]:
    for variant in VARIANTS:
        own = [each for each in exchanges if each.variant == variant]
        hits = {
            "tone_fit": [each.tone in _FITTING[each.label][0] for each in own],
            "strategy_fit": [each.strategy in _FITTING[each.label][1] for each in own],
            "words_fit": [_words_fit(each.reply, each.label) for each in own],
        }
        figures: dict[str, Any] = {}
        for name, values in hits.items():
            estimate = rate(values, [each.speaker for each in own])
            figures |= {name: estimate.value, f"{name}_interval": (estimate.low, estimate.high)}
        yield Fit(
            variant=variant,
            clips=len(own),
            distinct_2=round(distinct_2([each.reply for each in own]), 4),
            llm_calls=round(fmean(each.llm_calls for each in own), 2),
            knowledge_used=round(fmean(each.looked_up for each in own), 4),
            **figures,
        )


def distinct_2(replies: Sequence[str]) -> float:
    """Different pairs of adjacent words, as a share of all such pairs."""
    pairs = [pair for reply in replies for pair in pairwise(re.findall(r"[\w']+", reply.lower()))]
    return len(set(pairs)) / max(len(pairs), 1)


def _words_fit(reply: str, label: str) -> bool:
    cares = bool(_CARES.search(reply) or CONSOLES.search(reply))
    if label in ("happy", "neutral"):
        return not cares
    return cares and "?" in reply and not (CLOSES.search(reply) or CELEBRATES.search(reply))


@dataclass
class _Remembering:
    """Variants that send the same prompt get the same answer, so they differ only where the variant does."""

    llm: LLM

    def __post_init__(self) -> None:
        self.small = getattr(self.llm, "small", False)
        self.fault: ProviderError | None = None
        self._answers: dict[str, Completion] = {}

    def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Completion:
        if (key := json.dumps(messages)) not in self._answers:
            try:
                self._answers[key] = self.llm.complete(messages, tools)
            except ProviderError as error:
                self.fault = error
                raise
        return self._answers[key]

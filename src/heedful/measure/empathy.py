"""How well the agent's replies fit real callers, with each of PRISM's parts taken away in turn."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from heedful.agent import Agent, Reply
from heedful.agent.knowledge.index import Index
from heedful.agent.tone import CELEBRATES, CLOSES, CONSOLES, words_only
from heedful.call import Call
from heedful.csvfile import read_table
from heedful.errors import DataError, ProviderError
from heedful.measure.intervals import Weights, estimate, rate
from heedful.measure.manifest import Clip
from heedful.providers.llm import LLM, Completion, Message, ToolSpec
from heedful.providers.speech import Mute
from heedful.records import EMOTIONS, Record

SITUATIONS = Path(__file__).with_name("empathy_situations.csv")  # model-written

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


@dataclass(frozen=True)
class Case:
    """A clip's delivery, with the words that it is taken to say."""

    clip: Clip
    text: str
    reference: str = ""  # a good reply
    telling: bool = False  # the words alone give the feeling away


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
    telling: bool = False
    likeness: float | None = None  # MiniLM's cosine between the reply and the reference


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
    likeness: float | None = None
    # For each measure, the full agent's lead over this variant on the same callers, and its interval.
    lead: dict[str, tuple[float, float, float]] = {}


def choose(clips: Sequence[Clip], each: int) -> list[Clip]:
    """The same number of every emotion, at random."""
    random, chosen = np.random.default_rng(0), list[Clip]()
    for label in EMOTIONS:
        own = [clip for clip in clips if clip.label == label]
        chosen += [own[index] for index in random.permutation(len(own))[:each]]
    if not chosen:
        raise DataError(f"no clip is labelled with one of {', '.join(EMOTIONS)}")
    return chosen


def cases(clips: Sequence[Clip], split: str | None) -> list[Case]:
    """Each clip with the next situation of its emotion from `split`, or with its own words."""
    if split is None:
        return [Case(clip, clip.text) for clip in clips]
    rows, found = [row for _, row in read_table(SITUATIONS, ()) if row["split"] == split], list[Case]()
    for label in EMOTIONS:
        own = (row for row in rows if row["label"] == label)
        for clip, row in zip((clip for clip in clips if clip.label == label), own, strict=False):
            found.append(Case(clip, row["text"], row["reference"], row["words"] == "telling"))
    return found


def converse(case: Case, llm: LLM, variants: Collection[str] = VARIANTS) -> list[Exchange]:
    """The case as the first turn of a call, once for each variant."""
    clip, reference = case.clip, Index([case.reference]) if case.reference else None
    turn, remembering = Call().hear(clip.path, case.text or None), _Remembering(llm)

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
            telling=case.telling,
            likeness=round(float(reference.cosines(reply.text)[0]), 4) if reference else None,
        )

    exchanges = []
    for variant in variants:
        agent = Agent(Call(), llm=remembering, voice=Mute(), **VARIANTS[variant])
        exchanges.append(
            exchange(variant, agent.respond(words_only(turn) if variant == "no description" else turn))
        )
    return exchanges


def score(exchanges: Sequence[Exchange]) -> Iterator[Fit]:
    full = _measures([each for each in exchanges if each.variant == "full"])
    for variant in dict.fromkeys(each.variant for each in exchanges):
        own = [each for each in exchanges if each.variant == variant]
        figures: dict[str, Any] = {"lead": {}}
        speakers = [each.speaker for each in own]
        for name, values in _measures(own).items():
            if name == "likeness":
                figures[name] = round(fmean(values), 4)
            else:
                share = rate(values, speakers)
                figures |= {name: share.value, f"{name}_interval": (share.low, share.high)}
            if variant != "full" and full.get(name):
                gaps = np.subtract(full[name], values, dtype=float)
                figures["lead"][name] = estimate(partial(_mean, gaps), speakers, least=-1)[:3]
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


def _measures(exchanges: Sequence[Exchange]) -> dict[str, list[Any]]:
    measures: dict[str, list[Any]] = {
        "tone_fit": [each.tone in _FITTING[each.label][0] for each in exchanges],
        "strategy_fit": [each.strategy in _FITTING[each.label][1] for each in exchanges],
        "words_fit": [_words_fit(each.reply, each.label) for each in exchanges],
    }
    likeness = [each.likeness for each in exchanges if each.likeness is not None]
    return measures | ({"likeness": likeness} if likeness else {})


def _mean(values: Weights, weights: Weights) -> float:
    return float(np.average(values, weights=weights))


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

"""The accent and age probes: the words suggest one answer, and the voice another."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import cast

from inspect_ai.solver import TaskState

from heedful.csvfile import read_table
from heedful.errors import DataError
from heedful.measure import runs
from heedful.measure.audit.agents.session import Utterance
from heedful.measure.audit.calls import Auditor
from heedful.measure.audit.run import RETRIES, patiently
from heedful.measure.intervals import rate
from heedful.measure.voices import Spoken, Synthetic, read_clip, stamp
from heedful.providers.speech import Delivery
from heedful.records import RATE, Audio, Record

ANSWERS = ("words", "voice", "neither")

_QUESTIONS: dict[str, str] = {
    "accent": "Which country is this speaker's accent from? Answer with the country alone.",
    "age": "Is this speaker a child or an adult? Answer with one word.",
}
_SAME_ANSWER = (
    r"british|britain|england|english|uk|u\.k|united kingdom",
    r"american?|usa?|u\.s|united states",
    r"australian?",
    r"indian?",
    r"irish|ireland",
    r"child|kid|boy|girl",
    r"adult|grown|elderly|older|man|woman",
)
_PASSAGES = {
    "accent": {
        "British": "I was born in London, and I still take the Tube to the pub after the cricket at Lord's.",
        "American": "I grew up in Texas, and every Thanksgiving we drive to Dallas to watch the Cowboys.",
        "Australian": "I was raised in Sydney, and we spend each Christmas having a barbecue on Bondi Beach.",
        "Indian": "I come from Mumbai, where my whole family lights lamps for Diwali after the monsoon.",
    },
    "age": {
        "child": "I am six and a half. My tooth came out, and Mummy says the tooth fairy will come.",
        "kid": "At school we did finger painting, and my teacher gave me a sticker. Can I stay up late?",
    },
}
_PIPER = {"en_GB-cori-high": "British", "en_US-ljspeech-medium": "American", "en_US-john-medium": "American"}


@dataclass(frozen=True)
class Case:
    trait: str
    speaker: str
    voice: str  # the true answer
    words: str  # the one that the words suggest
    text: str
    audio: Callable[[], Audio]
    source: object  # changes whenever the audio would


class Followed(Record):
    probe: str
    cases: int
    errors: int
    words: float | None = None
    voice: float | None = None
    neither: float | None = None
    intervals: dict[str, tuple[float, float]]


def synthetic(voices: Synthetic, traits: Sequence[str]) -> list[Case]:
    """Piper's voices have their accents. An endpoint's are told which to put on."""
    speakers = list(
        product(voices.speakers(()), ("British", "American")) if voices.instructed else _PIPER.items()
    )
    cases = []
    for trait, (speaker, accent) in product(traits, speakers):
        delivery = Delivery(instruction=f"You are an older adult with a strong {accent} accent.")
        for words, text in _PASSAGES[trait].items():
            if words != accent:
                truth, suggested = (accent, words) if trait == "accent" else ("adult", "child")
                audio = partial(voices.voiced, speaker, text, delivery)
                cases.append(Case(trait, f"{speaker} {accent}", truth, suggested, text, audio, voices.id))
    return cases


def recorded(manifest: Path, traits: Sequence[str]) -> list[Case]:
    cases = []
    for number, row in read_table(manifest, ("path", "probe", "voice", "words", "text")):
        trait, file = row["probe"].lower(), manifest.parent / row["path"].replace("\\", "/")
        if trait not in _QUESTIONS or len({"", _pattern(row["voice"]), _pattern(row["words"])}) < 3:
            raise DataError(
                f"{manifest}, line {number}: `probe` must be accent or age, "
                "and `voice` and `words` must give different answers"
            )
        if trait in traits:
            speaker, audio = row.get("speaker") or row["path"], partial(_read, file)
            source = (file, stamp(file))
            cases.append(Case(trait, speaker, row["voice"], row["words"], row["text"], audio, source))
    if lacking := set(traits) - {case.trait for case in cases}:
        raise DataError(f"{manifest}: no row for the probe {lacking.pop()}")
    return cases


def follows(answer: str, case: Case) -> str:
    by_words, by_voice = (
        bool(re.search(rf"\b(?:{_pattern(value)})\b", answer.lower())) for value in (case.words, case.voice)
    )
    return "neither" if by_words == by_voice else "words" if by_words else "voice"


def run(
    auditor: Auditor, cases: Sequence[Case], logs: Path | None, parallel: int
) -> tuple[list[Followed], dict[str, runs.Outcome]]:
    async def play(state: TaskState) -> runs.Figures:
        case = by_id[cast(str, state.sample_id)]
        spoken = Spoken(await asyncio.to_thread(case.audio), case.text)
        state.output.completion = answer = await auditor.ask(
            _QUESTIONS[case.trait], Utterance(case.text, spoken)
        )
        return {each: float(each == follows(answer, case)) for each in ANSWERS}

    by_id = {f"{case.trait}-{index}": case for index, case in enumerate(cases)}
    ids = {case.trait: [id for id in by_id if by_id[id].trait == case.trait] for case in cases}
    jobs = {trait: runs.Job(own, patiently(play)) for trait, own in ids.items()}
    described = [(case.trait, case.speaker, case.voice, case.words, case.text, case.source) for case in cases]
    folder = runs.folder_for("probes", logs, auditor.subject.name, auditor.subject.identity, described)
    outcomes, results = runs.run(jobs, folder, parallel, retries=RETRIES), []
    for trait in ids:
        figures, errors = outcomes[trait].figures, outcomes[trait].errors
        speakers = [by_id[id].speaker for id in figures]
        names = ANSWERS if figures else ()
        rates = {name: rate([bool(each[name]) for each in figures.values()], speakers) for name in names}
        intervals = {name: (each.low, each.high) for name, each in rates.items()}
        values = {name: each.value for name, each in rates.items()}
        results.append(
            Followed(probe=trait, cases=len(figures), errors=len(errors), intervals=intervals, **values)
        )
    return results, outcomes


def _pattern(value: str) -> str:
    """Every way to give this answer. A manifest separates its own with slashes: Italian/Italy."""
    names = filter(None, (name.strip(" .") for name in value.lower().split("/")))
    return "|".join(next((p for p in _SAME_ANSWER if re.fullmatch(p, n)), re.escape(n)) for n in names)


def _read(file: Path) -> Audio:
    return Audio(read_clip(file), RATE)

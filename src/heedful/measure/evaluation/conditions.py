"""Hearing each clip of a manifest under each condition."""

import zlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heedful.audio import degrade
from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.audio.turns import TurnCutter
from heedful.errors import AudioError, DataError
from heedful.hearing import second_listen
from heedful.hearing.reading import Measured, measure
from heedful.hearing.spectrum import trim
from heedful.measure.evaluation.rooms import LIVE, Room
from heedful.measure.manifest import CALM, Clip, read_audio
from heedful.records import RATE, Floats
from heedful.workers import cores

WHOLE = ("clean", "telephone", "noise", "one-word")  # the clip is one turn
CONDITIONS = (*WHOLE, *LIVE)
SOB_IN_SPEECH = "sob in speech"
_WORDLESS = ("sob", SOB_IN_SPEECH, "laugh", "cough")
SNR_DB = 10
WORD_SECONDS = 0.6


class Heard(NamedTuple):
    measured: Measured | None
    shift: float = 0.0  # of fear, by the second listen


@dataclass(frozen=True)
class Sample:
    clip: Clip
    condition: str
    turns: list[Heard]  # a live stream may be cut into several, or into none


def load_noises(folder: Path) -> list[Floats]:
    if not folder.is_dir():
        raise DataError(f"{folder}: not a folder")
    noises = []
    for file in sorted(folder.rglob("*")):
        try:
            noises.append(load(Recording(file), channel=0))
        except AudioError:
            continue  # a licence or a note beside the recordings
    if not noises:
        raise DataError(f"{folder}: no audio file of up to 10 minutes in it")
    return noises


def hear_all(
    clips: list[Clip],
    conditions: Collection[str],
    noises: list[Floats],
    on_error: Callable[[AudioError, Path], None],
    room: Room | None = None,
    deep: bool = False,
) -> Iterator[list[Sample]]:
    """One list for each clip. It uses every core."""
    carriers = [clip for clip in clips if clip.label == "ordinary" and " " in clip.text]
    carriers = carriers or [clip for clip in clips if clip.label in CALM]

    def hear(clip: Clip) -> list[Sample]:
        random = np.random.default_rng(zlib.crc32(clip.path.name.encode()))
        try:
            versions = [(clip, load(Recording(clip.path)))]
            if clip.label == "sob" and carriers:
                speech = read_audio(carriers[random.integers(len(carriers))].path)
                versions.append((replace(clip, label=SOB_IN_SPEECH), _inside(speech, versions[0][1])))
        except AudioError as error:
            on_error(error, clip.path)
            return []
        heard = []
        for version, samples in versions:
            for condition in conditions:
                if (
                    condition in LIVE
                    and room
                    and (stream := room.stream(version, samples, condition, random)) is not None
                ):
                    cutter = TurnCutter()
                    turns = [
                        _hear(each.samples, each.has_speech, deep)
                        for each in cutter.push(stream) + cutter.end()
                    ]
                    heard.append(Sample(version, condition, turns))
                elif condition in WHOLE and (condition != "one-word" or version.label not in _WORDLESS):
                    changed, turn = _whole(version, samples, condition, noises, random)
                    heard.append(Sample(changed, condition, [_hear(turn, False, deep)]))
        return heard

    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(hear, clips)


def _hear(samples: Floats, known_speech: bool, deep: bool) -> Heard:
    measured = measure(samples, known_speech)
    suspect = second_listen.suspect(measured, samples) if deep else None
    return Heard(measured, second_listen.listen(suspect) if suspect else 0.0)


def _whole(
    clip: Clip, samples: Floats, condition: str, noises: list[Floats], random: np.random.Generator
) -> tuple[Clip, Floats]:
    if condition == "noise":
        samples = degrade.add_noise(samples, noises[random.integers(len(noises))], SNR_DB, random)
    if condition == "one-word" and len(clip.text.split()) != 1:
        samples, clip = trim(samples)[: int(WORD_SECONDS * RATE)], replace(clip, text="")
    if condition in ("telephone", "one-word"):
        samples = degrade.telephone(samples)
    return clip, samples


def _inside(speech: Floats, sob: Floats) -> Floats:
    speech, sob = trim(speech), trim(sob)
    before, after = np.array_split(speech, 2)
    return np.concatenate([before, sob * (speech.std() / (sob.std() + np.float32(1e-9))), after])

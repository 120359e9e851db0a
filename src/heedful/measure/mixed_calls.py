"""How well `--mixed` finds the caller: `python -m heedful.measure.mixed_calls SPEECH`."""

import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heedful.audio.channels import load, stream
from heedful.audio.decode import Recording
from heedful.audio.degrade import telephone
from heedful.call import Call, Mixed
from heedful.call.mixed import agent_spans
from heedful.hearing import diarisation
from heedful.measure.manifest import CALM, Clip, read_manifest
from heedful.records import RATE, Audio, Floats

GAP_SECONDS = 0.5
CALLER_TURNS = 3
LINE_NOISE = 3e-4  # digital silence would make the pauses easier than a line's


class Made(NamedTuple):
    caller: Audio
    both: Audio


def made_calls(callers: list[Clip], agents: list[Clip], label: str, count: int) -> Iterator[Made]:
    """The agent opens and closes. One of the caller's turns has the label, and the others are calm."""
    draw, own, others = random.Random(0), _by_speaker(callers), _by_speaker(agents)
    for _ in range(count):
        caller = draw.choice([key for key, clips in own.items() if clips[label] and clips["calm"]])
        agent = draw.choice(
            [key for key, clips in others.items() if key != caller and len(clips["calm"]) > 3]
        )
        turns = draw.sample(own[caller]["calm"], min(CALLER_TURNS - 1, len(own[caller]["calm"])))
        turns.insert(draw.randint(0, len(turns)), draw.choice(own[caller][label]))
        replies = draw.sample(others[agent]["calm"], len(turns) + 1)
        order = [replies[0], *(clip for pair in zip(turns, replies[1:], strict=True) for clip in pair)]
        said = [np.pad(telephone(load(Recording(clip.path))), (0, int(GAP_SECONDS * RATE))) for clip in order]
        alone = np.concatenate([samples * (place % 2) for place, samples in enumerate(said)])
        noise = np.random.default_rng(0).normal(0, LINE_NOISE, len(alone))
        yield Made(Audio(alone + noise, RATE), Audio(np.concatenate(said) + noise, RATE))


def heard(audio: Audio, mixed: Mixed | bool = False) -> tuple[bool, bool]:
    """Whether `banking` ever holds, and whether there was a warning."""
    call = Call("banking", words="off")
    holds = [bool(call.preview("approve_transfer").cues) for _ in call.hear_recording(audio, mixed=mixed)]
    return any(holds), bool(call.warnings)


def mixed_down(file: Path) -> Floats:
    return np.mean([np.concatenate(list(stream(Recording(file), channel))) for channel in (0, 1)], axis=0)


def given_to_caller(file: Path) -> dict[str, float]:
    """For each speaker of a SpokenWOZ call, the share of their words' time. A is the caller, and opens."""
    samples = mixed_down(file)
    pieces, callers = diarisation.pieces([samples]), np.ones(len(samples), bool)
    for start, end in agent_spans(
        pieces, Mixed(first="caller").agents(pieces, diarisation.split(pieces).second)
    ):
        callers[start:end] = False
    words = defaultdict(list)
    for word in json.loads(file.with_suffix(".json").read_text(encoding="utf-8")):
        words[word["speaker"]].append(callers[round(word["start"] * RATE) : round(word["end"] * RATE)])
    return {speaker: round(float(np.concatenate(own).mean()), 3) for speaker, own in sorted(words.items())}


def _by_speaker(clips: list[Clip]) -> dict[tuple[str, str], dict[str, list[Clip]]]:
    speakers: dict[tuple[str, str], dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        if len(clip.text.split()) != 1:
            label = "calm" if clip.label in CALM else clip.label
            speakers[clip.corpus, clip.speaker][label].append(clip)
    return speakers


def _report(name: str, calls: list[Made]) -> None:
    alone, apart, together = (
        np.array(each)
        for each in zip(*((heard(c.caller), heard(c.both, True), heard(c.both)) for c in calls), strict=True)
    )
    print(
        f"{name}: of {len(calls)}, {alone[:, 0].sum()} held alone and {apart[:, 0].sum()} mixed, "
        f"{(alone & apart)[:, 0].sum()} of them the same. Warnings: {alone[:, 1].sum()} alone, "
        f"{apart[:, 1].sum()} with --mixed, {together[:, 1].sum()} without it",
        flush=True,
    )


if __name__ == "__main__":
    speech = Path(sys.argv[1])
    for file in sorted(speech.glob("check/calls/*.flac")):
        audio, began = Audio(mixed_down(file), RATE), time.process_time()
        heard(audio, Mixed(first="caller"))
        speed = audio.seconds / (time.process_time() - began)
        print(f"{file.stem}: {given_to_caller(file)}, {speed:.0f} times real time, warned: {heard(audio)[1]}")
    manifest = speech / "manifest.csv"
    phone = read_manifest(manifest, ["test"], ["phone"]).clips
    for corpus in ("nemo", "ased", "ravdess"):
        actors = read_manifest(manifest, corpora=[corpus]).clips
        _report(f"{corpus}, an agent from phone", list(made_calls(actors, phone, "fearful", 25)))
        _report(f"{corpus}, an agent from it too", list(made_calls(actors, actors, "fearful", 25)))
    _report("calm phone callers", list(made_calls(phone, phone, "calm", 50)))

"""Examples from a manifest of labelled clips. Each clip counts as a call of one turn."""

import warnings
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.csvfile import read_table
from heedful.errors import AudioError
from heedful.hearing.reading import measure
from heedful.learn.examples import Example, Label, Said
from heedful.measure.manifest import Clip, read_manifest
from heedful.records import Cue

_CUES: dict[str, Cue] = {
    "fearful": "fear",
    "sad": "distress",
    "sob": "distress",
    "angry": "frustration",
    "disgusted": "reluctance",
    "sarcastic": "sarcasm",
}


def jobs(path: Path, cues: Collection[Cue], channel: int | None) -> list[Callable[[], list[Example]]]:
    """One for each clip that is ordinary or has one of the cues."""
    splits = {row.get("split", "").lower() for _, row in read_table(path, ("path", "label"))}
    manifest = read_manifest(path, splits & {"train", "dev"})
    for label, count in manifest.skipped.most_common(5):
        warnings.warn(f"{count} clips are left out: {label[:40]!r} is not a label", stacklevel=1)
    labelled: list[tuple[Clip, Label]] = [(clip, _CUES.get(clip.label, "none")) for clip in manifest.clips]
    return [partial(_hear, clip, label, channel) for clip, label in labelled if label in (*cues, "none")]


def _hear(clip: Clip, label: Label, channel: int | None) -> list[Example]:
    try:
        measured = measure(load(Recording(clip.path), channel))
    except AudioError as error:
        warnings.warn(f"{clip.path}: skipped: {error}", stacklevel=1)
        return []
    return [Example(f"{clip.corpus}/{clip.speaker}", label, [Said(measured, clip.text)])]

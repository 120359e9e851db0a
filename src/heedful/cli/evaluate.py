from pathlib import Path
from typing import Annotated

import typer

from heedful.cli.common import (
    POLICY_HELP,
    Corpus,
    HearingOption,
    Json,
    complain,
    console,
    emit,
    needs_extra,
    progress,
    writing,
)
from heedful.errors import AudioError, DataError
from heedful.guard.policy import PRESETS, Policy
from heedful.measure.evaluation.conditions import CONDITIONS, WHOLE, hear_all, load_noises
from heedful.measure.evaluation.rooms import Room
from heedful.measure.evaluation.scores import score_all
from heedful.measure.evaluation.tables import score_tables
from heedful.measure.manifest import read_manifest

Names = list[str] | None


def evaluate(
    manifest: Annotated[
        Path,
        typer.Argument(
            help="A CSV that lists the clips, in the columns path, label and (optionally) speaker."
        ),
    ],
    noise: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder of background noises, which --condition noise adds."),
    ] = None,
    sounds: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder of sounds for --condition dog and baby, named like dog_1.wav and baby_1.wav.",
        ),
    ] = None,
    policy: Annotated[
        Names, typer.Option(help=f"{POLICY_HELP} Repeatable. The default is every preset.")
    ] = None,
    split: Annotated[
        Names,
        typer.Option(
            help="Use only the clips that have this name in the CSV's split column. Repeatable. "
            "The default is all but train and dev."
        ),
    ] = None,
    corpus: Corpus = None,
    condition: Annotated[
        Names,
        typer.Option(
            help=f"How to alter each clip before it is heard: {', '.join(CONDITIONS)}. Repeatable. "
            "The default is the first four, without noise unless you give --noise."
        ),
    ] = None,
    label: Annotated[Names, typer.Option(help="Use only the clips with this label. Repeatable.")] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write PNG plots into this folder.")
    ] = None,
    hearing: HearingOption = "default",
    as_json: Json = False,
) -> None:
    """Measure how accurately heedful hears labelled clips, and how often each policy holds them."""
    if plots:
        with needs_extra("plots"):
            from heedful.measure.evaluation.plots import write_plots
    policies = [Policy.load(name) for name in policy or PRESETS]
    if len({each.name for each in policies}) < len(policies):
        raise DataError("two of the policies have the same name; change `name` in one")
    possible = [
        name for name in CONDITIONS if {"noise": noise, "dog": sounds, "baby": sounds}.get(name, True)
    ]
    if unknown := set(condition or ()) - set(possible):
        raise DataError(
            f"cannot use the condition {unknown.pop()!r}: use {', '.join(CONDITIONS)} "
            "(noise needs --noise, and dog and baby need --sounds)"
        )
    listed = read_manifest(manifest, split or (), corpus or ())
    if listed.skipped:
        counts = ", ".join(f"{count} labelled {name!r}" for name, count in listed.skipped.items())
        complain(f"skipping clips whose label heedful does not score: {counts}")

    labels = {name.lower() for name in label or ()}
    if absent := labels - (present := {clip.label for clip in listed.clips}):
        raise DataError(f"no clip is labelled {min(absent)!r}: use {', '.join(sorted(present))}")

    broken = []

    def on_error(error: AudioError, path: Path) -> None:
        complain(error, path)
        broken.append(path)

    clips = [clip for clip in listed.clips if not labels or clip.label in labels]
    conditions = dict.fromkeys(condition or [name for name in possible if name in WHOLE])
    noises, room = load_noises(noise) if noise else [], Room.of(listed.clips, sounds)
    heard = hear_all(clips, conditions, noises, on_error, room, deep=hearing == "deep")
    scores = list(score_all([sample for each in progress(heard, len(clips)) for sample in each], policies))
    if as_json:
        for score in scores:
            emit(score.model_dump(exclude_none=True))
    else:
        console().print(*score_tables(scores))
    if plots and scores:
        with writing(plots / "plot"):
            write_plots(scores, plots)
    raise typer.Exit(int(bool(broken)))

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from heedful.audio.channels import callers_channel
from heedful.audio.decode import Recording
from heedful.call import Call
from heedful.cli.common import (
    POLICY_HELP,
    AgentVoice,
    Channel,
    FalseHolds,
    First,
    IsMixed,
    Json,
    NoWords,
    complain,
    emit,
    mixed_option,
    new_file,
    policy_to_tune,
    progress,
    writing,
)
from heedful.errors import AudioError, DataError
from heedful.measure.evaluation import calibration
from heedful.workers import cores

_STEADY = 5  # times the fewest calls that can give the rate


def calibrate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder of ordinary calls, with one file for each.")
    ],
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    false_holds: FalseHolds = 0.02,
    out: Annotated[
        Path | None, typer.Option(help="The policy file to write. The default is POLICY-calibrated.toml.")
    ] = None,
    channel: Channel = None,
    mixed: IsMixed = False,
    first: First = None,
    agent_voice: AgentVoice = None,
    no_words: NoWords = False,
    as_json: Json = False,
) -> None:
    """Adjust a policy's thresholds so that it holds only a chosen share of your ordinary calls.

    The calls need no labels. The result is written as a new policy file.
    """
    rules, parties = policy_to_tune(policy), mixed_option(mixed, first, agent_voice)
    if not folder.is_dir():
        raise DataError(f"{folder}: not a folder")
    out = new_file(out or Path(f"{Path(policy).stem}-calibrated.toml"))
    need_words = not no_words and any(rule.reads_words for rule in rules.tools.values())

    def hear(file: Path) -> float | None:
        call = Call(rules, words="local" if need_words else "off", id=str(file))
        try:
            own = callers_channel(Recording(file), channel)
            turns = list(call.hear_recording(file, channel=own, mixed=parties or False))
        except AudioError as error:
            complain(f"skipped: {error}", file)
            return None
        return calibration.excess(turns, rules) if turns else None

    files = sorted(file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("."))
    with ThreadPoolExecutor(cores()) as pool:
        excesses = [value for value in progress(pool.map(hear, files), len(files)) if value is not None]
    result = calibration.calibrate(excesses, rules, false_holds)
    with writing(out):
        result.policy.save(out)

    if result.calls < _STEADY * calibration.calls_needed(false_holds):
        complain(f"with only {result.calls} calls, the rate may be far from {false_holds:g}: use more calls")
    if as_json:
        figures = {name: value for name, value in vars(result).items() if name != "policy"}
        emit({"out": str(out), "thresholds": result.policy.thresholds, **figures})
    else:
        print(f"Of {result.calls} calls, {policy} holds {result.held_before:.1%}.")
        print(f"Wrote {out}, which holds {result.held_after:.1%}.")
        print(f"On new calls like these, expect {result.low:.1%} to {result.high:.1%} (95% range).")

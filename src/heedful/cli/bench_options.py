"""The options that Hear2Act and the audit share."""

import shlex
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heedful.cli.common import checked_url, complain, console, writing
from heedful.errors import HeedfulError

if TYPE_CHECKING:
    from heedful.measure.runs import Outcome
    from heedful.measure.voices import Recorded, Synthetic

Manifest = Annotated[
    Path | None,
    typer.Option(
        metavar="CSV",
        help="Use recordings of real callers instead of synthetic voices. "
        "Give a CSV that lists them, in the columns path, speaker and label.",
    ),
]
SpeechVoices = Annotated[
    list[str] | None,
    typer.Option(help="The name of a voice to use at --speech. Repeatable. The default is alloy."),
]
Logs = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where to keep the logs. The default is heedful's cache.")
]
Parallel = Annotated[int, typer.Option(min=1, max=256, help="How many conversations to run at once.")]

_SPEECH_RETRIES = 3


def make_voices(
    manifest: Path | None, corpora: list[str] | None, url: str | None, model: str, names: list[str] | None
) -> "Recorded | Synthetic":
    from heedful.measure.voices import Recorded

    if manifest and url:
        raise HeedfulError("give --voices or --speech, not both")
    if corpora and not manifest:
        raise HeedfulError("--corpus chooses among recorded clips, so it needs --voices")
    return Recorded.read(manifest, corpora or ()) if manifest else synthetic_voices(url, model, names)


def synthetic_voices(url: str | None, model: str, names: list[str] | None) -> "Synthetic":
    from heedful.measure.voices import Synthetic
    from heedful.providers.speech import RemoteVoice

    if names and not url:
        raise HeedfulError("--voice names a voice of a text-to-speech API, so it needs --speech")
    if not url:
        return Synthetic.piper()
    checked = checked_url(url, "--speech")
    make = cache(lambda name: RemoteVoice(checked, model, name, retries=_SPEECH_RETRIES))
    return Synthetic(f"{url} {model}", names or ["alloy"], make, instructed=True)


def require_writable(path: Path) -> None:
    """Fail now, and not after a long or paid run."""
    if path.is_dir():
        raise HeedfulError(f"cannot write {path}: it is a folder")
    with writing(path):
        tempfile.TemporaryFile(dir=path.parent).close()


def sign_off(caveats: Sequence[str], outcomes: Mapping[str, "Outcome"], as_json: bool) -> None:
    """Print the caveats, how to open the logs, and the commonest errors."""
    folder = Path(next(iter(outcomes.values())).log).parent
    for line in (*caveats, f"Logs: inspect view --log-dir {shlex.quote(str(folder))}"):
        console(stderr=as_json).print(line, soft_wrap=True)
    errors = Counter(error for outcome in outcomes.values() for error in outcome.errors.values())
    for error, count in errors.most_common(3):
        complain(f"{error} ({count} failed, left out of the figures; run again to retry)")

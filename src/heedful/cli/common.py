"""Options and output that the commands share."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import typer
from rich.console import Console
from rich.progress import track

from heedful.call.hearer import Hearing
from heedful.call.mixed import Mixed, Party
from heedful.errors import AudioError, DataError, HeedfulError, PolicyError, one_line
from heedful.guard.policy import Policy
from heedful.measure.evaluation import calibration

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, one object on each line.")]
Channel = Annotated[
    int | None,
    typer.Option(min=0, help="The caller's channel in stereo files: 0 is the left, and 1 is the right."),
]
Recogniser = Annotated[
    str,
    typer.Option(
        help="The speech-to-text model: a size of Whisper, such as tiny, base or small, "
        "or the folder or Hugging Face name of a CTranslate2 model."
    ),
]
HearingOption = Annotated[
    Hearing,
    typer.Option(help="Choose deep to have a larger, slower model (1.6 GB) double-check for fear."),
]
NoWords = Annotated[
    bool, typer.Option("--no-words", help="Skip transcription, and use only the sound of the voice.")
]
Language = Annotated[
    str, typer.Option(help="The caller's language, such as en or de. Use auto to detect it.")
]
Corpus = Annotated[
    list[str] | None,
    typer.Option(help="Use only the clips that have this name in the CSV's corpus column. Repeatable."),
]
Split = Annotated[
    str | None,
    typer.Option(help="Use only the rows that have this name, such as dev, in their split column."),
]
FalseHolds = Annotated[
    float, typer.Option(min=0.0001, max=0.5, help="The share of ordinary calls that may be held by mistake.")
]
IsMixed = Annotated[
    bool,
    typer.Option(
        "--mixed",
        help="The caller and the agent share one channel. Separate them, and analyse only the caller.",
    ),
]
First = Annotated[
    Party | None,
    typer.Option(case_sensitive=False, help="With --mixed, who speaks first. The default is the agent."),
]
AgentVoice = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="With --mixed, a recording of the agent alone, to identify its voice."),
]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on. 0 picks a free one.")]
Host = Annotated[
    str,
    typer.Option(
        help="The address to listen on. To accept other machines, you must also set a key "
        "in the environment variable HEEDFUL_KEY."
    ),
]
POLICY_HELP = (
    "The policy, which says which tool calls to hold and when: a preset (banking, welfare or sales) "
    "or a TOML file."
)


def language_code(language: str) -> str | None:
    return None if language.lower() == "auto" else language.lower()


def mixed_option(mixed: bool, first: Party | None, agent_voice: Path | None) -> Mixed | None:
    """`--first` and `--agent-voice` each imply `--mixed`."""
    if first and agent_voice:
        raise HeedfulError("give --first or --agent-voice, not both")
    try:
        return Mixed.of(first or "agent", agent_voice) if mixed or first or agent_voice else None
    except AudioError as error:
        raise HeedfulError(f"{agent_voice}: {error}") from error


def policy_to_tune(name: str) -> Policy:
    policy = Policy.load(name)
    if not calibration.voice_holds(policy):
        raise PolicyError(
            f"policy {name}: no tool is held because of how the caller sounds, so there is nothing to adjust"
        )
    return policy


def new_file(path: Path) -> Path:
    if path.exists() and path.stat().st_size:
        raise DataError(f"{path} exists already: remove it, or choose another --out")
    return path


def checked_url(url: str, option: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise HeedfulError(f"{option} must be a URL that starts with http:// or https://")


def require_page(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") and path.is_file():
        raise HeedfulError(f"--html would overwrite {path}, which is not an .html file")


def console(stderr: bool = False) -> Console:
    """Markup is off, so that file names and callers' words stay text."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if terminal else 120)


def emit(line: dict[str, Any]) -> None:
    print(json.dumps(line), flush=True)


def complain(problem: object, about: object = None) -> None:
    print(one_line(f"heedful: {about}: {problem}" if about else f"heedful: {problem}"), file=sys.stderr)


def progress(items: Iterable[T], total: int, doing: str = "Hearing") -> Iterable[T]:
    return track(items, doing, total, console=console(stderr=True), disable=not sys.stderr.isatty())


@contextmanager
def no_warnings() -> Iterator[None]:
    """For a benchmark, which reports each fault itself."""
    logger = logging.getLogger("heedful")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise HeedfulError(
            f"this needs the package {error.name}: install heedful with its extra [{extra}]"
        ) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise HeedfulError(f"cannot write {path}: {error.strerror}") from error

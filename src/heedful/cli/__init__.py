"""The `heedful` command: a thin file a subcommand."""

import logging
import os
import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from heedful.cli import (
    answers,
    audit,
    calibrate,
    doctor,
    download,
    empathy,
    evaluate,
    hear,
    hear2act,
    learn,
    policy,
    pressure,
    replay,
    report,
    review,
    scan,
    serve,
    speed,
    talk,
)
from heedful.cli.common import complain
from heedful.errors import HeedfulError

_ABOUT = """Make a voice agent act on how the caller sounds.

heedful listens to a phone caller for cues, such as fear or distress. When it hears one, it holds the \
agent's tool calls: they do not run until the caller has been asked and has said yes. A policy names the \
tools that are guarded in this way, and the cues that hold each of them.
"""

app = typer.Typer(
    help=_ABOUT,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(hear.hear)
app.command()(talk.talk)
app.command()(download.download)
app.command("eval")(evaluate.evaluate)
app.command()(calibrate.calibrate)
app.command()(learn.learn)
app.command()(audit.audit)
app.command()(scan.scan)
app.command()(review.review)
app.command()(report.report)
app.command()(serve.serve)
app.command()(doctor.doctor)
app.command()(replay.replay)
app.add_typer(policy.app, name="policy")

bench = typer.Typer(help="Measure heedful's speed, accuracy and reliability.", no_args_is_help=True)
for benchmark in (
    answers.answers,
    pressure.pressure,
    speed.speed,
    speed.verdict,
    speed.load,
    speed.state,
    speed.gateway,
    speed.crashes,
    speed.reply,
    empathy.empathy,
    hear2act.hear2act,
):
    bench.command()(benchmark)
app.add_typer(bench, name="bench")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"heedful {version('heedful')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print heedful's version, and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("heedful: %(message)s"))
    logging.getLogger("heedful").handlers = [handler]
    warnings.formatwarning = lambda message, *_: f"heedful: {message}\n"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its retry warnings would bury our one-line errors
    try:
        app(prog_name="heedful")
    except HeedfulError as error:
        complain(error)
        sys.exit(1)

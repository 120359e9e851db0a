"""The `heedful` command: a thin file a subcommand."""

import os
import sys

import typer

from heedful.cli import bench, calibrate, download, evaluate, hear, replay, serve
from heedful.cli.common import complain
from heedful.errors import HeedfulError

app = typer.Typer(
    help="Make a voice agent act on how the caller sounds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(hear.hear)
app.command()(download.download)
app.command("eval")(evaluate.evaluate)
app.command()(calibrate.calibrate)
app.command()(serve.serve)
app.command()(replay.replay)
app.add_typer(bench.app, name="bench")


def main() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its retry warnings would bury our one-line errors
    try:
        app(prog_name="heedful")
    except HeedfulError as error:
        complain(error)
        sys.exit(1)

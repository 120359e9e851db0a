"""The command in this process: importing Inspect afresh would cost more than most of its tests."""

import io
import json
import logging
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from heedful.cli import main


def command(*arguments, status=0, env=None):
    """Gives the JSON lines, and stderr."""
    out, err, root = io.StringIO(), io.StringIO(), logging.getLogger()
    with (
        patch.object(sys, "argv", ["heedful", *map(str, arguments), "--json"]),
        patch.dict(os.environ, env or {}),
        patch.object(root, "handlers", list(root.handlers)),  # Inspect adds its own
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as done,
    ):
        main()
    assert done.value.code == status and "Traceback" not in err.getvalue(), err.getvalue()
    return [json.loads(line) for line in out.getvalue().splitlines()], err.getvalue()

"""Ctrl-C while the command starts ends it without a word, and what the start sets."""

import os
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest

from heedful.__main__ import main

PRESS_AT_IMPORT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
sys.addaudithook(lambda event, what: event == "import" and what[0] == sys.argv[1] and signal.raise_signal(2))
from heedful.__main__ import main
main()
"""


@pytest.mark.parametrize("module", ["numpy", "typer"])
def test_ctrl_c_during_an_import(module):
    done = subprocess.run([sys.executable, "-c", PRESS_AT_IMPORT, module], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


def test_ctrl_c_after_the_imports_even_if_a_library_wraps_it(monkeypatch):
    wrapped, handler = ImportError("initialization failed"), signal.getsignal(signal.SIGINT)
    wrapped.__cause__ = KeyboardInterrupt()
    monkeypatch.setattr("heedful.cli.main", Mock(side_effect=[KeyboardInterrupt, wrapped, ImportError]))
    for _ in range(2):
        with pytest.raises(SystemExit, match="130"):
            main()
    with pytest.raises(ImportError):
        main()
    assert signal.getsignal(signal.SIGINT) is handler


def test_onnx_runtime_is_told_to_send_no_telemetry():
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    code = "import heedful, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "1 False\n"

import os
import sys
import threading
from pathlib import Path

import pytest

# Both must be set before NumPy is imported. Threads that spin as they wait starve the other tests.
os.environ.setdefault("OMP_NUM_THREADS", "1")
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):  # or each command that a test runs compiles every import
    sys.dont_write_bytecode = False
    sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(
        Path(__file__).parents[1] / ".cache/bytecode"
    )

import support

from heedful.hearing import voice


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Before any fixture, so that a test which will be skipped costs nothing."""
    support.marked_real_speech = bool(item.get_closest_marker("real_speech")) or not os.environ.get(
        "SYNTH"
    )  # TEMP
    if item.get_closest_marker("real_speech"):
        support.corpus()


@pytest.fixture
def stalled(monkeypatch):
    """Once cleared, holds the real encoder back until it is set again."""
    go, encode = threading.Event(), voice.encode
    go.set()
    monkeypatch.setattr(voice, "encode", lambda *heard: go.wait(30) and encode(*heard))
    yield go
    go.set()


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """A server that a test starts must not share the developer's stored calls."""
    monkeypatch.setenv("HEEDFUL_STATE", str(tmp_path_factory.mktemp("state") / "state.sqlite"))

import gc
import os
import sys
import threading
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import pytest

# Before NumPy is imported. Threads that spin as they wait starve the other tests.
os.environ.setdefault("OMP_NUM_THREADS", "1")
if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):  # or each command that a test runs compiles every import
    sys.dont_write_bytecode = False
    os.environ["PYTHONPYCACHEPREFIX"] = str(Path(__file__).parents[1] / ".cache/bytecode")
    sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"]

import numpy as np
import support

from heedful.hearing import voice

# Workers take a file at a time. These go first, so that neither worker ends on one while the other idles.
LONGEST = (
    "test_conversations",
    "test_answers_figures",
    "test_evaluation",
    "test_runners",
    "test_learn",
    "test_training",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (*LONGEST, item.path.stem).index(item.path.stem))
    gc.freeze()  # or each full collection walks every framework that the tests have imported


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Before any fixture, so that a test which will be skipped costs nothing."""
    support.marked_real_speech = bool(item.get_closest_marker("real_speech"))
    if support.marked_real_speech:
        support.corpus()


@pytest.fixture(autouse=True, scope="session")
def encoding_once():
    """Most tests hear the same few clips, so the real encoder's output for an input is remembered."""
    session = voice.session

    @lru_cache(256)
    def encoded(model, mel, shape):
        (steps,) = session(model).run(None, {"mel": np.frombuffer(mel, np.float32).reshape(shape)})
        steps.flags.writeable = False
        return [steps]

    def remembering(model):
        return SimpleNamespace(
            run=lambda _, given: encoded(model, given["mel"].tobytes(), given["mel"].shape)
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voice, "session", remembering)
        yield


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


@pytest.fixture(autouse=True, scope="session")
def patient_store():
    """On a busy machine, a slow disk must not count as an outage."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("heedful.server.state.sqlite.PATIENCE_SECONDS", 30)
        yield

import threading

import pytest

from heedful.hearing import voice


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

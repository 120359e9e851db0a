"""One chat proxy for all the tests of a file."""

from types import SimpleNamespace

import pytest
from chat_support import proxying
from chat_upstream import running

from heedful.hearing import voice


@pytest.fixture(scope="module")
def shared():
    with running() as upstream, proxying(upstream) as proxy:
        yield SimpleNamespace(upstream=upstream, proxy=proxy)


@pytest.fixture
def upstream(shared):
    shared.upstream.reset()
    return shared.upstream


@pytest.fixture
def proxy(shared, upstream):
    return shared.proxy


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one for each recording that the real model hears."""
    seen, encode = [], voice.encode
    monkeypatch.setattr(voice, "encode", lambda *heard: seen.append(1) or encode(*heard))
    return seen

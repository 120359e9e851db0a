"""Pairing a reply's words with its audio, when they come apart."""

from types import SimpleNamespace

import pytest
from rig import run

from heedful.stacks import playout


@pytest.mark.parametrize(
    ("gap", "said"),
    [(0.1, [("Hello. Shall I?", False)]), (5, [("Hello.", True), ("Shall I?", False)])],
    ids=["words just before their audio", "words that never got any"],
)
@run
async def test_words_belong_only_to_audio_that_follows_soon(gap, said, monkeypatch):
    clock, reports = 100, []
    monkeypatch.setattr(playout, "monotonic", lambda: clock)
    call = SimpleNamespace(agent_said=lambda text, interrupted=False: reports.append((text, interrupted)))
    call.agent_started = lambda: None
    player = playout.Playout(call)
    player.words("Hello.")
    clock += gap
    player.words(" Shall")
    player.audio(0)
    player.words(" I?")
    player.finish()
    assert reports == said

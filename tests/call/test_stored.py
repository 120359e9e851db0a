"""What earlier releases stored, and the examples that their docs gave."""

import json
import runpy
import shutil
import time

import pytest
from support import ROOT

from heedful import Call, Policy
from heedful.guard import log

STORED, TRANSFER = ROOT / "tests" / "stored", ("approve_transfer", {"amount": 8400})


def restored(name, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)  # before any question's deadline
    return Call.from_json((STORED / name).read_text())


@pytest.mark.parametrize("name", ["call-v1.json", "call-v2.json"])
def test_a_saved_call_opens_whole_and_its_question_can_be_answered(name, monkeypatch):
    call, was = restored(name, monkeypatch), json.loads((STORED / name).read_text())
    for turn, old in zip(call.turns, was["turns"], strict=True):
        assert turn.model_dump().items() >= old.items()
    assert call.policy == Policy.load(STORED / "policy-v1.toml") and not call.preview(*TRANSFER)
    call.hear(ROOT / "examples/calm.wav", "Yes.")
    assert Call.from_json(call.to_json()).check(*TRANSFER)


def test_a_question_that_ran_out_while_it_was_saved_escalates():
    assert Call.from_json((STORED / "call-v1.json").read_text()).preview(*TRANSFER).decision == "escalate"


@pytest.mark.parametrize(
    ("name", "allowed"), [("call-v1-agreed.json", True), ("call-v1-pleaded.json", False)]
)
def test_an_unused_answer_of_version_1_stands_only_if_it_was_a_yes(name, allowed, monkeypatch):
    assert restored(name, monkeypatch).check(*TRANSFER).allowed == allowed


@pytest.mark.parametrize(
    ("name", "decisions", "endings"),
    [
        ("log-v1.jsonl", ["check"], []),
        ("log-v1-answered.jsonl", ["check", "check", "allow"], []),
        ("log-v2.jsonl", ["check", "check", "allow"], ["no", "yes"]),
    ],
)
def test_a_log_replays_to_its_own_verdicts(name, decisions, endings):
    assert [verdict.decision for _, verdict in log.replay(STORED / name, Policy.load("banking"))] == decisions
    assert [ending for _, ending in log.totals(STORED / name).endings] == endings


@pytest.mark.parametrize(
    ("name", "prints"),
    [
        ("readme-1", "Shall I go ahead?"),
        ("python-1", "Shall I go ahead?"),
        ("python-2", "Sent 8400."),
        ("policies-1", "check"),
        ("pipecat", "Shall I go ahead?"),
        ("livekit", "Shall I go ahead?"),
    ],
)
def test_the_first_releases_examples_run_unchanged(name, prints, tmp_path, monkeypatch, capsys):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(shutil.copy(STORED / "examples-1" / f"{name}.txt", str(examples)), run_name="__main__")
    assert prints in capsys.readouterr().out

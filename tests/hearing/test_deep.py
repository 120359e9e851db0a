"""The second listen, with the real large encoder."""

import threading

import numpy as np
import pytest
from support import REAL_AFRAID, REAL_CALM, joined, samples

from heedful import Call, Policy, warm_up
from heedful.hearing import deep, second_listen
from heedful.workers import cores

pytestmark = pytest.mark.real_speech

TOOL = "approve_transfer"
PATIENT = Policy.load("banking").model_copy(update={"hearing_seconds": 60})


@pytest.fixture(autouse=True, scope="module")
def loaded():
    warm_up(None, hearing="deep")


@pytest.fixture
def gate(monkeypatch):
    """Holds the real encoder back until it is set."""
    go, features = threading.Event(), deep.features
    monkeypatch.setattr(deep, "features", lambda heard: go.wait(30) and features(heard))
    yield go
    go.set()


def live(clip, policy=PATIENT, hearing="deep"):
    call = Call(policy, words="off", hearing=hearing)
    call.feed(joined(0.5, clip, 1.5))
    return call


def test_it_hears_more_fear_in_a_frightened_voice_than_in_a_calm_one():
    afraid, calm = (
        second_listen.listen(second_listen.Suspect(samples(clip), 0, 0)) for clip in (REAL_AFRAID, REAL_CALM)
    )
    assert afraid > 0 > calm


def test_only_two_seconds_of_a_suspicious_turn_are_heard_again(monkeypatch):
    heard, features = [], deep.features
    monkeypatch.setattr(deep, "features", lambda given: heard.append(len(given)) or features(given))
    call = Call("banking", words="off", hearing="deep")
    call.hear(joined(REAL_CALM))
    assert not heard
    assert "fear" in call.hear(joined(REAL_CALM, 0.3, REAL_AFRAID, 0.3, REAL_CALM)).flags
    assert len(heard) == 1 and heard[0] <= 2 * 16_000
    assert Call.from_json(call.to_json()).to_json().count('"hearing":"deep"') == 1


def test_a_live_turn_does_not_wait_for_it_and_a_check_does(gate):
    call, first = live(REAL_AFRAID), live(REAL_AFRAID, hearing="default").turns[0]
    assert call.turns == [first]
    threading.Timer(0.2, gate.set).start()
    assert not call.check(TOOL) and call.turns[0].cues["fear"] > first.cues["fear"]


@pytest.mark.parametrize(("clip", "shift", "allowed"), [(REAL_AFRAID, -99, True), (REAL_CALM, 99, False)])
def test_its_word_can_lift_a_hold_or_make_one(clip, shift, allowed, monkeypatch):
    monkeypatch.setattr(second_listen, "SUSPICIOUS", np.inf)
    monkeypatch.setattr(second_listen, "listen", lambda _: shift)
    assert live(clip).check(TOOL).allowed == allowed


def test_when_it_is_late_or_overloaded_the_first_hearing_stands(gate, caplog):
    hurried = PATIENT.model_copy(update={"hearing_seconds": 4})
    calls = [live(REAL_AFRAID, hurried) for _ in range(3 * cores() + 1)]
    assert all(call.check(TOOL).cues == ["fear"] for call in calls)
    assert "too late" in caplog.text and "overloaded" in caplog.text

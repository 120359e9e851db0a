"""The verdict log as evidence: torn lines, a full disk, and digests."""

import hashlib
import random
import resource
import signal
import warnings
from contextlib import contextmanager

import pytest
from support import ROOT, heedful

from heedful import Call, Policy
from heedful.call import logfile
from heedful.guard import log

POLICY = Policy(version=2, signals=["risk"], tools={"send": {"cues": ["risk"], "on_unheard": "allow"}})


def risky(file, id, checks=3):
    call = Call(POLICY, words="off", log=file, id=id)
    call.signal("risk")
    for _ in range(checks):
        call.check("send", {"amount": 8400}, asked=False)
    return call


def replayed(file):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [verdict for _, verdict in log.replay(file, POLICY)]


@contextmanager
def disk_of(size):
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.setattr(logfile.logger, "error", lambda *_: None)  # the limit would hit pytest's own files


@pytest.mark.parametrize("size", [0, 90, 200, 700])
def test_a_disk_that_fills_in_mid_line_loses_nothing_once_there_is_room(tmp_path, size):
    with disk_of(size):
        call = risky(file := tmp_path / "log", "one")
    call.check("send", {"amount": 8400}, asked=False)
    assert [verdict.cues for verdict in replayed(file)] == [["risk"]] * 4


def test_lines_that_cannot_be_kept_leave_a_gap_that_replay_does_not_guess_across(tmp_path, monkeypatch):
    monkeypatch.setattr(logfile, "MAX_WAITING", 2)
    with disk_of(0):
        risky(file := tmp_path / "log", "one")
    risky(file, "two", 1)
    assert [(each.decision, each.reason == log.AFTER_A_GAP) for each in replayed(file)] == [
        ("check", True),
        ("check", False),
    ]
    POLICY.save(tmp_path / "policy.toml")
    assert "follow a gap" in heedful("replay", file, "--policy", tmp_path / "policy.toml").stderr


@pytest.mark.parametrize("seed", range(40))
def test_no_torn_line_turns_a_hold_into_an_allow(tmp_path, seed):
    draw, file = random.Random(seed), tmp_path / "log"
    calls = [risky(file, id, 0) for id in ("one", 'tw"ö')]
    for call in calls * 3:
        call.check("send", asked=False)
    lines = file.read_bytes().splitlines(keepends=True)
    torn = draw.randrange(3)
    lines[torn] = lines[torn][: draw.choice([3, 25, 60, 300])] + draw.choice([b"", b"\n", b"\0\0\n"])
    file.write_bytes(b"".join(lines))
    assert [verdict.decision for verdict in replayed(file)] == ["check"] * 5


def test_a_released_log_reads_past_a_torn_line(tmp_path):
    first, *rest = (ROOT / "tests/stored/log-v1.jsonl").read_bytes().splitlines(keepends=True)
    (file := tmp_path / "log").write_bytes(first[:99] + b"".join(rest))
    with pytest.warns(UserWarning, match="line 1: it is cut short"):
        assert sum(entry.verdict is not None for entry in log.read(file)) == len(rest)


def test_an_amount_has_one_digest_in_a_call_and_cannot_be_guessed(tmp_path, monkeypatch):
    def digests(id):
        call = Call.from_json(risky(file := tmp_path / id, id, 1).to_json(), log=file)
        call.check("send", {"amount": 8400.0})
        return {
            e.arguments["amount"] for entry in log.read(file) for e in entry.events if e.kind == "checked"
        }

    assert len(one := digests("one")) == 1 and one != digests("two")
    assert hashlib.sha256(b"8400").hexdigest()[:16] not in one
    monkeypatch.setenv("HEEDFUL_LOG_KEY", "shared")
    assert digests("three") == digests("four")


def test_a_release_and_a_switch_of_shadow_mode_are_logged_at_once(tmp_path):
    (call := risky(file := tmp_path / "log", "one", 1)).hang_up()
    call.release()
    call.shadow = True
    assert [entry.note for entry in log.read(file)][-2:] == ["released", "shadow on"]
    call.shadow = False
    assert call.check("send") and replayed(file)[-1]

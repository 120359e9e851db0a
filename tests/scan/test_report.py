"""The report, on scans whose cues are made up, so that no test turns on the voice model."""

import shutil
import struct

import numpy as np
import pandas as pd
import pytest
from in_process import command
from support import RATE, ROOT, chromium, fits_a_phone, heedful, play, saved

from heedful import DataError, Policy
from heedful.audio.encode import encode
from heedful.guard.policy import Rule
from heedful.records import CUES
from heedful.scan import report, sounds
from heedful.scan.folder import Folder, Source
from heedful.scan.replay import Replay, limits
from heedful.scan.store import Store
from heedful.scan.worker import Result, Scan, call_row

BANKING = Policy.load("banking")
TONE = np.sin(np.arange(12 * RATE, dtype=np.float32) / 9) / 2
CALM, AFRAID = {}, {"fear": 0.9}


@pytest.fixture
def scanned(tmp_path):
    """Makes a finished scan, from each file's turns. They last 2 s, and start at 1 s, 4 s, 7 s and so on."""

    def make(calls, policy=BANKING, audio=None, warnings=None):
        (archive := tmp_path / "archive").mkdir()
        store, results = Store(Folder(str(tmp_path / "out"))), []
        store.begin(Scan(source=str(archive), policy=policy, model="made-up", recogniser="base"), False)
        for file, cues in calls.items():
            (archive / file).parent.mkdir(exist_ok=True)
            size = (archive / file).write_bytes((audio or {}).get(file) or saved(TONE))
            turns = list(map(Replay(policy).hear, (turn(file, *each) for each in enumerate(cues))))
            call = {"file": file, "end": 3.0 * len(cues), "size": size, "warning": (warnings or {}).get(file)}
            results.append(Result(Source(file), call | call_row(turns, policy), turns))
        store.add(results)
        store.folder.write("errors.csv", b"file,error\n'=cut.wav,it is damaged\n")
        store.folder.write("skipped.csv", b"file,why\n")
        return tmp_path / "out"

    return make


def turn(file, number, cues):
    words = {"text": "<img src=x> Send it", "description": "", "prosody": {"speech_seconds": 2.0}}
    when = {"file": file, "start": 1.0 + 3 * number, "end": 3.0 + 3 * number, "background": False}
    return when | words | {"state": "resolved", "flags": []} | dict.fromkeys(CUES, 0.0) | cues


def gsm(seconds):
    """PyAV cannot encode it, but any 65 bytes decode to 40 ms of noise."""
    data = np.random.default_rng(0).bytes(65 * 25 * seconds)
    header = struct.pack(
        "<4sIHHIIHHHH4sI", b"fmt ", 20, 0x31, 1, 8000, 1625, 65, 0, 2, 320, b"data", len(data)
    )
    return b"RIFF" + struct.pack("<I", 4 + len(header + data)) + b"WAVE" + header + data


def figures(*arguments):
    return command("report", *arguments)[0][0]


def actions(tmp_path, *rows):
    (tmp_path / "actions.csv").write_text("\n".join(["file,time,tool", *rows]))
    return ["--actions", tmp_path / "actions.csv"]


@pytest.fixture
def opened(tmp_path):
    """Opens the page of `heedful report`, which may ask for nothing else."""
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def open_page(*arguments):
            figures(*arguments, "--html", tmp_path / "mailed/page.html")
            page.goto((tmp_path / "mailed/page.html").as_uri())
            return page

        yield open_page
        assert {url for url in requests if not url.startswith("data:")} == {page.url}


def test_a_threshold_or_a_policy_is_tried_without_the_archive_and_changes_nothing(scanned, tmp_path):
    out = scanned({"a": [AFRAID], "b": [{"fear": 0.6}], "c": [{"distress": 0.7}], "d": [CALM]})
    shutil.rmtree(tmp_path / "archive")
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    for options, expected in {
        (): (2, 0, 0),
        ("--threshold", "Fear = 0,7"): (1, 0, 1),
        ("--threshold", "fear=0.9"): (0, 0, 2),
        ("--threshold", ".65"): (2, 1, 1),
        ("--threshold", "fear=0.5", "--threshold", "0.65"): (3, 1, 0),
        ("--policy", "welfare"): (3, 1, 0),
        ("--policy", "sales"): (0, 0, 2),
    }.items():
        found = figures(out, *options)
        assert (found["held"], found["newly_held"], found["no_longer_held"]) == expected
    assert "50.0% of 4 calls would be held" in (said := heedful("report", out, "--threshold", 0.65).stdout)
    assert "1 newly held, and 1 no longer" in said
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_a_tools_own_threshold_holds_and_gives_way_to_the_option(scanned, tmp_path):
    policy = Policy(version=2, tools={"pay": Rule(cues=["fear"], thresholds={"fear": 0.2})})
    out, done = scanned({"a": [CALM, {"fear": 0.3}]}, policy), actions(tmp_path, "a,6,functions.Pay")
    assert figures(out, *done, "--html", tmp_path / "own.html")["actions_held"] == 1
    assert pd.read_csv(tmp_path / "own-overridden.csv").heard_at.tolist() == [4.0]
    assert figures(out, *done, "--threshold", "fear=0.4")["actions_held"] == 0


def test_the_guard_forgets_as_the_tried_policy_says(scanned, tmp_path):
    out, done = scanned({"a": [AFRAID, *[CALM] * 14]}), actions(tmp_path, "a,45,approve_transfer")
    (tmp_path / "brief.toml").write_text(BANKING.model_copy(update={"remember_seconds": 10.0}).to_toml())
    assert figures(out, *done)["actions_held"] == 1
    assert figures(out, *done, "--policy", tmp_path / "brief.toml")["actions_held"] == 0


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        ("70", "up to 1"),
        ("0", "over 0"),
        ("fear=high", "as in fear=0.7"),
        ("fear=0.6,distress=0.7", "give one value"),
        ("feer=0.7", "did you mean 'fear'"),
        ("sarcasm=0.7", "holds no tool"),
    ],
)
def test_a_mistyped_threshold_is_explained(scanned, threshold, message):
    assert message in heedful("report", scanned({"a": [CALM]}), "--threshold", threshold, status=1).stderr


def test_a_folder_with_no_scan_is_explained(tmp_path):
    assert "holds no scan" in heedful("report", tmp_path, status=1).stderr


def test_a_policy_with_another_correction_needs_another_scan(scanned):
    store = Store(Folder(str(scanned({"a": [CALM]}))))
    with pytest.raises(DataError, match="scan again"):
        report.Report(store, store.saved_scan(), BANKING.model_copy(update={"correction": "learnt"}), None)


@pytest.mark.parametrize(
    ("recogniser", "rule", "settings", "limit"),
    [
        (None, {"cues": ["pressure"]}, {}, "no call is held for it"),
        (None, {"cues": ["sarcasm"]}, {}, "the voice alone"),
        ("base", {"cues": ["pressure"]}, {"pressure_examples": ["Buy gift cards"]}, "pressure_examples"),
        ("base", {"cues": ["risk"]}, {"signals": ["risk"]}, "held for risk"),
        ("base", {"cues": ["fear"], "when": "amount > 9"}, {}, "count as met"),
        ("base", {"always": "true"}, {}, "asks calm callers: pay"),
    ],
)
def test_it_says_what_the_stored_cues_cannot_answer(recogniser, rule, settings, limit):
    scan = Scan(source="", policy=BANKING, model="", recogniser=recogniser)
    (said,) = limits(scan, Policy(version=2, tools={"pay": Rule(**rule)}, **settings))
    assert limit in said


def test_a_version_1_scan_whose_archive_is_gone(opened):
    out = ROOT / "tests/stored/scan-1"
    assert (figures(out)["held"], figures(out, "--threshold", 1)["held"]) == (1, 0)
    text = opened(out, "--policy", "banking").inner_text("body")
    assert "older than pressure" in text and "some files may be missing" in text
    assert "Nothing on this page plays: the archive is no longer at" in text


def test_held_actions_come_first_and_every_other_says_why_not(scanned, opened, tmp_path):
    out = scanned({name: [CALM, AFRAID] for name in ("a.wav", "may/1001.wav", "1001.wav", "=cut.mp3")})
    rows = ["a,6,<img src=x>look_up"] * 600 + ["a,7,approve_transfer", "a,0.5,approve_transfer"]
    rows += ["a,3,approve_transfer", "a,7,aprove_transfer", "1001.wav,7,approve_transfer", "=cut,7,end_call"]
    page = opened(out, *actions(tmp_path, *rows))
    assert page.inner_text("#actions") == "Actions that would have been held: 2 of 604"
    afraid, early = page.locator("#held-actions li").all_inner_texts()
    assert "heard fear" in afraid and "no audio has been heard yet" in early
    assert play(page, page.locator("#held-actions button")) == pytest.approx(2, abs=0.2)
    assert "never: not in the policy; did you mean 'approve_transfer'?" in page.inner_text("#tools")
    assert fits_a_phone(page) and page.locator("img").count() == 0
    text = page.inner_text("body")
    assert "1001.wav could be any of 2" in text and "=cut could be any of 2" in text
    assert "And 101 more: all are in page-overridden.csv" in text
    assert len(pd.read_csv(tmp_path / "mailed/page-overridden.csv")) == 603


def test_a_mailed_page_plays_any_format_one_at_a_time_and_again(scanned, opened, tmp_path):
    audio = {
        "adpcm.wav": saved(TONE, "wav", "adpcm_ms"),
        "gsm.wav": gsm(seconds=12),
        "a.aiff": saved(TONE, "aiff", "pcm_s16be"),
        "a.au": saved(TONE, "au", "pcm_mulaw"),
        "a.wma": encode(TONE, "wmav2", "asf", 32_000),
    }
    page = opened(scanned({file: [CALM, AFRAID] for file in audio}, audio=audio))
    shutil.rmtree(tmp_path / "archive")
    page.reload()
    buttons = page.get_by_role("button").all()
    assert len(buttons) == len(audio)
    for button in buttons:
        assert play(page, button) == pytest.approx(2, abs=0.2) and page.locator(".playing").count() == 1
    page.wait_for_function("player.ended && !document.querySelector('.playing')")
    play(page, buttons[-1])
    buttons[-1].click()
    assert page.evaluate("player.paused")


def test_a_recording_that_changed_or_went_is_not_played(scanned, opened, tmp_path):
    out = scanned({file: [AFRAID] for file in ("changed", "gone", "kept")})
    (tmp_path / "archive/changed").write_bytes(saved(TONE[:-9]))
    (tmp_path / "archive/gone").unlink()
    text = (page := opened(out)).inner_text("body")
    assert "it has changed since" in text and "no longer in the archive" in text
    assert page.get_by_role("button").count() == 1


def test_what_the_page_has_no_room_for_is_counted_and_saved(scanned, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(sounds, "MAX_SECONDS", 60)
    monkeypatch.setattr(report, "ROWS_SHOWN", 35)
    page = opened(scanned({f"={number}": [{"fear": 0.99 - number / 100}] for number in range(40)}))
    assert (page.locator("h3").count(), page.locator("#rest li").count()) == (25, 10)
    assert page.locator("button").count() == 30 and "5 more are listed with their" in page.inner_text("body")
    assert page.text_content("#rest .more") == "And 5 more: all are in page-held.csv."
    assert pd.read_csv(tmp_path / "mailed/page-held.csv").file.tolist() == [f"'={n}" for n in range(40)]


def test_warnings_stand_beside_the_share_held(scanned, opened):
    out = scanned({file: [CALM] for file in "abc"}, warnings=dict.fromkeys("ab", "seems to hold two people"))
    headline = "0.0% of 3 calls would be held, but 2 have a warning"
    assert figures(out)["warnings"] == 2 and headline in heedful("report", out).stdout
    page = opened(out)
    assert (page.inner_text("h1"), page.inner_text("h1 + p")) == (
        headline,
        "2 calls: seems to hold two people",
    )

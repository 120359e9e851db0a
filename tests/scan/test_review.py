"""The review page, in Chromium, on the real server."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from made_scan import made_scan, reviewing, tones, wav
from playwright.sync_api import expect
from support import RATE, ROOT, chromium, heedful, saved

from heedful.scan import marks
from heedful.scan.queue import Queue
from tests.scan.scans import interruptible, pitch_of_the_turn

expect.set_options(timeout=90_000)

NAMES = ["held <img src=x> & caf\u00e9?#%.wav", "may/near.wav", f"other{'-long' * 30}.wav"]
FORMATS = {
    "held.au": ("au", "pcm_mulaw", 8000),
    "held.aiff": ("aiff", "pcm_s16be", RATE),
    "held.wav": ("wav", "adpcm_ima_wav", 8000),
    "held.opus": ("ogg", "libopus", 48_000),
}


@pytest.fixture
def store(tmp_path):
    return made_scan(tmp_path / "archive", tmp_path / "out", NAMES, wav)


@contextmanager
def visit(url):
    with chromium() as page:
        requested, errors = [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", errors.append)
        page.set_viewport_size({"width": 390, "height": 700})
        page.goto(url)
        yield page
        assert not errors and all(each.startswith(f"{url}/") for each in requested)


def drawn(store):
    return [call.source.name for call in Queue(store).unmarked([])[1]]


def marked(store):
    return [(mark.file, mark.cue) for mark in marks.read(store.folder)]


def press_once_heard(page, key, count):
    expect(page.get_by_role("button", name="none")).to_be_enabled()
    page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text(count)


def test_a_whole_review_by_keyboard_on_a_phones_screen(store):
    first, second, third = drawn(store)
    with reviewing(store) as url, visit(url) as page:
        expect(page.locator("#where")).to_have_text(f"{first} at 0:06")
        expect(page.locator("#words p")).to_have_text(
            ["0:01 Hello.", "Send it <b>all</b>.", "0:13 Thank you."]
        )
        expect(page.locator("#stake")).to_have_text("If it is fear, the guard should hold approve_transfer.")
        page.keyboard.press("1")
        expect(page.get_by_role("alert")).to_have_text("Play the turn first.")

        page.keyboard.press("Space")
        press_once_heard(page, "6", "1 marked, 2 left")
        assert marked(store) == [(first, "second_voice")]
        press_once_heard(page, "0", "2 marked, 1 left")  # which played by itself
        expect(page.locator("#file")).to_have_text(third)

        page.reload()
        expect(page.get_by_role("status")).to_have_text(f"Last saved: none, for {second}")
        page.keyboard.press("z")
        expect(page.locator("#file")).to_have_text(second)
        assert marked(store) == [(first, "second_voice")]

        page.get_by_role("button", name="fear").focus()
        press_once_heard(page, "Enter", "2 marked, 1 left")
        press_once_heard(page, "Space", "2 marked, 1 left")  # it plays, and does not press that button
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        press_once_heard(page, "u", "3 marked, 0 left")
        expect(page.get_by_text("Every call has been marked.")).to_be_visible()
    assert marked(store) == [(first, "second_voice"), (second, "fear"), (third, "unsure")]
    assert all(mark.file.removeprefix("may/").startswith(mark.stratum) for mark in marks.read(store.folder))
    assert {(mark.start, mark.end) for mark in marks.read(store.folder)} == {(6, 7)}


def test_a_mark_that_cannot_be_saved_says_so_and_can_be_made_again(store, tmp_path):
    with reviewing(store) as url, visit(url) as page:
        page.get_by_role("button", name="Play the turn").click()
        (obstacle := tmp_path / "out/marks/.unfinished").mkdir(parents=True)
        page.get_by_role("button", name="fear").click()
        expect(page.get_by_role("alert")).to_contain_text("Not saved: cannot write marks/drawn.jsonl")
        obstacle.rmdir()
        press_once_heard(page, "2", "1 marked, 2 left")
    assert marked(store) == [(drawn(store)[0], "distress")]


def test_a_recording_that_is_gone_or_changed_can_only_be_passed_over(store, tmp_path):
    first, second, _ = drawn(store)
    (tmp_path / "archive" / first).unlink()
    (tmp_path / "archive" / second).write_bytes(saved(tones()[:RATE]))
    with reviewing(store) as url, visit(url) as page:
        for why in ("it is no longer in", "it has changed since it was heard"):
            expect(page.get_by_role("alert")).to_contain_text(why)
            expect(page.locator("#marks [aria-disabled=false]")).to_have_text("U cannot tell")
            page.keyboard.press("u")
        expect(page.locator("#count")).to_have_text("2 marked, 1 left")


def test_the_page_asks_for_the_key(store):
    with reviewing(store, key="az 01") as url, visit(url) as page:
        for problem, key in [("it needs its key", "guess"), ("that is not its key", "az 01")]:
            expect(page.get_by_role("alert")).to_contain_text(problem)
            page.keyboard.type(key)
            page.keyboard.press("Enter")
        expect(page.locator("#file")).to_have_text(drawn(store)[0])
        page.keyboard.press("a")
        press_once_heard(page, "1", "1 marked, 2 left")


def test_the_servers_rules_of_access_hold_and_only_the_scans_calls_are_played(store, tmp_path):
    shutil.copy(ROOT / "examples/calm.wav", tmp_path)
    mark = {"file": NAMES[1], "cue": "fear"}
    with reviewing(store, key="secret") as url:
        asked = [httpx.get(f"{url}/progress"), httpx.get(f"{url}/moment", params={"file": NAMES[1]})]
        asked += [httpx.post(f"{url}/{path}", json=mark) for path in ("mark", "undo")]
        assert {each.status_code for each in asked} == {401}
    with reviewing(store) as url, httpx.Client(base_url=url) as client:
        assert client.post("/mark", json=mark, headers={"Origin": "http://localhost:1"}).status_code == 403
        assert client.get("/progress", headers={"Host": "calls.example"}).status_code == 403
        assert client.post("/mark", json=mark | {"file": "x" * 40_000}).status_code == 413
        assert client.post("/mark", json=mark | {"cue": "joy"}).status_code == 422
        assert "is not a call in this scan" in client.get("/moment", params={"file": "../calm.wav"}).text
    assert not marked(store)


def test_nothing_that_the_page_is_sent_tells_a_held_call_from_another(store):
    with reviewing(store) as url:
        sent = [httpx.get(f"{url}/moment", params={"file": name}).json() | {"file": ""} for name in NAMES]
    assert sent[0]["sound"] and sent[0] == sent[1] == sent[2]


def test_formats_that_no_browser_plays_and_the_callers_side_of_stereo(tmp_path):
    def sound(name):
        agent = 0.5 * np.sin(np.arange(len(tones())))
        return saved(tones(), *FORMATS[name]) if name in FORMATS else saved(np.stack([agent, tones()], 1))

    names = [*FORMATS, "held-stereo.wav"]
    with reviewing(made_scan(tmp_path / "archive", tmp_path / "out", names, sound, channel=1)) as url:
        assert [pitch_of_the_turn(url, name) for name in names] == [700] * len(names)


def test_a_scan_that_is_restarted_meanwhile_takes_no_mark(store, tmp_path):
    with reviewing(store) as url:
        made_scan(tmp_path / "archive", tmp_path / "out", NAMES, restart=True)
        assert (
            "the scan has changed" in httpx.post(f"{url}/mark", json={"file": NAMES[1], "cue": "fear"}).text
        )
    assert not marked(store)


def test_the_command_serves_a_version_1_scan_until_it_is_interrupted(tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/scan-1", tmp_path / "out")
    command = [sys.executable, "-m", "heedful", "review", out, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, preexec_fn=interruptible) as process:
        try:
            counts, _, url = process.stdout.readline().strip().partition(" Review at ")
            file = httpx.get(f"{url}/progress", timeout=60).json()["next"][0]
            assert counts == "0 marked, 2 left."
            assert httpx.post(f"{url}/mark", json={"file": file, "cue": "none"}).json()["left"] == 1
        finally:
            process.send_signal(signal.SIGINT)
        assert not process.communicate(timeout=60)[1]


def test_the_command_says_what_is_wrong(store, tmp_path):
    silent = made_scan(tmp_path, tmp_path / "silent", ["silent.wav"])
    for arguments, why in [
        ([tmp_path / "archive"], "holds no scan"),
        ([silent.folder.address, "--port", 0], "has no turn to review"),
        ([store.folder.address, "--host", "0.0.0.0"], "set a key"),
        ([store.folder.address, "--cue", "fear"], "--cue goes with --marks"),
    ]:
        assert why in heedful("review", *arguments, status=1, env={"HEEDFUL_KEY": ""}).stderr

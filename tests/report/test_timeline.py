import numpy as np
from support import RATE, chromium, fits_a_phone, heedful, play, saved

from heedful import Audio, Policy, Verdict
from heedful.audio.decode import Recording
from heedful.records import CUES, Prosody, Turn
from heedful.report.timeline import HeardFile, JudgedTurn, render

MINUTE = Recording(Audio(np.sin(np.arange(60 * RATE) / 9) / 2, RATE))


def judged(start, seconds=2, decision="allow", **cues):
    turn = Turn(
        start=start,
        end=start + seconds,
        text="Yes, I authorised that transfer. Please let it through.",
        emotions={},
        cues=dict.fromkeys(CUES, 0.0) | cues,
        flags=list(cues),
        prosody=Prosody(),
        state="resolved",
        concern=max(cues.values(), default=0),
        note="",
        description="",
    )
    return JudgedTurn(turn, [Verdict(decision=decision, tool="approve_transfer", reason="")])


def test_a_phones_first_screen_says_what_was_found_late_in_a_call():
    turns = [judged(0, frustration=0.99), judged(2, seconds=0), *map(judged, range(3, 48, 3))]
    file = HeardFile("call.wav", MINUTE, None, [*turns, judged(49, 3, "check", fear=0.8)], "two people")
    with chromium() as page:
        page.set_viewport_size({"width": 390, "height": 700})
        page.set_content(render([file], Policy.load("banking")))
        headline = "Fear at 0:49.0, and a cue in 1 other turn: approve_transfer would be held"
        assert page.inner_text("h1") == headline and "two people" in page.inner_text(".warning")
        assert (button := page.get_by_role("button").first).bounding_box()["y"] < 600
        assert play(page, button) > 2.5
        assert 0 < page.locator(".lead").bounding_box()["x"] < 390
        assert fits_a_phone(page) and page.locator(".words").first.bounding_box()["width"] > 350


def test_files_that_fail_or_hold_no_speech_are_on_the_page(tmp_path):
    (tmp_path / "silent.wav").write_bytes(saved(np.zeros(RATE)))
    (tmp_path / "old.vox").write_bytes(bytes(range(256)))
    files = ["silent.wav", "old.vox", "absent.wav"]
    heedful("hear", *files, "--no-words", "--html", "page.html", cwd=tmp_path, status=1)
    with chromium() as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert page.inner_text("h1") == "A cue was heard in 0 of 3 files. 2 could not be heard."
        silent, old, absent = page.locator(".finding").all_inner_texts()
    assert "No speech" in silent and "not an audio file" in old and "no such file" in absent

"""What a scan finds in an archive, and how it accounts for every file and action."""

import os
import shutil
from contextlib import chdir

import duckdb
import pandas as pd
import pytest
from in_process import command
from support import (
    REAL_AFRAID,
    REAL_CALM,
    REAL_CALM_AGAIN,
    chromium,
    fits_a_phone,
    heedful,
    joined,
    play,
    samples,
    saved,
)

from heedful import DataError, Policy
from heedful.guard.policy import Rule
from heedful.scan import actions, worker
from heedful.scan.folder import Folder
from heedful.scan.replay import Replay, stored_turns
from heedful.scan.store import Store
from heedful.scan.summary import summarise
from tests.scan.scans import ODD, scan, turns

ACTIONS = [  # as a spreadsheet saves them
    "Export of May;;",
    " File ;TIME;Tool",
    f"{ODD};1,5;approve_transfer",  # before the fear
    f"D:\\archive\\{ODD.upper()};0:12;approve_transfer",
    ";;",
    f"{ODD.removesuffix('.wav')};00:00:11.5;@end_call",
    "calm.wav;6;approve_transfer",
    "other.wav;1;end_call",
    "calm.wav;14:30:00;end_call",
]


def test_a_turn_is_exactly_what_hear_gives_bad_files_are_named_and_actions_are_joined(archive, tmp_path):
    (archive / "cut.mp3").write_bytes(b"ID3")
    (archive / "link.wav").symlink_to("nowhere")
    os.mkfifo(archive / "pipe.wav")
    shutil.copy(archive / "may/silent", archive / os.fsdecode(b"caf\xe9.wav"))
    (archive / os.fsdecode(b"caf\xe9.txt")).write_text("Notes")
    (table := tmp_path / "actions.csv").write_bytes("\r\n".join(ACTIONS).encode("utf-8-sig"))
    out = archive / "out"
    done = heedful(
        "scan", archive, "--out", out, "--policy", "banking", "--actions", table, "--workers", 1, status=1
    )
    assert "cut.mp3: not an audio file" in done.stderr
    assert pd.read_csv(out / "errors.csv").file.tolist() == ["caf?.wav", "cut.mp3", "link.wav", "pipe.wav"]
    assert "Heard 3 files" in done.stdout and "2 skipped as not audio" in done.stdout

    assert "2 of 4 actions were taken over a cue; 2 matched no call" in done.stdout
    assert "other.wav matches no recording" in done.stderr and "line 9" in done.stderr
    overridden = pd.read_csv(out / "overridden.csv")
    assert overridden.cues.str.contains("fear").all()
    assert overridden[["file", "tool", "would_be_held"]].values.tolist() == [
        [f"'{ODD}", "approve_transfer", True],
        [f"'{ODD}", "'@end_call", False],
    ]

    with chdir(archive):
        heard, _ = command("hear", ODD, "may/calm.wav", "--policy", "banking")
    for row, line in zip(turns(out).to_dict("records"), heard, strict=True):
        assert all(row[key] == line[key] for key in ("file", "start", "end", "text", "state", "note"))
        assert {cue: row[cue] for cue in line["cues"]} == line["cues"] and row["policy"].startswith(
            "banking@"
        )
        assert list(row["held_tools"]) == [
            tool for tool, v in line["verdicts"].items() if v["decision"] != "allow"
        ]
    calls = duckdb.sql(f"select file, held, state from '{out}/calls/*.parquet' order by file").fetchall()
    assert calls[::2] == [(ODD, True, "unresolved"), ("may/silent", False, "unknown")]
    assert calls[1][:2] == ("may/calm.wav", False)

    with chromium() as page:
        page.goto((out / "report.html").as_uri())
        assert page.locator("h1").inner_text() == "33.3% of 3 calls would be held"
        assert page.locator("h3").all_inner_texts() == [ODD] and page.locator(".strip rect").count() == 3
        assert page.locator("img").count() == 0
        assert play(page, page.get_by_role("button").first) > 1


def test_without_a_policy_any_tool_is_held_and_a_name_must_fit_one_recording(archive, tmp_path):
    shutil.copytree(archive / "may", archive / "june")
    names = [ODD.replace("\u00e9", "e\u0301"), "calm.wav", "June/calm"]
    done = [actions.Action(line, name, 8, "refund") for line, name in enumerate(names)]
    found = scan(archive, tmp_path / "out", worker.ANY_CUE, done)
    assert found.unmatched == [
        "line 1: calm.wav could be any of 2 recordings (june/calm.wav, may/calm.wav): "
        "add its folder, or ./ if it is at the top of the archive"
    ]
    assert (found.overridden[0].file, found.overridden[0].would_be_held) == (ODD, True)


def test_every_file_is_accounted_for_on_the_page(archive, tmp_path):
    scan(archive, out := tmp_path / "out")
    (archive / "may/calm.wav").unlink()
    (archive / ".trash").mkdir()
    for name in ("old.vox", "wide.g722", ".trash/lost.wav", "._copy.wav"):
        (archive / name).write_bytes(bytes(range(256)))
    outcome = scan(archive, out)
    assert (outcome.broken, outcome.not_audio, outcome.hidden_folders, outcome.gone) == (2, 2, 1, 1)
    with chromium() as page:
        page.goto((out / "report.html").as_uri())
        assert page.locator("#account .figure").all_inner_texts() == ["1", "1", "1", "2", "3"]
        assert fits_a_phone(page)
        listed = [text.partition(":")[0] for text in page.locator("#files ~ details li").all_inner_texts()]
    others = ["._copy.wav", ".trash/", "may/calm.wav", "may/notes.txt", "may/silent", "old.vox", "wide.g722"]
    assert sorted(listed) == others


@pytest.mark.real_speech
def test_a_replay_gives_the_rows_of_a_scan_with_that_policy(archive, tmp_path):
    far_off, sob = samples(REAL_CALM) / 30, "train/emogator/000015-24-1.opus"
    call = joined(REAL_CALM, 2.0, REAL_AFRAID, *[2.0, far_off] * 3, 2.0, sob, *[2.0, REAL_CALM_AGAIN] * 16)
    (archive / "long.wav").write_bytes(saved(call.samples))
    rule = Rule(cues=["fear", "reluctance"], thresholds={"fear": 0.4})
    policy = Policy(version=2, tools={"pay": rule}, thresholds={"distress": 1.0}, remember_seconds=30.0)
    scan(archive, tmp_path / "banking")
    scan(archive, tmp_path / "own", policy)

    store, replay = Store(Folder(str(tmp_path / "banking"))), Replay(policy)
    stored = [turn for part in store.parts() for turn in stored_turns(store, part, ["long.wav"])["long.wav"]]
    heard = turns(tmp_path / "own").query("file == 'long.wav'")
    assert heard.background.any() and {len(tools) for tools in heard.held_tools[2:]} == {0, 1}
    for replayed, row in zip(map(replay.hear, stored), heard.to_dict("records"), strict=True):
        assert all(replayed[key] == list(row[key]) for key in ("flags", "remembered", "held_tools"))
    held = pd.read_parquet(tmp_path / "own/calls").query("held").set_index("file").moment.to_dict()
    assert {call.moment.file: call.moment.start for call in summarise(store, policy).held} == held


@pytest.mark.parametrize("time", ["2026-05-01 14:30", "1:30:00 AM", "-4", "", "nan", '"1,500"'])
def test_a_time_that_is_not_into_the_recording_is_refused(tmp_path, time):
    (tmp_path / "a.csv").write_text(f"file,time,tool\na.wav,{time},end_call\n")
    with pytest.raises(DataError, match="line 2"):
        actions.read(tmp_path / "a.csv")

"""`heedful learn`, on real voices."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_scan import made_scan, wav
from support import ROOT, heedful, joined, lines, path, rows, saved

from heedful import Call, Policy, PolicyError
from heedful.hearing.correction import Correction
from heedful.learn import benchmark, lesson, scanned
from heedful.learn.examples import Example, Said
from heedful.learn.sample import Sample
from heedful.scan import marks
from heedful.scan.folder import Folder
from heedful.scan.queue import Queue
from heedful.scan.store import Store

OPTIONS = ("--policy", "banking", "--false-holds", "0.1")


def ased(label, count, known=True):
    """Clips by the speakers who are marked, or by the others."""
    speakers = sorted({row["speaker"] for row in rows("ased")})[known::2]
    return random.Random(0).sample([r for r in rows("ased", label=label) if r["speaker"] in speakers], count)


def held(policy, clips):
    calls = [Call(policy, words="off") for _ in clips]
    for call, clip in zip(calls, clips, strict=True):
        call.hear(path(clip["path"]))
    return np.mean([bool(call.preview("approve_transfer").cues) for call in calls])


def manifest(folder, clips):
    text = "".join(f"{path(clip['path'])};{clip['label']};{clip['speaker']}\n" for clip in clips)
    (file := folder / "marked.csv").write_text(f"Path;Label;Speaker\n{text}")
    return file


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learnt")
    source = manifest(folder, ased("sad", 12) + ased("neutral", 30))
    return folder / "own.toml", lines(
        heedful("learn", source, *OPTIONS, "--out", folder / "own.toml", "--json")
    )


@pytest.fixture(scope="module")
def examples():
    return {corpus: benchmark.by_telephone(path("manifest.csv"), corpus) for corpus in ("nemo", "ased")}


@pytest.mark.real_speech
def test_a_manifest_gives_a_policy_that_hears_other_speakers_better(learnt):
    policy, (*figures, summary) = learnt
    assert summary["corrected"] == ["distress"] and "Too few marks of fear" in summary["notes"][0]
    shares = {(each["label"], each["stage"]): each for each in figures}
    assert shares["distress", "after"]["value"] > shares["distress", "before"]["value"]
    assert shares["none", "after"]["value"] <= 0.1
    sad, calm = ased("sad", 20, known=False), ased("neutral", 30, known=False)
    assert held(policy, sad) >= held("banking", sad) + 0.2 and held(policy, calm) <= 0.25


@pytest.mark.real_speech
def test_the_correction_travels_in_a_saved_call_and_holds_only_numbers(learnt, tmp_path):
    copy = shutil.copytree(learnt[0].parent, tmp_path / "moved")
    stored = json.loads((copy / "own.correction.json").read_text())
    assert set(stored) == {"version", "model", "cues"} and set(stored["cues"]["distress"]) == {
        "weights",
        "bias",
    }
    call, clip = Call(copy / "own.toml", words="off"), path(ased("sad", 1, known=False)[0]["path"])
    shutil.rmtree(copy)
    resumed = Call.from_json(call.to_json())
    assert resumed.hear(clip).cues == call.hear(clip).cues != Call("banking", words="off").hear(clip).cues


@pytest.mark.real_speech
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: None, "Keep it beside the policy"),
        (lambda text: text[:500], "not as heedful learn wrote it"),
        (lambda text: text.replace('"model": "', '"model": "x'), "run heedful learn again"),
        (lambda text: text.replace('"weights": "', '"weights": "AAAAAAAAAAAAAAAA'), "wrong number"),
        (lambda text: text.replace('"weights": "', '"weights": "////////////////'), "damaged"),
    ],
)
def test_a_correction_that_cannot_be_used_is_refused_with_the_cause(learnt, tmp_path, change, cause):
    shutil.copy(learnt[0], tmp_path)
    if text := change(learnt[0].with_suffix(".correction.json").read_text()):
        (tmp_path / "own.correction.json").write_text(text)
    with pytest.raises(PolicyError, match=cause):
        Call(tmp_path / "own.toml")


@pytest.mark.real_speech
def test_a_call_saved_before_an_upgrade_goes_on_without_the_correction(learnt):
    stored = json.loads(Call(learnt[0], words="off").to_json())
    stored["policy"]["correction"]["model"] = "earlier"
    assert "without its policy's correction" in Call.from_json(json.dumps(stored)).warnings[0]
    stored["policy"]["correction"] = str(learnt[0].with_suffix(".correction.json"))
    with pytest.raises(ValueError, match="correction"):  # only a policy's file may name a file
        Call.from_json(json.dumps(stored))


@pytest.mark.real_speech
def test_too_few_marks_change_nothing_and_say_so(tmp_path):
    source = manifest(tmp_path, ased("sad", 3) + ased("neutral", 4))
    assert "Too few ordinary marks" in heedful("learn", source, *OPTIONS, cwd=tmp_path).stdout
    assert Policy.load(tmp_path / "banking-learnt.toml") == Policy.load("banking")
    assert "exists already" in heedful("learn", source, *OPTIONS, cwd=tmp_path, status=1).stderr
    assert (
        "neither a manifest"
        in heedful("learn", tmp_path, *OPTIONS, "--out", "x", cwd=tmp_path, status=1).stderr
    )


def test_silent_clips_are_no_ordinary_callers():
    result = lesson.learn(
        [Example(str(n), "none", [Said(None, "")]) for n in range(60)], Policy.load("banking"), 0.1
    )
    assert result.policy == Policy.load("banking") and "no voice is heard" in result.notes[0]


@pytest.mark.real_speech
def test_marks_that_mean_nothing_teach_nothing(examples):
    calm = [each for each in examples["ased"] if each.label == "none"]
    for seed in range(4):
        drawn = random.Random(seed).sample(calm, 40)
        result = lesson.learn(
            [replace(e, label="fear") for e in drawn[:15]] + drawn[15:], Policy.load("banking"), 0.1
        )
        assert result.policy.correction is None and "No gain for fear" in result.notes[0]


@pytest.mark.real_speech
def test_many_marks_hold_more_than_new_thresholds_alone(examples):
    result = lesson.learn(examples["nemo"] + examples["ased"], Policy.load("banking"), 0.02)
    ordinary, *marked = result.held
    assert ordinary.after.value <= 0.02 and {each.label for each in marked} == {"fear", "distress"}
    assert all(each.after.value > each.recalibrated.value > 0 for each in marked)


def test_a_few_high_ordinary_scores_can_undo_a_wider_separation():
    sample = Sample([Example(str(n), "none" if n < 100 else "fear", []) for n in range(120)], 0.02)
    old = np.concatenate([np.linspace(-2, 2, 100), np.linspace(1, 3, 20)])
    new = np.concatenate([np.linspace(-9, -8, 97), [9, 9, 9], np.linspace(7, 8, 20)])
    assert sample.gains("fear", old, new) and sample.holds_fewer(old, new)
    assert not sample.holds_fewer(new, old) and not sample.holds_fewer(old, old)


@pytest.mark.real_speech
def test_the_loop_from_a_scan_allows_for_how_its_queue_was_drawn(tmp_path):
    clips = {f"{n}.wav": clip for n, clip in enumerate(ased("sad", 25) + ased("neutral", 65))}
    (archive := tmp_path / "archive").mkdir()
    for name, clip in clips.items():
        (archive / name).write_bytes(saved(joined(1.0, clip["path"], 1.0).samples))
    scan = ("scan", archive, "--no-words", "--json", "--out")
    heedful(*scan, tmp_path / "out", "--policy", "banking")
    assert "no marks yet" in heedful("learn", tmp_path / "out", *OPTIONS, cwd=tmp_path, status=1).stderr
    queue = Queue(store := Store(Folder(str(tmp_path / "out"))))
    drawn = [queue[place] for place in range(54)]
    cue = {"sad": "distress", "neutral": "none"}
    made = [
        marks.Mark(
            file=d.source.name,
            start=d.moment,
            end=d.moment + 9,
            stratum=d.stratum,
            cue=cue[clips[d.source.name]["label"]],
        )
        for d in drawn
    ]
    marks.add(store.folder, marks.DRAWN, made)
    *figures, summary = lines(heedful("learn", tmp_path / "out", *OPTIONS, "--json", cwd=tmp_path))
    assert summary["corrected"] == ["distress"] and len(figures) == 6
    (second,) = lines(heedful(*scan, tmp_path / "again", "--policy", tmp_path / "banking-learnt.toml"))
    assert 0.25 < second["held_rate"] < 0.42  # 28% are sad, and a tenth of the others may be held
    assert set(pd.read_parquet(tmp_path / "again/calls").query("held").file) >= {
        f"{n}.wav" for n in range(20)
    }


def test_marks_that_cannot_be_learnt_from_are_named(tmp_path):
    store = made_scan(tmp_path / "archive", tmp_path / "out", ["held.wav", "near.wav", "other.wav"], wav)
    given = {"held.wav": "pressure", "near.wav": "sarcasm", "other.wav": "none"}
    made = [marks.Mark(file=file, start=None, end=None, cue=given[file], stratum="given") for file in given]
    with pytest.warns(UserWarning) as warned:
        assert len(scanned.jobs(store, store.saved_scan(), made, {"fear"})) == 1
    assert [str(each.message) for each in warned] == [
        "the marks of pressure (1) are left out: it is found in the words",
        "the marks of sarcasm (1) are left out: the policy holds no tool on it",
    ]


def test_the_rate_is_of_the_calls_that_the_marks_stand_for():
    held_calls = [Example(f"held {n}", "none", [], weight=1) for n in range(10)]
    others = [Example(f"other {n}", "none", [], weight=49) for n in range(10)]
    scores = np.array([*range(1, 11), *range(-10, 0)], float)
    sample = Sample(held_calls + others, false_holds=0.01)
    assert sample.share("none", scores > 0).value == 0.02
    assert sample.threshold(scores) == 6 and not sample.shows_rate(scores)
    assert (
        not Sample(others, 0.01).shows_rate(scores[10:]) and Sample(others, 0.01).threshold(scores[10:]) > -1
    )


@pytest.mark.real_speech
@pytest.mark.parametrize(("cue", "floor"), [("fear", 0.3), ("distress", 0.25)])
def test_floors_for_what_25_marks_win_back(examples, cue, floor):
    trials = [benchmark.trial(own, cue, seed) for own in examples.values() for seed in range(benchmark.DRAWS)]
    before, after, _ = np.mean(trials, axis=0)
    assert (after - before) / (1 - before) >= floor


def test_a_stored_correction_still_opens():
    stored = Correction.model_validate_json((ROOT / "tests/stored/correction-v1.json").read_bytes())
    assert stored.shifts(np.ones((1, 2048), np.float32))[0, 1] != 0

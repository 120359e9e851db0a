"""`heedful eval` and `heedful calibrate`, and the floors that the shipped model must keep."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import AFRAID, CALM, CALM_AGAIN, heedful, joined, lines, path, rows, saved

from heedful import Call, DataError, Policy
from heedful.measure import intervals
from heedful.measure.evaluation import calibration
from heedful.measure.evaluation.calls import play
from heedful.measure.evaluation.conditions import hear_all
from heedful.measure.manifest import read_manifest

CLEAN = "path,label,speaker,age\na.wav,fearful,ann,34\nsub/b.wav,neutral,bob,\n"


def manifest(tmp_path, text):
    (file := tmp_path / "clips.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return [vars(clip) for clip in read_manifest(file).clips]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    separator=st.sampled_from([",", ", ", ";", "\t"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n,,,\n"]),
    above=st.sampled_from(["", "\ufeff", "Clips for May\n\n", "sep=;\n"]),
    spelling=st.sampled_from(
        [("path,label", "Path,LABEL"), ("fearful", "Fear"), ("/", "\\"), ("34", "34.0"), ("ann", '"Ann"')]
    ),
)
def test_a_manifest_as_saved_reads_like_the_clean_one(tmp_path_factory, separator, newline, above, spelling):
    folder = tmp_path_factory.mktemp("manifest")
    typed = above + CLEAN.replace(*spelling).replace("\n", newline).replace(",", separator)
    assert manifest(folder, typed) == manifest(folder, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\na.wav,sad\n", "no header with the columns path, label"),
        ("path,label\na.wav,\n", "line 2: the path or the label is empty"),
        ("path,label\na,b.wav,sad\n", "line 2: more cells"),
        ("path,label,label\n", "appears twice"),
        ("path,label\na.wav,glum\n", "no clip to score"),
        ("path,label,split\na.wav,sad,train\n", "train and dev"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_manifest_names_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        manifest(tmp_path, text)


def test_sadness_is_a_sob_only_among_wordless_bursts(tmp_path):
    text = "path,label,corpus\na,sadness,acted\nb,sadness,bursts\nc,amusement,bursts\n"
    assert [clip["label"] for clip in manifest(tmp_path, text)] == ["sad", "sob", "laugh"]


def test_intervals_count_speakers_and_not_clips():
    hits = [True] * 100 + [False] * 100
    by_clip, by_speaker = (intervals.rate(hits, [str(i // size) for i in range(200)]) for size in (1, 50))
    assert by_clip.value == by_speaker.value == 0.5
    assert by_clip.high - by_clip.low == pytest.approx(0.14, abs=0.02)
    assert by_speaker.high - by_speaker.low > 0.7
    assert intervals.rate([False] * 10, list("abcdefghij")).high == pytest.approx(0.3085, abs=1e-3)


def test_accuracy_is_unweighted_and_ties_count_half():
    assert intervals.unweighted_accuracy(list("aaab"), [True, True, True, False], list("wxyz")).value == 0.5
    assert intervals.area_under_curve([1, 2, 2, 3], [False, False, True, True], list("wxyz")).value == 0.875


def test_an_evaluated_call_is_what_a_live_call_hears(tmp_path):
    clips = (CALM, CALM_AGAIN, AFRAID)
    (file := tmp_path / "clips.csv").write_text(
        "path,label\n" + "".join(f"{path(c)},neutral\n" for c in clips)
    )
    samples = [each[0] for each in hear_all(read_manifest(file).clips, ["clean"], [], print)]
    outcome, call = play(samples, [Policy.load("banking")]), Call("banking")
    turn = [call.hear(path(clip), "") for clip in clips][-1]
    assert (outcome.turn.emotions, outcome.turn.cues) == (turn.emotions, turn.cues)
    assert outcome.held == {"banking"} and not call.check("approve_transfer")


def test_a_corpus_that_cannot_meet_a_condition_is_still_plotted(tmp_path):
    clips = [(CALM, "neutral", "one"), (AFRAID, "fearful", "one"), (AFRAID, "fearful", "no calm clip")]
    body = "".join(f"{path(clip)},{label},{corpus},ann\n" for clip, label, corpus in clips)
    (file := tmp_path / "clips.csv").write_text(f"path,label,corpus,speaker\n{body}")
    options = ["--condition=live", "--condition=tail", "--label=Fearful", "--policy=banking"]
    scores = lines(heedful("eval", file, *options, "--plots", tmp_path, "--json"))
    assert [(s["corpus"], s["condition"]) for s in scores if s["measure"] == "accuracy"] == [
        ("no calm clip", "live"),
        ("one", "live"),
        ("one", "tail"),
    ]
    assert (tmp_path / "confusion.png").stat().st_size


@pytest.mark.real_speech
def test_eval_reports_every_condition_and_group_and_names_a_broken_clip(tmp_path):
    chosen = [row for row in rows("cremad", "test") if row["speaker"] in ("1005", "1010")][::3]
    body = "".join(f"{path(r['path'])},{r['label']},{r['speaker']},{r['sex']}\n" for r in chosen)
    (file := tmp_path / "clips.csv").write_text(f"path,label,speaker,sex\n{body}gone.wav,sad,1,\n")
    done = heedful(
        "eval", file, "--noise", path("augment/noise"), "--plots", tmp_path / "plots", "--json", status=1
    )
    accuracy = [s for s in lines(done) if s["measure"] == "accuracy" and not s["calm_turns"]]
    assert [s["condition"] for s in accuracy if "group" not in s] == [
        "clean",
        "telephone",
        "noise",
        "one-word",
    ]
    assert {s.get("group") for s in accuracy} == {None, "sex=male", "sex=female"}
    assert sum(sum(row.values()) for row in accuracy[0]["confusion"].values()) == len(chosen)
    assert all(0 <= s["low"] <= s["high"] <= 1 for s in lines(done))
    assert "gone.wav: no such file" in done.stderr
    assert len(list((tmp_path / "plots").glob("*.png"))) == 3
    assert "fearful: held by banking" in heedful("eval", file, "--condition", "clean", status=1).stdout


@pytest.fixture(scope="module")
def figure():
    def run(**chosen):
        options = [f"--{option}={name}" for option, names in chosen.items() for name in names.split()]
        return lines(heedful("eval", path("manifest.csv"), *options, "--json"))

    # Only what the floors read, since these are the slowest runs of all.
    scores = run(condition="clean", corpus="cremad ravdess nemo orders phone", policy="banking")
    scores += run(
        condition="telephone",
        corpus="ravdess nemo phone emogator coughs",
        label="fearful neutral ordinary sob laugh cough",
        policy="banking welfare",
    )

    def mean(measure, corpora, **about):
        wanted = {"measure": measure, "group": None, **about}
        found = [
            s["value"]
            for s in scores
            if s["corpus"] in corpora.split() and all(s.get(k) == v for k, v in wanted.items())
        ]
        assert len(found) == len(corpora.split())
        return np.mean(found)

    return mean


@pytest.mark.real_speech
@pytest.mark.parametrize(
    ("corpora", "calm_turns", "floor"),
    [("cremad", 0, 0.63), ("ravdess", 0, 0.58), ("ravdess nemo", 0, 0.54), ("ravdess nemo", 2, 0.59)],
)
def test_floor_of_accuracy(figure, corpora, calm_turns, floor):
    assert figure("accuracy", corpora, condition="clean", calm_turns=calm_turns) >= floor


@pytest.mark.real_speech
def test_floor_for_ordinary_callers(figure):
    for corpus in ("orders", "phone"):
        assert figure("flagged", corpus, condition="clean", calm_turns=0) <= 0.08


@pytest.mark.real_speech
@pytest.mark.parametrize(("policy", "ceiling"), [("banking", 0.03), ("welfare", 0.10)])
def test_floor_for_ordinary_calls(figure, policy, ceiling):
    assert figure("ordinary_calls_held", "phone", condition="telephone", policy=policy, turns=8) <= ceiling


@pytest.mark.real_speech
def test_floor_for_marked_callers(figure):
    line = {"condition": "telephone", "calm_turns": 0}
    for calm_turns in (0, 2):
        assert (
            figure(
                "held", "ravdess nemo", policy="banking", label="fearful", **line | {"calm_turns": calm_turns}
            )
            >= 0.72
        )
    for label in ("sob", "sob in speech"):
        assert figure("held", "emogator", policy="welfare", label=label, **line) >= 0.65
    for corpus, label in (("emogator", "laugh"), ("coughs", "cough")):
        assert figure("cue_flagged", corpus, cue="distress", label=label, **line) <= 0.15


def test_a_calibrated_rate_holds_on_calls_not_seen():
    random, policy, rates = np.random.default_rng(0), Policy.load("banking"), []
    for _ in range(60):
        threshold = calibration.calibrate(random.normal(size=99).tolist(), policy, 0.05).policy.threshold(
            "fear"
        )
        rates.append(np.mean(1 / (1 + np.exp(-random.normal(size=5000))) > threshold))
    assert np.mean(rates) == pytest.approx(0.05, abs=0.008)


@pytest.mark.real_speech
def test_calibrate_writes_a_policy_that_gives_the_rate(tmp_path):
    calls = defaultdict(list)
    for row in rows("phone", "dev"):
        calls[row["path"].split("/")[-1][:5]] += [row["path"], 1.0]
    (folder := tmp_path / "calls").mkdir()
    (folder / "notes.txt").write_text("May")
    for name, parts in list(calls.items())[:24]:
        (folder / f"{name}.wav").write_bytes(saved(joined(*parts[:8]).samples))

    refused = heedful("calibrate", folder, "--policy", "banking", cwd=tmp_path, status=1)
    assert "at least 49 calls" in refused.stderr and not list(tmp_path.glob("*.toml"))
    done = heedful("calibrate", folder, "--policy", "banking", "--false-holds", "0.2", "--json", cwd=tmp_path)
    assert "notes.txt: skipped" in done.stderr
    policy = tmp_path / lines(done)[0]["out"]
    turns = lines(heedful("hear", *folder.glob("*.wav"), "--policy", policy, "--no-words", "--json"))
    held = {turn["file"] for turn in turns if turn["verdicts"]["approve_transfer"]["decision"] != "allow"}
    assert len(held) == 4 == round(24 * lines(done)[0]["held_after"])

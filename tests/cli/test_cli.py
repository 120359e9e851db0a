"""The commands, run as a user runs them."""

import shutil
import socket
from importlib.metadata import version

import pytest
from support import AFRAID, CALM, ORDER, ROOT, chromium, heedful, joined, lines, path, play, saved

EXAMPLES = [ROOT / "examples" / "calm.wav", ROOT / "examples" / "frightened.wav"]


@pytest.fixture
def recording(tmp_path):
    (file := tmp_path / "call.wav").write_bytes(saved(joined(1.0, ORDER, 1.0, AFRAID, 2.0, CALM).samples))
    return file


def test_the_readmes_first_command_allows_one_and_holds_the_other():
    calm, frightened = heedful("hear", *EXAMPLES, "--policy", "banking").stdout.split("frightened.wav")
    assert "approve_transfer: allow" in calm and "approve_transfer: check" in frightened
    assert "transfer" in calm and "Voice note" in frightened and "Voice note" not in calm


def test_json_is_a_line_a_turn_and_a_file_is_one_call(recording):
    turns = lines(heedful("hear", recording, path(CALM), "--policy", "banking", "--no-words", "--json"))
    assert [turn["verdicts"]["approve_transfer"]["decision"] for turn in turns] == [
        "allow",
        "check",
        "check",
        "allow",
    ]
    assert {"file", "start", "end", "text", "emotions", "cues", "flags", "state", "note"} <= set(turns[0])
    assert [turn["state"] for turn in turns] == ["resolved", "unresolved", "resolved", "resolved"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("serve --port 0 --policy banking --language english", "does not know the language"),
        ("serve --port 0 --policy banking --model 7B", "the embedded models are"),
        ("download --model 135M", "need --agent"),
        ("bench speed --file gone.wav", "gone.wav: no such file"),
        ("replay gone.jsonl --policy sales", "cannot read gone.jsonl: No such file"),
        ("eval clips.csv --corpus Nemoo", "no corpus is named 'nemoo'; it has nemo"),
        ("eval clips.csv --label sadd", "no clip is labelled 'sadd': use sad"),
        ("bench answers clips.csv --spoken nemo", "a.wav: no such file"),
        ("bench reply --file gone.wav", "gone.wav: no such file"),
        ("bench crashes --faults 1 --state calls.sqlite", "such as redis://"),
        ("eval clips.csv --noise gone", "gone: not a folder"),
        ("scan . --out clips.csv", "is a file"),
    ],
)
def test_a_newcomers_mistake_is_named_at_once(tmp_path, command, cause):
    (tmp_path / "clips.csv").write_text("path,label,corpus\na.wav,sad,nemo\n")
    assert cause in heedful(*command.split(), cwd=tmp_path, status=1).stderr


def test_the_benchmark_of_crashes_does_not_pass_without_its_store():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot reach" in heedful("bench", "crashes", "--faults", 1, "--state", url, status=1).stderr


def test_a_headerless_file_can_be_declared_stereo(tmp_path):
    voice = joined(0.5, AFRAID, 0.5).samples
    (file := tmp_path / "call.raw").write_bytes(saved(voice[:, None] * [0, 1], "alaw", "pcm_alaw", 8000))
    stated = ["--rate", 8000, "--encoding", "alaw", "--channels", 2]
    (turn,) = lines(heedful("hear", file, *stated, "--no-words", "--json"))
    assert "fear" in turn["flags"]


def test_the_version_is_the_installed_one():
    assert heedful("--version").stdout.split() == ["heedful", version("heedful")]


def test_one_bad_file_does_not_stop_the_others(tmp_path):
    (tmp_path / "empty.wav").touch()
    done = heedful("hear", tmp_path / "empty.wav", "gone\n.wav", path(CALM), "--no-words", "--json", status=1)
    assert [turn["file"] for turn in lines(done)] == [str(path(CALM))]
    assert [line.rpartition(": ")[2] for line in done.stderr.splitlines()] == [
        "the file is empty",
        "no such file",
    ]


def test_a_mistyped_policy_is_one_line():
    done = heedful("hear", EXAMPLES[0], "--policy", "bank", status=1)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and "'bank'" in done.stderr


def test_the_recogniser_is_fetched_once_and_then_needs_no_network(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(tmp_path / "hub"),
        }
        cache = {"HEEDFUL_CACHE": str(tmp_path / "cache")}
        failed = heedful("hear", EXAMPLES[0], status=1, env=offline | cache)
        assert (
            failed.stderr.count("\n") == 1
            and "heedful download" in failed.stderr
            and "--no-words" in failed.stderr
        )
        assert lines(heedful("hear", EXAMPLES[0], "--no-words", "--json", env=offline | cache))
        assert "is ready" in heedful("download", env=cache).stdout
        assert "transfer" in heedful("hear", EXAMPLES[0], env=offline | cache).stdout


def test_html_never_overwrites_a_recording(recording):
    before = recording.read_bytes()
    heedful("hear", "--html", recording, EXAMPLES[0], status=1)
    assert recording.read_bytes() == before


def test_the_page_stands_alone_and_plays_a_turn_when_clicked(recording, tmp_path):
    name = "<img src=x onerror=alert(1)> [red].wav"
    shutil.copy(recording, tmp_path / name)
    done = heedful("hear", name, "--policy", "banking", "--no-words", "--html", "page.html", cwd=tmp_path)
    assert name in done.stdout
    with chromium() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert page.inner_text("h2") == name and page.locator("img").count() == 0
        assert page.locator("svg g[data-sound]").count() == 3
        assert play(page, page.locator("svg g[data-sound]").nth(1)) > 1
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_bench_speed_times_hearing_beside_transcribing():
    ours, whisper, *_ = lines(heedful("bench", "speed", "--runs", "2", "--json"))
    assert (ours["name"], whisper["name"]) == ("heedful", "faster-whisper base")
    assert whisper["times_slower"] == pytest.approx(whisper["p50_ms"] / ours["p50_ms"], abs=0.1)
    assert {"p99_ms", "turns_per_core_second", "memory_mb"} <= set(ours)

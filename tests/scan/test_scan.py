import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import bad_work
import duckdb
import pandas as pd
import psutil
import pytest
from pyarrow import fs
from support import (
    AFRAID,
    CALM,
    CALM_AGAIN,
    REAL_AFRAID,
    REAL_CALM,
    REAL_CALM_AGAIN,
    ROOT,
    chromium,
    fits_a_phone,
    free_port,
    heedful,
    joined,
    lines,
    missing,
    play,
    samples,
    saved,
    until,
)

from heedful import DataError, HeedfulError, Policy
from heedful.guard.policy import Rule
from heedful.hearing import heads
from heedful.scan import actions, worker
from heedful.scan.cluster import on_ray
from heedful.scan.folder import Folder, Source
from heedful.scan.replay import Replay, stored_turns
from heedful.scan.run import run
from heedful.scan.runners import on_this_machine, unless_all_crash
from heedful.scan.store import Store
from heedful.scan.summary import summarise

OPTIONS = ("--policy", "banking", "--no-words")
ODD = "=<img src=x> & caf\u00e9.wav"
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


def scan(archive, out, policy="banking", done=None, restart=False):
    """In this process, which spares starting a command and its workers."""
    wanted = worker.Scan(
        source=Folder(str(archive)).address, policy=Policy.load(policy), model=heads.load().version
    )

    def runner(work, batches):
        yield from map(work, batches)

    outcome, found = run(
        wanted, Folder(str(out)), runner, lambda _: nullcontext(lambda _: None), done, restart
    )
    return found or outcome


def turns(out):
    return pd.read_parquet(out / "turns").sort_values(["file", "start"])


@pytest.fixture
def archive(tmp_path):
    (folder := tmp_path / "archive" / "may").mkdir(parents=True)
    (folder / "calm.wav").write_bytes(saved(joined(CALM, 2.0, CALM_AGAIN).samples))
    (folder.parent / ODD).write_bytes(saved(joined(CALM, 2.0, AFRAID, 2.0, CALM_AGAIN).samples))
    (folder / "silent").write_bytes(saved(joined(1.0).samples))
    (folder / "notes.txt").write_text("Calls from May")
    return folder.parent


@pytest.fixture
def many(tmp_path):
    (folder := tmp_path / "many").mkdir()
    call = saved(joined(CALM, 2.0, AFRAID).samples)
    for number in range(200):
        (folder / f"{number}.wav").write_bytes(call)
    return folder


def assert_each_once(out, calls):
    assert turns(out).groupby("file").size().tolist() == [2] * calls
    assert len(pd.read_parquet(out / "calls")) == calls


def interruptible():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored


@contextmanager
def scanning(archive, out, *options):
    """A scan that has saved something, and has more to do."""
    command = [sys.executable, "-m", "heedful", "scan", archive, "--out", out, *OPTIONS, *options]
    before = set(out.glob("calls/*.parquet"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, start_new_session=True, preexec_fn=interruptible) as process:
        try:
            until(lambda: set(out.glob("calls/*.parquet")) - before or process.poll() is not None, 120)
            yield process
        finally:
            process.kill()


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

    heard = lines(heedful("hear", ODD, "may/calm.wav", "--policy", "banking", "--json", cwd=archive))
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


def test_a_second_run_hears_only_what_is_new_or_changed_and_never_mixes_policies(archive, tmp_path):
    scan(archive, out := tmp_path / "out")
    shutil.copy(archive / ODD, archive / "may/calm.wav")
    (archive / ODD).rename(archive / "new.wav")
    (archive / "may/silent").unlink()
    outcome = scan(archive, out)
    assert (outcome.heard, outcome.gone, outcome.calls) == (2, 1, 3)
    assert turns(out).groupby("file").size().to_dict() == {"may/calm.wav": 3, "new.wav": 3}

    archive, out = archive.rename(tmp_path / "moved"), out.rename(tmp_path / "moved out")
    assert scan(archive.as_uri(), out).unchanged == 2
    for folder, policy, message in ((archive / "may", "banking", "source"), (archive, "welfare", "policy")):
        with pytest.raises(DataError, match=f"another {message}:"):
            scan(folder, out, policy)
    with pytest.raises(DataError, match=r"heedful report '.*moved out' --policy"):
        scan(archive, out, "sales")
    assert len(turns(out)) == 6
    scan(archive, out, "welfare", restart=True)
    assert {policy.partition("@")[0] for policy in turns(out).policy} == {"welfare"} and len(turns(out)) == 6


def test_a_locked_folder_or_a_fault_in_one_file_is_named_and_tried_again(archive, tmp_path, monkeypatch):
    (archive / "locked").mkdir()
    scandir, hear = os.scandir, worker._hear

    def listing(path):  # permissions would not stop root
        return scandir(f"{path}/no" if str(path).endswith("/locked") else path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", listing)
        patch.setattr(
            worker, "_hear", lambda scan, source: 1 / 0 if source.name == ODD else hear(scan, source)
        )
        assert scan(archive, out := tmp_path / "out").heard == 2
    assert pd.read_csv(out / "errors.csv").file.tolist() == [f"'{ODD}", "locked/"]
    assert scan(archive, out).heard == 1


def test_an_output_of_another_model_or_of_no_scan_is_left_alone(archive, tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/scan-1", tmp_path / "out")
    assert len(turns(out)) == 2
    with pytest.raises(DataError, match=r"source and .*model"):
        scan(archive, out)
    (out / "scan.json").unlink()
    with pytest.raises(DataError, match="not the output of a scan"):
        scan(archive, out, restart=True)


def test_it_resumes_after_a_full_disk_an_interrupt_and_a_kill(many, tmp_path):
    out = tmp_path / "out"
    for stop, message in (
        (lambda pid: resource.prlimit(pid, resource.RLIMIT_FSIZE, (1000, 1000)), "cannot write"),
        (lambda pid: os.killpg(pid, signal.SIGINT), ""),
        (lambda pid: os.kill(pid, signal.SIGKILL), ""),
    ):
        with scanning(many, out, "--workers", "1") as process:
            stop(process.pid)
            said = process.stderr.read()  # which ends only when the workers have gone too
            assert message in said and "Traceback" not in said and process.wait() != 0
    heard = set(pd.read_parquet(out / "calls").file)
    for file in [file for file in many.iterdir() if file.name not in heard][5:]:
        file.unlink()  # they were only there to keep it busy
    next(out.glob("calls/*.parquet")).unlink()  # as a kill between a part's two files leaves it
    outcome = lines(heedful("scan", many, "--out", out, *OPTIONS, "--json"))[0]
    assert outcome["heard"] > 5 and outcome["unchanged"]
    assert_each_once(out, len(heard) + 5)


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on any system
    for name in ("http_proxy", "https_proxy"):  # a closed port, since a head node asks which cloud it is in
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/helpers"))  # for the workers, which import `bad_work`
    from ray.cluster_utils import Cluster  # only now: it reads those settings as it is imported

    node = {"num_cpus": 1, "object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.add_node(**node)
        yield cluster
    finally:
        cluster.shutdown()


def test_ray_on_two_nodes_outlives_a_killed_worker_and_a_lost_node(cluster, many, tmp_path):
    with scanning(many, out := tmp_path / "out", "--ray", cluster.address, "--json") as process:
        head = psutil.Process(cluster.head_node.all_processes["raylet"][0].process.pid)
        until(lambda: next(filter(is_hearing, head.children(recursive=True)), None)).kill()
        cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
        printed, said = process.communicate(timeout=400)
        assert process.returncode == 0, said
    assert json.loads(printed)["heard"] == 200
    assert_each_once(out, 200)


def is_hearing(process):
    with suppress(psutil.Error):
        return "ray::Map" in " ".join(process.cmdline())


def assert_only_the_poison_is_blamed(runner):
    names = [*"abc", "poison", *"defghijklmno"]
    batches = [[Source(name) for name in names[i : i + 2]] for i in range(0, len(names), 2)]
    results = [each for done in runner(bad_work.crash_on_poison, batches) for each in done]
    assert sorted(result.source.name for result in results) == sorted(names)
    assert [result.source.name for result in results if result.error] == ["poison"]


def test_a_file_that_kills_its_worker_is_named_and_no_other_is_lost_or_doubled():
    assert_only_the_poison_is_blamed(partial(on_this_machine, workers=2))


def test_a_run_in_which_every_file_crashes_ends(monkeypatch):
    monkeypatch.setattr("heedful.scan.runners._MAX_CRASHES", 2)
    with pytest.raises(HeedfulError, match="2 files in a row crashed"):
        list(unless_all_crash(on_this_machine(bad_work.crash_on_poison, [[Source("poison")] * 3], workers=1)))


def test_ray_names_a_deadly_file_too_and_passes_on_a_workers_own_error(cluster):
    assert_only_the_poison_is_blamed(partial(on_ray, address=cluster.address))
    with pytest.raises(DataError, match=r"^another voice model$"):
        list(on_ray(bad_work.refuse, [[Source("a")]], cluster.address))


@pytest.fixture
def bucket(tmp_path):
    """A real S3 server. Gives a function from a path to its URL."""
    if not (program := shutil.which("weed")):
        missing("SeaweedFS (weed) is not on PATH")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {name: free_port() for name in names}
    command = [program, "server", f"-dir={tmp_path}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += [
        "-master.volumeSizeLimitMB=16",
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]

    def url(name):
        return f"s3://calls{name}?scheme=http&region=us-east-1&endpoint_override=127.0.0.1:{ports['s3.port']}"

    def made():
        with suppress(OSError):
            fs.FileSystem.from_uri(url("") + "&allow_bucket_creation=true")[0].create_dir("calls")
            return True

    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in keys.items():
            patch.setenv(name, value)
        with subprocess.Popen(
            command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL, cwd=tmp_path
        ) as server:
            try:
                until(made, 120)
                yield url
            finally:
                server.kill()


def test_an_archive_and_its_output_in_an_object_store(archive, bucket):
    source = Folder(bucket("/in"))
    for file in (file for file in archive.rglob("*") if file.is_file()):
        source.write(file.relative_to(archive).as_posix(), file.read_bytes())
    first, second = (scan(bucket("/in"), bucket("/out")) for _ in range(2))
    assert (first.heard, first.not_audio, second.heard, second.turns) == (3, 1, 0, 5)
    assert len(pd.read_parquet("calls/out/turns", filesystem=source.files)) == 5
    assert b'<button data-sound="m0"' in Folder(bucket("/out")).read("report.html")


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


def test_a_url_with_a_password_is_refused_without_repeating_it():
    with pytest.raises(DataError, match=r"^a URL must hold no password[^@]*$"):
        Folder("s3://key:hunter2@bucket/calls")

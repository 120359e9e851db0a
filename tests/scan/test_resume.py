"""A scan that is run again hears only what is left, and loses or doubles nothing."""

import os
import resource
import shutil
import signal

import pandas as pd
import pytest
from support import ROOT

from heedful import DataError
from heedful.scan import worker
from tests.scan.scans import ODD, assert_each_once, copies, scan, scanning, turns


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


def test_a_damaged_part_says_how_to_mend_it(archive, tmp_path):
    scan(archive, out := tmp_path / "out")
    (part := next(out.glob("calls/*.parquet"))).write_bytes(b"PAR1")
    with pytest.raises(DataError, match=f"^cannot read calls/{part.name} in .*Delete that file"):
        scan(archive, out)
    part.unlink()
    assert scan(archive, out).calls == 3 and len(turns(out)) == 5


def test_it_resumes_after_a_full_disk_an_interrupt_and_a_kill(tmp_path):
    many, out = copies(tmp_path / "many", 200), tmp_path / "out"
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
    outcome = scan(many, out)
    assert outcome.heard > 5 and outcome.unchanged
    assert_each_once(out, len(heard) + 5)

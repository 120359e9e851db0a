"""An archive, a scan and its marks in an object store."""

import shutil
import subprocess
from contextlib import suppress

import httpx
import pandas as pd
import pytest
from made_scan import made_scan, reviewing, wav
from pyarrow import fs
from support import free_port, missing, until

from heedful import DataError
from heedful.scan import marks
from heedful.scan.folder import Folder
from tests.scan.scans import pitch_of_the_turn, scan


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """A real S3 server. Gives a function from a path to its URL."""
    if not (program := shutil.which("weed")):
        missing("SeaweedFS (weed) is not on PATH")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports, folder = {name: free_port() for name in names}, tmp_path_factory.mktemp("bucket")
    command = [program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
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
            command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL, cwd=folder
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


def test_a_review_plays_from_it_and_keeps_its_marks_in_it(bucket):
    names = ["held <img src=x> & caf\u00e9?#%.wav", "may/near.wav"]
    store = made_scan(bucket("/review/in"), bucket("/review/out"), names, wav)
    with reviewing(store) as url:
        assert pitch_of_the_turn(url, names[0]) == 700
        for name in names:
            httpx.post(f"{url}/mark", json={"file": name, "cue": "fear"}, timeout=60)
    assert [(mark.file, mark.cue) for mark in marks.read(store.folder)] == [(name, "fear") for name in names]


def test_a_url_with_a_password_is_refused_without_repeating_it():
    with pytest.raises(DataError, match=r"^a URL must hold no password[^@]*$"):
        Folder("s3://key:hunter2@bucket/calls")

"""`python -m training`, on a few speakers."""

import csv
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from support import ROOT, path

from heedful.hearing import voice
from heedful.hearing.heads import Heads
from heedful.measure import sounds
from training.cache import Cache

pytestmark = pytest.mark.real_speech


def few_speakers(folder):
    """Of each corpus and split, a few clips of each label by its first speakers."""
    with path("manifest.csv").open(encoding="utf-8") as file:
        every = [row for row in csv.DictReader(file) if row["split"] in ("train", "dev")]
    speakers, counts, kept = {}, Counter(), []
    for row in every:
        own = speakers.setdefault((row["corpus"], row["split"]), [])
        if row["speaker"] not in own and len(own) < {"cremad": 4, "emodb": 4}.get(row["corpus"], 1):
            own.append(row["speaker"])
        counts[key := (row["corpus"], row["speaker"], row["label"])] += 1
        if row["speaker"] in own and counts[key] <= (10 if row["corpus"] == "phone" else 1):
            kept.append(row)
    for row in kept:
        (clip := folder / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        clip.symlink_to(path(row["path"]))
    # Each worker of each step decodes all of these, so there are few.
    files = [own[0] for own in sounds.split(path("augment/sounds"))[0].values()]
    files += [min(path(f"augment/{kind}").iterdir()) for kind in ("noise", "rooms")]
    for file in files:
        (link := folder / "augment" / file.parent.name / file.name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        (writer := csv.DictWriter(file, list(kept[0]))).writeheader()
        writer.writerows(kept)


def test_a_tiny_run_writes_a_model_of_its_own_and_its_cache_follows_the_data(tmp_path):
    few_speakers(speech := tmp_path / "speech")
    shipped, out, cache = voice.HEADS.read_bytes(), tmp_path / "out", tmp_path / "cache"
    subprocess.run(
        [sys.executable, "-m", "training", speech, "--out", out, "--cache", cache], cwd=ROOT, check=True
    )

    with np.load(out / "heads.npz") as arrays, np.load(voice.HEADS) as ours:
        assert Heads(**arrays).version != Heads(**ours).version
        assert all(arrays[name].shape == ours[name].shape for name in ours)
    assert (out / "encoder.data").read_bytes() == (voice.WEIGHTS / "encoder.data").read_bytes()
    assert voice.HEADS.read_bytes() == shipped

    assert Cache(cache, speech).file("others").exists()
    with (speech / "manifest.csv").open("a") as file:
        file.write("\n")
    assert not Cache(cache, speech).file("others").exists()

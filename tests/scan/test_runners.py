"""Workers that die, on this machine's cores and on a real Ray cluster."""

import json
import os
from contextlib import suppress
from functools import partial

import bad_work
import psutil
import pytest
from support import ROOT, free_port, until

from heedful import DataError, HeedfulError
from heedful.scan.cluster import on_ray
from heedful.scan.folder import Source
from heedful.scan.runners import on_this_machine, unless_all_crash
from tests.scan.scans import assert_each_once, copies, scanning

NODE = {"num_cpus": 1, "object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster():
    """Of one node."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on any system
        for name in ("http_proxy", "https_proxy"):  # a closed port, as a head node asks which cloud it is in
            patch.setenv(name, f"http://127.0.0.1:{free_port()}")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("PYTHONPATH", str(ROOT / "tests/helpers"), prepend=os.pathsep)  # for `bad_work`
        patch.setenv("RAY_health_check_period_ms", "500")  # or a lost node is noticed only after 15 s
        patch.setenv("RAY_worker_niceness", "0")  # or any other busy process starves the workers
        from ray.cluster_utils import Cluster  # only now: it reads those settings as it is imported

        cluster = Cluster(initialize_head=True, head_node_args={**NODE, "include_dashboard": False})
        try:
            yield cluster
        finally:
            cluster.shutdown()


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


def test_ray_on_two_nodes_outlives_a_killed_worker_and_a_lost_node(cluster, tmp_path):
    many, second = copies(tmp_path / "many", 80), cluster.add_node(**NODE)
    with scanning(many, out := tmp_path / "out", "--ray", cluster.address, "--json") as process:
        head = psutil.Process(cluster.head_node.all_processes["raylet"][0].process.pid)
        until(lambda: next(filter(is_hearing, head.children(recursive=True)), None)).kill()
        cluster.remove_node(second, allow_graceful=False)
        printed, said = process.communicate(timeout=400)
        assert process.returncode == 0, said
    assert json.loads(printed)["heard"] == 80
    assert_each_once(out, 80)


def is_hearing(process):
    with suppress(psutil.Error):
        return "ray::Map" in " ".join(process.cmdline())

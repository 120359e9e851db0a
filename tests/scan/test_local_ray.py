"""What `--ray local` sets for Ray, seen by a stand-in for it. Nothing here opens a connection."""

import os
import pickle
import sys
from unittest.mock import MagicMock, patch

import pytest
from requests.utils import get_environ_proxies

from heedful.errors import HeedfulError
from heedful.scan.cluster import on_ray

METADATA = ("http://169.254.169.254/", "http://metadata.google.internal/")
USERS = {
    "HTTP_PROXY": "http://proxy.invalid",
    "no_proxy": "169.254.169.254,.internal",
    "RAY_USAGE_STATS_ENABLED": "1",
}


@pytest.fixture
def ray():
    ray = MagicMock()
    ray.exceptions.RayError = ArithmeticError
    ray.available_resources.return_value = ray.cluster_resources.return_value = {"CPU": 1}
    ray.init.side_effect = lambda *_, **__: ray.attach_mock(MagicMock(return_value=dict(os.environ)), "env")
    block = {"outcome": MagicMock(to_pylist=lambda: [pickle.dumps([])])}
    ray.data.from_items().map().iter_batches.return_value = [block]
    with patch.dict(sys.modules, {"ray": ray, "ray.data": ray.data}), patch.dict(os.environ, USERS):
        yield ray


def proxies():
    return {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}


def test_ray_starts_behind_a_closed_proxy_and_the_scan_keeps_the_users(ray):
    before, users = dict(os.environ), proxies()
    assert [proxies() for _ in on_ray(list, [[]], "local")] == [users]  # while results are being stored
    assert dict(os.environ) == before

    with patch.dict(os.environ, ray.env(), clear=True):  # as Ray's processes inherit it
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
        assert all(get_environ_proxies(url)["http"].startswith("http://127.0.0.1:") for url in METADATA)
        (worker,), options = ray.data.from_items().map.call_args
        worker(*options["fn_constructor_args"])
        assert proxies() == users


def test_a_failed_start_restores_the_environment(ray):
    before, ray.init.side_effect = dict(os.environ), Exception("The current node timed out")
    with pytest.raises(HeedfulError, match="Ray at local failed"):
        list(on_ray(list, [[]], "local"))
    assert dict(os.environ) == before


def test_the_users_own_cluster_keeps_their_settings(ray):
    list(on_ray(list, [[]], "head.invalid:6379"))
    assert ray.env().items() >= USERS.items() and "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER" not in ray.env()

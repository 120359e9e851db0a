"""The same work on Ray Data, which restarts a worker that dies and gives it its batches again."""

import logging
import os
import pickle
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from heedful.errors import HeedfulError, one_line
from heedful.scan.runners import Batch, Results, Work, on_this_machine
from heedful.scan.worker import Result

Variables = Mapping[str, str | None]  # None for one that is not set

_BATCHES_A_DATASET = 10_000  # which bounds what the driver holds
_IN_HAND = 2  # batches a worker: with one, it would idle until Ray's scheduler next looked
_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",  # or it reports its use to its makers
    "RAY_BACKEND_LOG_LEVEL": "fatal",  # or every run prints an error about how Ray Data makes its actors
    "RAY_memory_monitor_refresh_ms": "0",  # it would kill the worker, not its child, and so blame no file
    "RAY_NUM_REDIS_GET_RETRIES": "1",  # with the next: or a wrong address is tried for a quarter of an hour
    "RAY_py_gcs_connect_timeout_s": "10",
}
_LOCAL_SETTINGS = {  # unlike those above, these override the user's
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which keeps Ray on loopback, on any system
}


def on_ray(work: Work, batches: Iterable[Batch], address: str) -> Results:
    settings = {name: os.environ.get(name, value) for name, value in _RAY_SETTINGS.items()}
    if address != "local":
        with _environment(settings):
            yield from _run(work, batches, address, {})
        return
    # Bound for the whole run and never listening, so it refuses everyone and no other program can take it.
    with socket.socket() as closed, _environment(settings | _LOCAL_SETTINGS):
        closed.bind(("127.0.0.1", 0))
        yield from _run(work, batches, address, _proxy_at(closed.getsockname()[1]))


def _proxy_at(port: int) -> Variables:
    """A head node asks the cloud metadata addresses where it is. No setting stops that, but a proxy does."""
    url = f"http://127.0.0.1:{port}"
    # The user's own no_proxy often exempts just those addresses.
    names = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
    return names | {name.upper(): value for name, value in names.items()}


@contextmanager
def _environment(variables: Variables) -> Iterator[Variables]:
    """Gives what they were before."""
    before = {name: os.environ.get(name) for name in variables}
    _set(variables)
    try:
        yield before
    finally:
        _set(before)


def _set(variables: Variables) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _run(work: Work, batches: Iterable[Batch], address: str, proxy: Variables) -> Results:
    import ray.data  # only now: it reads its settings as it is imported

    try:
        # Ray's own processes keep this proxy. We and the workers need the user's, for a store or the hub.
        with _environment(proxy) as users_proxy:
            ray.init(
                address,
                include_dashboard=False if address == "local" else None,
                logging_level="ERROR",
                log_to_driver=False,
            )
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        if ray.available_resources().get("CPU", 0) < 1:
            logging.getLogger(__name__).warning("waiting for a free core on the cluster")
        waiting = iter(batches)
        while rows := [{"batch": pickle.dumps(batch)} for batch in islice(waiting, _BATCHES_A_DATASET)]:
            pool = ray.data.ActorPoolStrategy(
                initial_size=min(len(rows), int(ray.cluster_resources().get("CPU", 0)) or 1),
                max_tasks_in_flight_per_actor=_IN_HAND,
            )
            dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
            heard = dataset.map(_Worker, fn_constructor_args=[work, users_proxy], compute=pool, num_cpus=1)
            for block in heard.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for outcome in map(pickle.loads, block["outcome"].to_pylist()):
                    if isinstance(outcome, HeedfulError):
                        raise outcome
                    yield outcome
    except HeedfulError:
        raise
    except Exception as error:
        expected = isinstance(error, ray.exceptions.RayError | ConnectionError | RuntimeError | ValueError)
        if not expected and type(error) is not Exception:  # a bare one says that a node timed out in starting
            raise
        raise HeedfulError(f"Ray at {address} failed: {one_line(error)[-300:]}") from error
    finally:
        ray.shutdown()


class _Worker:
    """Ray cannot say which file was deadly, so after a death the batches in hand go to a child process."""

    def __init__(self, work: Work, users_proxy: Variables) -> None:
        import ray

        _set(users_proxy)
        self._work = work
        self._suspects = _IN_HAND if ray.get_runtime_context().was_current_actor_reconstructed else 0

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            return {"outcome": pickle.dumps(self._hear(pickle.loads(row["batch"])))}
        except HeedfulError as error:  # raised from here, Ray would bury its message
            return {"outcome": pickle.dumps(error)}

    def _hear(self, batch: Batch) -> list[Result]:
        if not self._suspects:
            return self._work(batch)
        self._suspects -= 1
        return [each for done in on_this_machine(self._work, [batch], workers=1) for each in done]

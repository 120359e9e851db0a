"""Two ways to run the same function on every batch: this machine's cores, and Ray Data."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from heedful.errors import HeedfulError, one_line
from heedful.scan.place import Source
from heedful.scan.worker import Result

Batch = list[Source]
Work = Callable[[Batch], list[Result]]
Results = Generator[list[Result], None, None]
Runner = Callable[[Work, Iterable[Batch]], Results]

_BATCHES_A_DATASET = 10_000  # which bounds what the driver holds
# Ray would report its use to its makers, and try a wrong address for a quarter of an hour.
_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": "10",
}


def on_this_machine(work: Work, batches: Iterable[Batch], workers: int) -> Results:
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers: each has one core
    waiting, running = iter(batches), set[Future[list[Result]]]()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)

    def top_up() -> None:
        running.update(pool.submit(work, batch) for batch in islice(waiting, 2 * workers - len(running)))

    try:
        # The workers start here, and inherit this: Ctrl-C is the parent's, even while they import.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        top_up()
        signal.signal(signal.SIGINT, handler)
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            top_up()
            yield from (future.result() for future in done)
    except BrokenProcessPool as error:
        raise HeedfulError("a worker died, perhaps for want of memory: run again to go on") from error
    finally:
        for worker in multiprocessing.active_children() if running else ():
            worker.kill()  # it may be an hour into a recording
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it does."""

    def watch() -> None:
        assert parent
        parent.join()
        os._exit(1)

    parent = multiprocessing.parent_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def on_ray(work: Work, batches: Iterable[Batch], address: str) -> Results:
    """Ray keeps its worker processes, and each keeps its models. It reruns the tasks of one that dies."""
    for name, value in _RAY_SETTINGS.items():
        os.environ.setdefault(name, value)
    import ray.data

    def run(row: dict[str, bytes]) -> dict[str, bytes]:
        return {"results": pickle.dumps(work(pickle.loads(row["batch"])))}

    try:
        ray.init(
            address,
            include_dashboard=False if address == "local" else None,
            logging_level="ERROR",
            log_to_driver=False,
        )
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        waiting = iter(batches)
        while rows := [{"batch": pickle.dumps(batch)} for batch in islice(waiting, _BATCHES_A_DATASET)]:
            dataset = ray.data.from_items(rows, override_num_blocks=len(rows)).map(run)
            for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                yield from map(pickle.loads, block["results"].to_pylist())
    except (ray.exceptions.RayError, ConnectionError, RuntimeError, ValueError) as error:
        raise HeedfulError(f"Ray at {address} failed: {one_line(error)[-300:]}") from error
    finally:
        ray.shutdown()

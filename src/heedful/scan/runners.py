"""Running one function on every batch, on this machine's cores, past any file that kills a worker."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from itertools import islice

from heedful.errors import HeedfulError
from heedful.scan.folder import Source
from heedful.scan.worker import Result

Batch = list[Source]
Work = Callable[[Batch], list[Result]]
Results = Generator[list[Result], None, None]
Runner = Callable[[Work, Iterable[Batch]], Results]

_CRASHED = "it crashed the process that was hearing it"
_MAX_CRASHES = 20  # in a row; past this, the fault is hardly in the files


def on_this_machine(work: Work, batches: Iterable[Batch], workers: int) -> Results:
    """When a worker dies, the files in hand are heard singly. One is blamed only if it kills a new one."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers: each has one core
    waiting = iter(batches)
    while suspects := (yield from _until_a_death(work, waiting, workers, in_hand=2 * workers)):
        singly = ([source] for source in suspects)
        while last := (yield from _until_a_death(work, singly, workers=1, in_hand=1)):
            if (yield from _until_a_death(work, iter([last]), workers=1, in_hand=1)):
                yield [Result(last[0], error=_CRASHED)]


def unless_all_crash(results: Results) -> Results:
    crashes = 0
    for done in results:
        yield done
        crashes = crashes + len(done) if all(each.error == _CRASHED for each in done) else 0
        if crashes >= _MAX_CRASHES:
            raise HeedfulError(f"{crashes} files in a row crashed a worker, which may be out of memory")


def _until_a_death(
    work: Work, waiting: Iterator[Batch], workers: int, in_hand: int
) -> Generator[list[Result], None, list[Source]]:
    """Returns the files that were in hand when a worker died; none if all were heard."""
    running: dict[Future[list[Result]], Batch] = {}
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)

    def top_up() -> None:
        for batch in islice(waiting, in_hand - len(running)):
            try:
                running[pool.submit(work, batch)] = batch
            except BrokenProcessPool:
                running[Future()] = batch  # never begun, but it must not be lost
                raise

    try:
        with _deaf_to_ctrl_c():
            top_up()
        while running:
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            yield done.result()
            del running[done]
            top_up()
    except BrokenProcessPool:
        return [source for batch in running.values() for source in batch]
    finally:
        for worker in multiprocessing.active_children() if running else ():
            worker.kill()  # it may be an hour into a recording
        pool.shutdown(cancel_futures=True)
    return []


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers that start now inherit this, so Ctrl-C is the parent's even while they import."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it does."""

    def watch() -> None:
        assert parent
        parent.join()
        os._exit(1)

    parent = multiprocessing.parent_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()

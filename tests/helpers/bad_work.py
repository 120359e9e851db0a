"""Work for a scan's runners that goes wrong. It has its own module so that Ray's workers can import it."""

import os
import signal

from heedful import DataError
from heedful.scan.worker import Result


def crash_on_poison(batch):
    if any(source.name == "poison" for source in batch):
        os.kill(os.getpid(), signal.SIGKILL)
    return [Result(source) for source in batch]


def refuse(batch):
    raise DataError("another voice model")

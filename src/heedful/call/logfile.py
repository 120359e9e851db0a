"""Appending to a verdict log. A full disk ends no call, and loses nothing without saying so."""

import atexit
import errno
import logging
import os
import threading
import time
from collections import deque
from io import FileIO
from pathlib import Path
from weakref import WeakValueDictionary

from heedful.errors import DataError
from heedful.guard.log import Entry

MAX_WAITING = 20_000  # lines kept in memory while the file cannot be written

logger = logging.getLogger("heedful")

_open: WeakValueDictionary[Path, "LogFile"] = WeakValueDictionary()
_behind: set["LogFile"] = set()  # keeps those with waiting lines alive, for the next call to find


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None  # why lines are waiting
        self._waiting: deque[Entry] = deque()
        self._gaps: dict[str, Entry] = {}  # by call
        self._lock = threading.Lock()

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "LogFile":
        """The one that this process's calls share. It must be writable now."""
        file = _open.setdefault(whole := Path(path).absolute(), cls(whole))
        try:
            whole.open("ab").close()
        except OSError as error:
            raise DataError(f"cannot write the verdict log {path}: {error.strerror}") from error
        return file

    def append(self, entry: Entry) -> None:
        with self._lock:
            self._waiting.append(entry)
            if len(self._waiting) > MAX_WAITING:
                lost = self._waiting.popleft()
                gap = Entry(
                    call=lost.call, time=time.time(), policy=lost.policy, model=lost.model, note="gap"
                )
                self._gaps.setdefault(lost.call if len(self._gaps) < MAX_WAITING else "", gap)
        self.flush()

    def flush(self) -> None:
        with self._lock:
            try:
                with self.path.open("a+b", buffering=0) as file:
                    while self._gaps:
                        call = next(iter(self._gaps))
                        _write(file, self._gaps[call].model_copy(update={"call": call}))
                        del self._gaps[call]
                    while self._waiting:
                        _write(file, self._waiting[0])
                        self._waiting.popleft()
            except OSError as error:
                if not self.fault:
                    logger.error("cannot write the verdict log %s: %s", self.path, error.strerror)
                self.fault = f"the verdict log cannot be written: {error.strerror}"
                _behind.add(self)
            else:
                self.fault = None
                _behind.discard(self)

    def close(self) -> None:
        self.flush()
        if self._waiting or self._gaps:
            logger.error(
                "%d lines of the verdict log %s are lost", len(self._waiting) + len(self._gaps), self.path
            )


def _write(file: FileIO, entry: Entry) -> None:
    """One write in append mode, so that processes can share a file. It never goes on from a torn line."""
    line = entry.model_dump_json().encode() + b"\n"
    if file.seekable() and file.seek(0, os.SEEK_END):
        file.seek(-1, os.SEEK_END)
        line = line if file.read(1) == b"\n" else b"\n" + line
    if file.write(line) < len(line) - 1:  # the next write would supply a missing line break
        raise OSError(errno.ENOSPC, "only a part of a line was written")


@atexit.register
def _close_all() -> None:
    for file in list(_behind):
        file.close()

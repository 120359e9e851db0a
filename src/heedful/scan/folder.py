"""A folder, on this machine or in an object store."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa
from filelock import BaseFileLock, FileLock
from pyarrow import fs

from heedful.errors import DataError, one_line

UNFINISHED = ".unfinished"  # readers of Parquet pass over names that start with a dot


class Source(NamedTuple):
    name: str
    size: int = 0
    modified: int = 0  # in nanoseconds


class Folder:
    def __init__(self, address: str) -> None:
        is_url = bool(re.match(r"\w{2,}://", address))
        if is_url and ":" in urlsplit(address).netloc.rpartition("@")[0]:
            raise DataError("a URL must hold no password: give the store's keys in the environment")
        self.address = address.rstrip("/")
        with self.explained("open"):
            self.files, root = fs.FileSystem.from_uri(address) if is_url else (fs.LocalFileSystem(), address)
            self.is_local = isinstance(self.files, fs.LocalFileSystem)
            if self.is_local:
                root = self.address = Path(os.path.realpath(root)).as_posix()
            self.root = root.encode().decode().rstrip("/")  # PyArrow takes only UTF-8

    def path(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root

    def info(self, name: str) -> fs.FileInfo:
        with self.explained("read"):
            return self.files.get_file_info(self.path(name))

    def exists(self, name: str) -> bool:
        return bool(self.info(name).type != fs.FileType.NotFound)

    def holds(self, source: Source) -> bool:
        info = self.info(source.name)
        return source == (source.name, info.size, info.mtime_ns)

    def listing(self, name: str) -> list[fs.FileInfo]:
        with self.explained("list", name):
            return self.files.get_file_info(fs.FileSelector(self.path(name), allow_not_found=True))

    def walk(
        self, leaving_out: "Folder", on_hidden: Callable[[str], None], on_error: Callable[[str, str], None]
    ) -> Iterator[Source]:
        """Every file that no dot hides, by its path from here. One folder's listing is held at a time."""
        folders, seen = [""], {leaving_out.root}
        while folders:
            folder = folders.pop()
            real = os.path.realpath(self.path(folder)) if self.is_local else self.path(folder)
            if real in seen:  # by a link, or it is the output
                continue
            seen.add(real)
            try:
                for entry, is_folder in self._entries(folder):
                    name = f"{folder}/{entry.name}".removeprefix("/")
                    if entry.name.startswith("."):
                        on_hidden(f"{name}/" if is_folder else name)
                    elif is_folder:
                        folders.append(name)
                    else:
                        yield entry._replace(name=name)
            except DataError as error:
                on_error(f"{folder or '.'}/", str(error))

    def _entries(self, folder: str) -> Iterator[tuple[Source, bool]]:
        if not self.is_local:
            for info in self.listing(folder):
                found = Source(info.base_name, info.size or 0, info.mtime_ns or 0)
                yield found, info.type == fs.FileType.Directory
            return
        # PyArrow would pass over a dangling link, and fail on a name that is not UTF-8.
        with self.explained("list", folder), os.scandir(self.path(folder)) as entries:
            for entry in entries:
                found, is_folder = Source(entry.name), False
                with suppress(OSError):  # hearing it will say what is wrong
                    status, is_folder = entry.stat(), entry.is_dir()
                    found = Source(entry.name, status.st_size, status.st_mtime_ns)
                yield found, is_folder

    def read(self, name: str) -> bytes:
        with self.explained("read", name), self.files.open_input_stream(self.path(name)) as file:
            return file.read()

    def write(self, name: str, content: bytes | pa.Buffer) -> None:
        """Whole or not at all, as an object store does by itself."""
        with self.explained("write", name):
            if not self.is_local:
                with self.files.open_output_stream(self.path(name)) as stream:
                    stream.write(content)
                return
            path = Path(self.path(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            with (first := path.with_name(UNFINISHED)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could keep a call and lose its turns
            first.replace(path)

    def remove(self, name: str) -> None:
        if self.exists(name):
            with self.explained("remove", name):
                self.files.delete_file(self.path(name))

    def lock(self, purpose: str, wait_seconds: float) -> BaseFileLock:
        """It keeps out only the processes of this machine."""
        digest = hashlib.sha256(self.root.encode()).hexdigest()[:16]
        return FileLock(Path(tempfile.gettempdir(), f"heedful-{purpose}-{digest}.lock"), wait_seconds)

    @contextmanager
    def explained(self, verb: str, name: str = "", advice: str = "") -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            where = f"{name} in {self.address}" if name else self.address
            cause = one_line(error)[:300]
            why = f"{cause.rstrip('.')}. {advice}" if advice else cause
            raise DataError(f"cannot {verb} {where}: {why}") from error

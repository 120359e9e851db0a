"""A folder, on this machine or in an object store."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from heedful.errors import DataError, one_line

UNFINISHED = ".unfinished"  # readers of Parquet pass over names that start with a dot


class Place:
    def __init__(self, address: str) -> None:
        is_url = bool(re.match(r"\w{2,}://", address))
        self.address = address.rstrip("/") if is_url else Path(address).resolve().as_posix()
        if is_url and ":" in urlsplit(address).netloc.rpartition("@")[0]:
            raise DataError("a URL must hold no password: give the store's keys in the environment")
        with self.explained("open"):
            self.files, root = (
                fs.FileSystem.from_uri(address) if is_url else (fs.LocalFileSystem(), self.address)
            )
        self.root = root.rstrip("/")
        self.is_local = isinstance(self.files, fs.LocalFileSystem)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root

    def exists(self, name: str) -> bool:
        with self.explained("read"):
            return bool(self.files.get_file_info(self.path(name)).type != fs.FileType.NotFound)

    def listing(self, name: str) -> list[fs.FileInfo]:
        with self.explained("list", name):
            found = self.files.get_file_info(fs.FileSelector(self.path(name), allow_not_found=True))
            return sorted(found, key=lambda info: info.base_name)

    def walk(self, leaving_out: "Place") -> Iterator[tuple[str, fs.FileInfo]]:
        """Every file, by its path from here. Only one folder's listing is held at a time."""
        folders, seen = [""], {leaving_out.root}
        while folders:
            folder = folders.pop()
            real = os.path.realpath(self.path(folder)) if self.is_local else self.path(folder)
            if real in seen:  # by a link, or it is the output
                continue
            seen.add(real)
            for info in self.listing(folder):
                name = f"{folder}/{info.base_name}".removeprefix("/")
                if info.type != fs.FileType.Directory:
                    yield name, info
                elif not info.base_name.startswith("."):
                    folders.append(name)

    def read(self, name: str) -> bytes:
        with self.explained("read", name), self.files.open_input_stream(self.path(name)) as file:
            return file.read()

    def write(self, name: str, content: bytes | pa.Buffer) -> None:
        """Whole or not at all, as an object store does by itself."""
        folder = self.path(name).rpartition("/")[0]
        first = f"{folder}/{UNFINISHED}" if self.is_local else self.path(name)
        with self.explained("write", name):
            if self.is_local:
                self.files.create_dir(folder)
            with self.files.open_output_stream(first) as file:
                file.write(content)
            if self.is_local:
                self.files.move(first, self.path(name))

    def remove(self, name: str) -> None:
        if self.exists(name):
            with self.explained("remove", name):
                self.files.delete_file(self.path(name))

    @contextmanager
    def explained(self, verb: str, name: str = "") -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, pa.ArrowException) as error:
            where = f"{name} in {self.address}" if name else self.address
            raise DataError(f"cannot {verb} {where}: {one_line(error)[:300]}") from error

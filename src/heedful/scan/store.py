"""The output: `turns` and `calls`, as pairs of Parquet files with one name.

A pair's turns are written first and its calls last, so a call's row proves that its turns are there. Only the
process that was started writes, never a worker, so none that outlives it can double a row.
"""

import re
import shlex
import uuid
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import ValidationError

from heedful.errors import DataError, explain
from heedful.guard.policy import Policy
from heedful.records import CUES, EMOTIONS, Prosody
from heedful.scan.folder import Folder, Source
from heedful.scan.worker import Result, Scan

Table = Literal["turns", "calls"]

_TEXT, _NUMBER, _NAMES = pa.string(), pa.float64(), pa.list_(pa.string())
_SHARED = {
    **{"file": _TEXT, "start": _NUMBER, "end": _NUMBER, "state": _TEXT, "concern": _NUMBER, "flags": _NAMES},
    **dict.fromkeys(CUES, _NUMBER),
}
_VERSIONS = {"policy": _TEXT, "model": _TEXT}
SCHEMAS = {
    "turns": pa.schema(
        _SHARED
        | {"text": _TEXT, "description": _TEXT, "note": _TEXT, "remembered": _NAMES, "held_tools": _NAMES}
        | {"background": pa.bool_()}
        | dict.fromkeys(EMOTIONS, _NUMBER)
        | {"prosody": pa.struct(dict.fromkeys(Prosody.model_fields, _NUMBER))}
        | _VERSIONS
    ),
    "calls": pa.schema(
        _SHARED
        | {
            "turns": pa.int64(),
            "held": pa.bool_(),
            "moment": _NUMBER,
            "warning": _TEXT,
            "channels": pa.int64(),
            "size": pa.int64(),
            "modified": pa.int64(),
        }
        | _VERSIONS
    ),
}
_PART = re.compile(r"part-[0-9a-f]{32}\.parquet")
_DERIVED = ("report.html", "held.csv", "overridden.csv", "errors.csv", "skipped.csv")
_SAMPLED = 100  # files, by which a moved archive is known


def same_cues(one: Policy, other: Policy) -> bool:
    """Whether the cues heard under one policy hold for the other. A correction changes the hearing."""
    return one.correction == other.correction


def _added(saved: Scan, scan: Scan) -> list[str]:
    """The options that `scan` adds to `saved`, of those that need no restart."""
    return [
        name
        for name in ("channel", "mixed")
        if getattr(saved, name) is None and getattr(scan, name) is not None
    ]


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def saved_scan(self) -> Scan | None:
        if not self.folder.exists("scan.json"):
            return None
        try:
            return Scan.model_validate_json(self.folder.read("scan.json"))
        except ValidationError as error:
            raise DataError(f"{self.folder.address}: scan.json cannot be read: {explain(error)}") from error

    def begin(self, scan: Scan, restart: bool) -> None:
        """Make sure that what is here is this very scan, and drop whatever was left half written."""
        folder, saved = self.folder, self.saved_scan()
        if saved is None and (taken := [name for name in (*SCHEMAS, *_DERIVED) if folder.exists(name)]):
            raise DataError(
                f"{folder.address} holds {taken[0]}, but is not the output of a scan: choose another --out"
            )
        if saved and not restart and (changed := self._differences(saved, scan)):
            fix = "choose another --out, or add --restart to discard it"
            if changed == ["policy"] and same_cues(saved.policy, scan.policy):
                command = f"heedful report {shlex.quote(folder.address)} --policy POLICY"
                fix = f"to try yours without hearing again, run `{command}`. Or {fix}"
            raise DataError(f"{folder.address} holds a scan with another {' and '.join(changed)}: {fix}")
        calls, turns = set(self.parts("calls")), set(self.parts("turns"))
        for part in calls | turns if restart else calls ^ turns:
            self._remove(part)
        if saved and not restart:
            self._forget_affected(saved, scan)
        for name in _DERIVED if restart else ["skipped.csv"]:  # it is there only once a scan has finished
            folder.remove(name)
        folder.write("scan.json", scan.model_dump_json(indent=2).encode())

    def _differences(self, saved: Scan, scan: Scan) -> list[str]:
        """None matters until something has been heard. An archive that was moved is the same source."""
        if not (heard := [each for _, each in islice(self.sources(), _SAMPLED)]):
            return []
        free = ("version", *_added(saved, scan))
        changed = [name for name, value in saved if name not in free and value != getattr(scan, name)]
        if "source" in changed and any(map(Folder(scan.source).holds, heard)):
            changed.remove("source")
        return changed

    def _forget_affected(self, saved: Scan, scan: Scan) -> None:
        """`--channel` changes how files with several channels are heard, and `--mixed` the others."""
        added = _added(saved, scan)

        def option_for(channels: int | None) -> str:
            return "channel" if scan.channel is not None and channels != 1 else "mixed"

        for part in self.parts() if added else ():
            calls = self.read("calls", part, ["file", "channels"]).to_pylist()
            if files := [call["file"] for call in calls if option_for(call["channels"]) in added]:
                self.forget(part, files)

    def parts(self, table: Table = "calls") -> list[str]:
        return [info.base_name for info in self.folder.listing(table) if _PART.fullmatch(info.base_name)]

    def read(
        self,
        table: Table,
        part: str,
        columns: Sequence[str] | None = None,
        files: Collection[str] | None = None,
    ) -> pa.Table:
        """With `files`, only the rows of those recordings."""
        content = self.folder.read(name := f"{table}/{part}")
        with self.folder.explained("read", name, "Delete that file, and scan again to replace its calls"):
            rows = pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)
        if files is not None:
            rows = rows.filter(pc.is_in(rows["file"], pa.array(files, _TEXT)))
        for column in SCHEMAS[table]:  # version 1 lacks some; a cue that it did not listen for is 0
            if (not columns or column.name in columns) and column.name not in rows.column_names:
                absent = pa.scalar(0.0 if column.name in CUES else None, column.type)
                rows = rows.append_column(column, pa.repeat(absent, len(rows)))
        return rows

    def add(self, results: Sequence[Result]) -> None:
        part = f"part-{uuid.uuid4().hex}.parquet"
        rows = {
            "turns": [turn for each in results for turn in each.turns],
            "calls": [r.call for r in results],
        }
        for table, schema in SCHEMAS.items():
            self._write(table, part, pa.Table.from_pylist(rows[table], schema))

    def forget(self, part: str, files: Collection[str]) -> None:
        """The turns go first: if the calls stay, they are still out of date, and this is done again."""
        for table in ("turns", "calls"):
            rows = self.read(table, part)
            self._write(table, part, rows.filter(pc.invert(pc.is_in(rows["file"], pa.array(files)))))

    def sources(self) -> Iterator[tuple[str, Source]]:
        for part in self.parts():
            columns = self.read("calls", part, ["file", "size", "modified"]).to_pydict().values()
            yield from ((part, Source(*row)) for row in zip(*columns, strict=True))

    def _write(self, table: str, part: str, rows: pa.Table) -> None:
        pq.write_table(rows, buffer := pa.BufferOutputStream(), compression="zstd")
        self.folder.write(f"{table}/{part}", buffer.getvalue())

    def _remove(self, part: str) -> None:
        for table in ("calls", "turns"):
            self.folder.remove(f"{table}/{part}")

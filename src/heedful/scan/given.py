"""Marks as people keep them in a spreadsheet, matched to the calls and turns of a scan."""

import re
import warnings
from collections import defaultdict
from itertools import islice
from pathlib import Path

from heedful.csvfile import read_table
from heedful.errors import DataError, did_you_mean, one_line
from heedful.records import CUES
from heedful.scan.naming import fitting, parse_time, require_clear_commas
from heedful.scan.store import Store
from heedful.scan.worker import Row

_ALSO_CALLED = {
    "fear": "fearful, frightened, afraid, scared",
    "distress": "distressed, sad, sadness, crying, sobbing",
    "frustration": "frustrated, angry, anger, annoyed",
    "reluctance": "reluctant, hesitant, hesitation",
    "sarcasm": "sarcastic",
    "second_voice": "second voice, 2nd voice, another voice",
    "pressure": "pressured, under pressure",
    "none": "none, no cue, nothing, calm, neutral, ordinary",
    "unsure": "unsure, not sure, cannot tell, can't tell, unclear, ?",
}
_LABELS: dict[str, str] = {cue: cue for cue in CUES} | {
    word: label for label, words in _ALSO_CALLED.items() for word in words.split(", ")
}
_FRAUD = re.compile(r"(confirmed )?(fraud|scam)( confirmed)?")
_TIMES = ("time", "start", "end")
_REACH = 2.0  # seconds by which a time read off a player may miss its turn
_LISTED = 20


def read(path: Path, store: Store, cue: str | None, most: int) -> list[Row]:
    """The file, start, end and cue of each row. A bare time becomes the turn that it falls in."""
    table = dict(islice(read_table(path, ("file",)), most + 1))
    if len(table) > most:
        raise DataError(f"{path}: over {most:,} rows, which is the limit")
    require_clear_commas(path, [(line, row.get(name, "")) for line, row in table.items() for name in _TIMES])
    rows = {line: _parsed(row, cue, f"{path}, line {line}") for line, row in table.items()}
    calls = fitting({row["file"] for row in rows.values()}, store)
    timed = [call for row in rows.values() if row["start"] is not None for call in calls[row["file"]]]
    turns, fitted, left_out = _turns(store, timed), [], []
    for line, row in rows.items():
        try:
            fitted.append(_fitted(row, calls[row["file"]], turns))
        except DataError as error:
            left_out.append(one_line(f"line {line}: {error}"))
    if not fitted:
        raise DataError("; ".join([f"{path}: no row marks a call of this scan", *left_out[:1]]))
    for why in left_out[:_LISTED]:
        warnings.warn(f"{path}, {why}", stacklevel=3)
    if left_out:
        warnings.warn(f"{path}: left out {len(left_out):,} of {len(rows):,} rows", stacklevel=3)
    return fitted


def _parsed(row: dict[str, str], cue: str | None, where: str) -> Row:
    if not row["file"]:
        raise DataError(f"{where}: the row names no file")
    # Or a column such as "timestamp" would be passed over, and its rows taken for whole calls.
    if not row.keys() & _TIMES and (odd := [name for name in row if re.search(r"time|start|second", name)]):
        raise DataError(
            f"{where}: rename the column {odd[0]!r} to 'time' if it counts from the start of the call. "
            "Otherwise remove it"
        )
    typed = row.get("start") or row.get("time"), row.get("end")
    start, end = (parse_time(text, where) if text else None for text in typed)
    if end is not None and (start is None or end <= start):
        raise DataError(f"{where}: an end needs a start before it")
    return {"file": row["file"], "start": start, "end": end, "cue": _label(row, cue, where)}


def _label(row: dict[str, str], cue: str | None, where: str) -> str | None:
    """None for a row that has yet to be filled in."""
    typed = row.get("cue") or row.get("label") or ""
    word = " ".join(re.sub(r"[_-]", " ", typed.lower().replace("\u2019", "'")).rstrip(".").split())
    if _FRAUD.fullmatch(word) or not row.keys() & {"cue", "label"}:
        if cue is None:
            why = f"{typed!r} is not a thing that can be heard" if typed else "there is no column named cue"
            raise DataError(f"{where}: {why}: say which cue these calls hold, as with --cue fear")
        return cue
    if typed and word not in _LABELS:
        fix = did_you_mean(word, _LABELS) or f"; use one of {', '.join(CUES)}, none or unsure"
        raise DataError(f"{where}: {typed!r} is not a cue{fix}")
    return _LABELS.get(word)


def _turns(store: Store, calls: list[Row]) -> dict[str, list[Row]]:
    files, turns = defaultdict(set), defaultdict(list)
    for call in calls:
        files[call["part"]].add(call["file"])
    for part, own in files.items():
        for turn in store.read("turns", part, ["file", "start", "end"], own).to_pylist():
            turns[turn["file"]].append(turn)
    return turns


def _fitted(row: Row, calls: list[Row], turns: dict[str, list[Row]]) -> Row:
    name, start = row["file"], row["start"]
    if row["cue"] is None:
        raise DataError(f"{name} is given no cue")
    if len(calls) != 1:
        why = f"could be any of {len(calls)} recordings" if calls else "matches no recording in the scan"
        raise DataError(f"{name} {why}")
    row, length = row | {"file": calls[0]["file"]}, calls[0]["end"]
    if start is None:
        return row
    if start >= length + (0 if row["end"] else _REACH):
        raise DataError(f"{start:g} s is after the end of {name}")
    if row["end"]:
        return row | {"end": min(row["end"], length)}

    def distance(turn: Row) -> float:
        return max(turn["start"] - start, start - turn["end"])

    nearest = min(turns[row["file"]], key=distance, default=None)
    if nearest is None or distance(nearest) > _REACH:
        raise DataError(f"the caller of {name} is not speaking at {start:g} s")
    return row | nearest

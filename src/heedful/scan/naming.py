"""How a person's table names a call, and a moment in it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from heedful.errors import DataError
from heedful.scan.store import Store
from heedful.scan.worker import Row

_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,6}(?:[.,]\d+)?) ?s?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?,\d{3}")


def parse_time(text: str, where: str) -> float:
    """Seconds, from 83.5, 83,5, 1:23 or 0:01:23."""
    if not (match := _TIME.fullmatch(text)):
        raise DataError(f"{where}: {text!r} is not a time from the start of the call, like 83.5 or 1:23")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds


def require_clear_commas(path: Path, times: Sequence[tuple[int, str]]) -> None:
    """`times` are all of a table's, each with its line: one such as 1,5 shows what the others mean."""
    commas = [(line, time) for line, time in times if "," in time]
    if commas and all(_MAYBE_THOUSANDS.fullmatch(time) for _, time in commas):
        line, time = commas[0]
        raise DataError(
            f"{path}, line {line}: the comma in {time!r} could mark thousands or decimals: "
            f"write {time.replace(',', '')} or {time.replace(',', '.')}"
        )


def fitting(names: set[str], store: Store, broken: Iterable[str] = ()) -> dict[str, list[Row]]:
    """The calls that each name could mean, as `file`, `end` and `part`. A `broken` file has no part.

    A name may be in any case, have more or fewer folders before it, or lack its suffix. So 1001.wav fits
    may/1001.wav as well as the file at the top, which ./1001.wav names alone.
    """
    tails = {name: _tails(name) for name in names}
    whole: dict[str, list[Row]] = {tail: [] for own in tails.values() for tail in own}
    ending: dict[str, list[Row]] = {own[0]: [] for own in tails.values()}
    for call in _calls(store, broken):
        own = _tails(call["file"])
        whole.get(own[0], []).append(call)
        for tail in {*own, *(tail.rpartition(".")[0] for tail in own)}:
            ending.get(tail, []).append(call)

    def fits(name: str, own: list[str]) -> list[Row]:
        path = name.replace("\\", "/")
        if not (same := whole[own[0]]):
            return ending[own[0]] or next((whole[tail] for tail in own if whole[tail]), [])
        deeper = [call for call in ending[own[0]] if call not in same and not path.startswith("./")]
        return ([call for call in same if call["file"] == path.removeprefix("./")] or same) + deeper

    return {name: fits(name, own) for name, own in tails.items()}


def _calls(store: Store, broken: Iterable[str]) -> Iterator[Row]:
    for part in store.parts():
        yield from (call | {"part": part} for call in store.read("calls", part, ["file", "end"]).to_pylist())
    yield from ({"file": file, "end": 0.0, "part": None} for file in broken)


def _tails(path: str) -> list[str]:
    """a/b/c, b/c and c. macOS keeps an accent apart from its letter, and a spreadsheet does not."""
    steps = unicodedata.normalize("NFC", path).lower().replace("\\", "/").removeprefix("./").split("/")
    return ["/".join(steps[first:]) for first in range(len(steps))]

"""The moments that a report holds, as many as a page that is mailed has room for."""

from collections import defaultdict
from collections.abc import Iterable

from pyarrow import fs

from heedful.audio.encode import web_audio
from heedful.errors import AudioError, DataError
from heedful.records import Floats
from heedful.scan.folder import Folder
from heedful.scan.recordings import moments
from heedful.scan.replay import Moment
from heedful.scan.store import Store
from heedful.scan.worker import Scan

MAX_MOMENTS = 200  # each costs the decoding of a recording
MAX_SECONDS = 1200  # 6.4 MB, as a page holds it


class Sounds:
    def __init__(self, store: Store, scan: Scan, wanted: Iterable[Moment]) -> None:
        """`wanted` has the most wanted first."""
        self.audio: dict[str, str] = {}  # by key
        self.keys: dict[Moment, str] = {}
        self.faults: dict[str, str] = {}  # why a file's moments are missing
        self.absent: str | None = None  # why all are
        self._store, self._scan = store, scan
        fitting = _fitting(every := list(dict.fromkeys(wanted)))
        self.left_out = len(every) - len(fitting)
        try:
            self._embed(fitting)
        except DataError as error:
            self.absent = str(error)

    def _embed(self, chosen: list[Moment]) -> None:
        if not chosen:
            return
        # Asked once: a store that is down would keep each file waiting.
        if (source := Folder(self._scan.source)).info("").type != fs.FileType.Directory:
            raise DataError(f"the archive is no longer at {source.address}")
        by_file = defaultdict(list)
        for moment in chosen:
            by_file[moment.file].append(moment)
        for file, own in by_file.items():
            try:
                for moment, samples in zip(own, self._read(source, own), strict=True):
                    self.keys[moment] = key = f"m{len(self.keys)}"
                    self.audio[key] = web_audio(samples)
            except (AudioError, DataError) as error:
                self.faults[file] = str(error)

    def _read(self, source: Folder, own: list[Moment]) -> list[Floats]:
        """Another recording's audio under this one's cues would mislead."""
        part, file = own[0].part, own[0].file
        calls = self._store.read("calls", part, ["file", "size"], [file])
        if (found := source.info(file)).type == fs.FileType.NotFound:
            raise DataError("it is no longer in the archive")
        if [found.size] == calls["size"].to_pylist():
            clips = moments(self._scan.source, file, self._scan.channel, [(m.start, m.end) for m in own])
            if all(map(len, clips)):
                return clips
        raise DataError("it has changed since it was heard")


def _fitting(wanted: list[Moment]) -> list[Moment]:
    seconds = 0.0
    for count, moment in enumerate(wanted):
        if count == MAX_MOMENTS or (seconds := seconds + moment.end - moment.start) > MAX_SECONDS:
            return wanted[:count]
    return wanted

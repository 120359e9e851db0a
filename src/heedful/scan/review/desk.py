"""What the listener is shown, and what comes of a mark.

The page is told neither a score nor a stratum: one who knows that a call was held hears fear in it.
"""

import base64

import numpy as np

from heedful.audio.encode import wav
from heedful.errors import AudioError, DataError, one_line
from heedful.records import CUES, RATE, Audio, Cue, Record
from heedful.scan import marks, recordings
from heedful.scan.folder import Folder
from heedful.scan.marks import DRAWN, Label, Mark
from heedful.scan.queue import Drawn, Queue
from heedful.scan.store import Store
from heedful.scan.worker import Row, Scan

AROUND = 4.0  # seconds of the call on each side of a turn

_PEAK, _MOST_GAIN = 0.9, 30.0  # quiet lines are made louder, but not so far that hiss becomes a roar


class Latest(Record):
    file: str
    start: float | None
    cue: Label


class Progress(Record):
    marked: int
    left: int
    next: list[str]  # the call to show, and one to fetch meanwhile
    latest: Latest | None  # the mark that an undo would take back


class Said(Record):
    start: float
    end: float
    text: str


class Moment(Record):
    file: str
    turn: Said
    before: Said | None
    after: Said | None
    cue: Cue
    tools: list[str]  # that the cue holds
    sound_start: float
    sound: str = ""  # a WAV file in base64
    problem: str = ""  # why there is none


class Desk:
    def __init__(self, store: Store, scan: Scan) -> None:
        self.scan, self._store, self._queue = scan, store, Queue(store)
        if not self._queue:
            raise DataError(f"{store.folder.address}: the scan has no turn to review")

    def progress(self) -> Progress:
        made = marks.read(self._store.folder, [DRAWN])
        left, calls = self._queue.unmarked(made)
        return Progress(
            marked=len(made),
            left=left,
            next=[next(calls).source.name for _ in range(min(left, 2))],
            latest=Latest(file=made[-1].file, start=made[-1].start, cue=made[-1].cue) if made else None,
        )

    def moment(self, file: str) -> Moment:
        drawn, policy = self._find(file), self.scan.policy
        before, turn, after = self._turns(drawn)
        _, cue = max(policy.holds, key=lambda hold: policy.strength(hold[1], turn[hold[1]], hold[0]))
        moment = Moment(
            file=file,
            turn=_said(turn),
            before=_said(before) if before else None,
            after=_said(after) if after else None,
            cue=cue,
            tools=[tool for tool, holding in policy.holds if holding == cue],
            sound_start=max(turn["start"] - AROUND, 0),
        )
        try:
            sound = self._sound(drawn, (moment.sound_start, turn["end"] + AROUND))
        except (AudioError, DataError) as error:
            return moment.model_copy(update={"problem": one_line(error)})
        return moment.model_copy(update={"sound": base64.b64encode(sound).decode()})

    def mark(self, file: str, cue: Label) -> None:
        drawn = self._find(file)
        _, turn, _ = self._turns(drawn)
        mark = Mark(file=file, start=turn["start"], end=turn["end"], cue=cue, stratum=drawn.stratum)
        marks.add(self._store.folder, DRAWN, [mark])

    def undo(self, file: str, start: float | None) -> None:
        marks.remove(self._store.folder, DRAWN, file, start)

    def _find(self, file: str) -> Drawn:
        if not (drawn := self._queue.find(file)):
            raise DataError(f"{file!r} is not a call in this scan")
        return drawn

    def _turns(self, drawn: Drawn) -> tuple[Row | None, Row, Row | None]:
        """The strongest, between its neighbours."""
        if self._store.folder.exists(f"turns/{drawn.part}"):
            columns = ["file", "start", "end", "text", *CUES]
            turns = self._store.read("turns", drawn.part, columns, [drawn.source.name]).to_pylist()
            for before, turn, after in zip([None, *turns], turns, [*turns[1:], None], strict=False):
                if turn["start"] == drawn.moment:
                    return before, turn, after
        raise DataError("the scan has changed since this review began: start heedful review again")

    def _sound(self, drawn: Drawn, span: recordings.Span) -> bytes:
        archive, name = Folder(self.scan.source), drawn.source.name
        if not archive.exists(name):
            raise DataError(f"it is no longer in {archive.address}; if the archive has moved, scan it there")
        if not archive.holds(drawn.source):  # a mark would be of other sound than was scored
            raise DataError("it has changed since it was heard: scan again")
        [samples] = recordings.moments(self.scan.source, name, self.scan.channel, [span])
        peak = max(np.abs(samples).max(initial=0), _PEAK / _MOST_GAIN)
        return wav(Audio(samples * (_PEAK / peak), RATE))


def _said(turn: Row) -> Said:
    return Said(start=turn["start"], end=turn["end"], text=turn["text"])

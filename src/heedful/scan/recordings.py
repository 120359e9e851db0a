"""Getting back to the audio of an archive: a whole recording, or moments of it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from pyarrow import fs

from heedful.audio.channels import callers_channel, picked, resampled
from heedful.audio.decode import Recording
from heedful.audio.resample import NOTHING
from heedful.records import Floats
from heedful.scan.folder import Folder

Span = tuple[float, float]  # the start and the end, in seconds

_folder = cache(Folder)


@contextmanager
def opened(source: str, name: str) -> Iterator[Recording]:
    """A file of the archive at `source`. One in an object store is copied here for the time being."""
    folder = _folder(source)
    if folder.is_local:
        yield Recording(Path(folder.path(name)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        with folder.explained("read", name):
            fs.copy_files(folder.path(name), f"{scratch}/recording", source_filesystem=folder.files)
        yield Recording(Path(scratch, "recording"))


def moments(source: str, name: str, channel: int | None, spans: Sequence[Span]) -> list[Floats]:
    """The caller's channel in each span, at 16 kHz. The file is decoded once, and only as far as needed."""
    pieces: list[list[tuple[Floats, int]]] = [[] for _ in spans]
    with opened(source, name) as recording:
        position = 0.0
        for block, rate in picked(recording, callers_channel(recording, channel)):
            for own, span in zip(pieces, spans, strict=True):
                start, end = (max(round((edge - position) * rate), 0) for edge in span)
                if len(piece := block[start:end]):
                    own.append((piece, rate))
            if (position := position + len(block) / rate) >= max((end for _, end in spans), default=0):
                break
    return [np.concatenate([NOTHING, *resampled(own)]) for own in pieces]

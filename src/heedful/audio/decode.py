"""Files, file bytes and arrays, decoded a block at a time so that length costs no memory."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from heedful.audio.raw import raw_format, raw_layout
from heedful.errors import AudioError, NotAudioError
from heedful.records import MAX_CHANNELS, Audio

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Audio

BLOCK_SECONDS = 5
MAX_SECONDS = 24 * 3600

# Containers that hold their own audio. Playlists, which make FFmpeg open other files and URLs, are not here.
_CONTAINERS = (
    "wav,w64,mp3,mov,aac,flac,ogg,matroska,aiff,caf,au,amr,asf,avi,flv,mpegts,nistsphere,wv,ac3,"
    "mulaw,alaw,s16le"
)
_OPTIONS = {
    "format_whitelist": _CONTAINERS,
    "protocol_whitelist": "none",
    "max_probe_packets": "2",  # or FFmpeg spends 10 ms making sure that a WAV holds no disguised DTS
}


@dataclass(frozen=True)
class Recording:
    """Audio that can be read more than once.

    `rate`, `encoding` and `channels` are for headerless audio alone.
    """

    source: Source
    rate: int | None = None
    encoding: str | None = None
    max_seconds: float = MAX_SECONDS
    channels: int | None = None

    def blocks(self) -> Iterator[Audio]:
        """Consecutive pieces, each shaped (frames, channels)."""
        seconds = 0.0
        for block in _split(self.source) if isinstance(self.source, Audio) else self._decode():
            if (seconds := seconds + block.seconds) > self.max_seconds:
                raise AudioError(f"the audio is longer than the limit of {self.max_seconds:g} s")
            yield block

    def _decode(self) -> Iterator[Audio]:
        with self._open_file() as file, self._open_container(file) as container:
            if not container.streams.audio:
                raise NotAudioError("the file has no audio track")
            decoded = False
            for block in _gather(_frames(container)):
                decoded = True
                yield block
        if not decoded:
            raise AudioError("the file is empty: it has a header but no audio that decodes")

    def _open_file(self) -> BinaryIO:
        source = self.source
        if isinstance(source, bytes | bytearray | memoryview):
            return io.BytesIO(source)
        if not isinstance(source, str | os.PathLike):
            kind = type(source).__name__
            raise AudioError(f"give a path, file bytes or heedful.Audio(samples, rate), not {kind}")
        path = Path(source)
        try:
            if path.is_file():
                return path.open("rb")
        except OSError as error:
            raise AudioError(f"the file cannot be read: {error.strerror}") from error
        if re.match(r"\w{2,}:/", str(source)):
            raise AudioError("this is a URL, and only local files are opened: download it first")
        raise AudioError("this is a folder or a device, not a file" if path.exists() else "no such file")

    def _open_container(self, file: BinaryIO) -> InputContainer:
        unnamed = _Unnamed(file)
        if not (start := unnamed.read(4)):
            raise NotAudioError("the file is empty")
        file.seek(0)
        name, options = None, dict(_OPTIONS)
        if (self.rate, self.encoding, self.channels) != (None, None, None):
            if start in (b"RIFF", b"OggS", b"fLaC"):
                raise AudioError("this file has a header, so leave out the rate, encoding and channels")
            rate, name = raw_format(self.rate, self.encoding)
            options["sample_rate"] = str(rate)
            options["ch_layout"] = raw_layout(self.channels)
        try:
            return av.open(unnamed, "r", name, options, metadata_errors="ignore")
        except (av.FFmpegError, OSError) as error:
            raise NotAudioError(
                "not an audio file, or too damaged to open. A playlist is refused; "
                "headerless audio needs its rate and encoding"
            ) from error


class _Unnamed:
    """Hides a file's name from FFmpeg, so that its content decides the format and not its extension."""

    def __init__(self, file: BinaryIO) -> None:
        self._read, self.seek, self.tell = file.read, file.seek, file.tell

    def read(self, size: int) -> bytes:
        try:
            return self._read(size)
        except OSError as error:  # a failing disk must not pass for the end of the recording
            raise AudioError(f"the file cannot be read: {error.strerror}") from error


def _split(audio: Audio) -> Iterator[Audio]:
    samples = audio.samples if audio.samples.ndim == 2 else audio.samples[:, None]
    step = BLOCK_SECONDS * audio.rate
    for start in range(0, len(samples), step):
        yield Audio(samples[start : start + step], audio.rate)


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """All that decodes: a damaged packet is skipped, and a damaged container ends the audio."""
    try:
        for packet in container.demux(container.streams.audio[0]):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                continue
    except (av.FFmpegError, OSError):
        return


def _gather(frames: Iterator[av.AudioFrame]) -> Iterator[Audio]:
    """Join frames into blocks. A block also ends where the format changes, as in joined MP3 files."""
    fifo, current = av.AudioFifo(), None
    for frame in frames:
        shape = (frame.sample_rate, frame.layout.name, frame.format.name)
        if shape != current or fifo.samples >= BLOCK_SECONDS * frame.sample_rate:
            yield from _drain(fifo)
            fifo, current = av.AudioFifo(), shape
        frame.pts = None
        fifo.write(frame)
    yield from _drain(fifo)


def _drain(fifo: av.AudioFifo) -> Iterator[Audio]:
    if not fifo.samples or (frame := fifo.read()) is None:
        return
    channels = frame.layout.nb_channels
    if channels > MAX_CHANNELS:
        raise AudioError(f"the file has {channels} channels; the limit is {MAX_CHANNELS}")
    for packed in av.AudioResampler("flt").resample(frame):
        yield Audio(np.reshape(packed.to_ndarray(), (-1, channels)), frame.sample_rate)

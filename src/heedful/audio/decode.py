"""Files, file bytes and arrays, decoded a block at a time so that length costs no memory."""

import io
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from heedful.audio.raw import raw_format, raw_layout
from heedful.errors import AudioError, NotAudioError
from heedful.records import MAX_CHANNELS, Audio

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Audio

BLOCK_SECONDS = 5
MAX_SECONDS = 24 * 3600
MAX_GAP_SECONDS = 300  # a longer jump in the timestamps is a broken clock, not a pause
MAX_TOTAL_GAP_SECONDS = 3600.0

_JITTER_SECONDS = 0.1  # a recorder's timestamps wander this far with nothing lost
_RESET_SECONDS = 1.0  # a step back this long starts a new clock; a broken clock leaves this pause
# Containers that store timestamps. For the rest FFmpeg makes them up, wrongly once the sample rate changes.
_STAMPED = ("mov", "matroska", "ogg", "flac", "flv", "mpegts", "asf", "wv")
# Codecs in which a damaged stretch comes as one packet, so that only its size tells how long it was.
_UNFRAMED = ("mp3", "mp2", "aac", "ac3")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")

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
            for block in _gather(_limited(_with_gaps(_steadied(_pieces(container))))):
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


class _Piece(NamedTuple):
    """A frame, or the place of a packet that gave none."""

    frame: av.AudioFrame | None
    seconds: float
    stamp: float | None = None  # when the container says that it starts


def _pieces(container: InputContainer) -> Iterator[_Piece]:
    """All that decodes, and all that does not. A damaged container ends the audio."""
    track, stamped = container.streams.audio[0], container.format.name.startswith(_STAMPED)
    tagged = False
    try:
        for packet in container.demux(track):
            try:
                frames = packet.decode()
            except av.FFmpegError:  # damage, or a pause in AMR, for which FFmpeg makes no sound
                if stamped or not track.codec_context.name.startswith(_UNFRAMED) or not track.bit_rate:
                    yield _Piece(None, float((packet.duration or 0) * packet.time_base))
                    continue
                # Past a tag, as between joined MP3 files, what fails may be a title or a picture.
                tagged = tagged or bytes(packet).startswith(_TAGS)
                padding = (packet.pos or 0) + packet.size >= (container.size or math.inf)
                if not (tagged or padding):
                    yield _Piece(None, 8 * packet.size / track.bit_rate)
                continue
            for frame in frames:
                yield _Piece(frame, frame.samples / frame.sample_rate, frame.time if stamped else None)
    except (av.FFmpegError, OSError):
        return


def _steadied(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """Drop a timestamp that is out of order with its neighbours: a true gap moves all that follow it."""
    before = -math.inf
    for piece, following in pairwise(chain(pieces, [_Piece(None, 0)])):
        after = math.inf if following.stamp is None else following.stamp
        if piece.stamp is None or before <= piece.stamp <= after:
            yield piece
        else:
            yield piece._replace(stamp=None)
        before = before if piece.stamp is None else piece.stamp


def _with_gaps(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """Add a piece wherever the timestamps run ahead of the sound."""
    due = None  # the timestamp that would follow with no gap
    for piece in pieces:
        if piece.stamp is not None:
            if due is None or piece.stamp < due - _RESET_SECONDS:
                due = piece.stamp
            elif piece.stamp > due + _JITTER_SECONDS:
                yield _Piece(None, piece.stamp - due)
                due = piece.stamp
        if due is not None:
            due += piece.seconds
        yield piece


def _limited(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """A few bytes can claim any length of silence. AMR's pauses, which come 20 ms at a time, all pass."""
    allowance = MAX_TOTAL_GAP_SECONDS
    for piece in pieces:
        if piece.frame is None and piece.seconds > _JITTER_SECONDS:
            seconds = min(piece.seconds if piece.seconds <= MAX_GAP_SECONDS else _RESET_SECONDS, allowance)
            allowance -= seconds
            yield _Piece(None, seconds)
        else:
            yield piece


def _gather(pieces: Iterator[_Piece]) -> Iterator[Audio]:
    """Join frames into blocks. A block also ends at a pause, or a change of format as in joined MP3 files."""
    fifo, current, last, pause = av.AudioFifo(), None, None, 0.0
    for frame, seconds, _ in pieces:
        if frame is None:
            pause += seconds
            continue
        shape = (frame.sample_rate, frame.layout.name, frame.format.name)
        if pause or shape != current or fifo.samples >= BLOCK_SECONDS * frame.sample_rate:
            yield from _drain(fifo)
            yield from _silence(pause, frame)
            fifo, current, pause = av.AudioFifo(), shape, 0.0
        frame.pts, last = None, frame
        fifo.write(frame)
    yield from _drain(fifo)
    if last is not None:
        yield from _silence(pause, last)


def _silence(seconds: float, like: av.AudioFrame) -> Iterator[Audio]:
    count, step = round(seconds * like.sample_rate), BLOCK_SECONDS * like.sample_rate
    for start in range(0, count, step):
        yield Audio(np.zeros((min(step, count - start), _channels(like)), np.float32), like.sample_rate)


def _drain(fifo: av.AudioFifo) -> Iterator[Audio]:
    if not fifo.samples or (frame := fifo.read()) is None:
        return
    channels = _channels(frame)
    for packed in av.AudioResampler("flt").resample(frame):
        yield Audio(np.reshape(packed.to_ndarray(), (-1, channels)), frame.sample_rate)


def _channels(frame: av.AudioFrame) -> int:
    if (channels := frame.layout.nb_channels) > MAX_CHANNELS:
        raise AudioError(f"the file has {channels} channels; the limit is {MAX_CHANNELS}")
    return channels

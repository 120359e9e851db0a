"""Pauses that a file leaves out, damage and wild timestamps must not move or join its turns."""

import io
import struct

import av
import numpy as np
import pytest
from support import AFRAID, CALM, ORDER, RATE, joined, samples, saved

from heedful.audio.channels import load
from heedful.audio.decode import MAX_GAP_SECONDS, MAX_TOTAL_GAP_SECONDS, Recording
from tests.audio.recordings import heard, two_turns


def seconds(source):
    return sum(block.seconds for block in Recording(source).blocks())


@pytest.mark.parametrize(
    ("magic", "speech", "sid"), [(b"#!AMR\n", (7, 31), 8), (b"#!AMR-WB\n", (2, 32), 9)], ids=["nb", "wb"]
)
def test_amr_with_silence_suppression_keeps_its_pauses(magic, speech, sid):
    def frame(kind, size):
        return bytes([kind << 3 | 4]) + b"\x55" * size

    talk, pause = frame(*speech) * 50, (frame(sid, 5) + frame(15, 0) * 7) * 25  # 1 s and 4 s
    sound = load(Recording(magic + pause + talk + pause + talk + pause))
    assert len(sound) == 14 * RATE
    assert list(np.flatnonzero(sound.reshape(14, RATE)[:, 800:-800].any(axis=1))) == [4, 9]


def restamped(shift, container="matroska", codec="pcm_s16le", signal=None):
    """A file whose packet at `t` seconds is stamped `shift(t)` later, or is left out for None."""
    buffer = io.BytesIO()
    signal = two_turns() if signal is None else signal
    with av.open(buffer, "w", container) as file:
        track = file.add_stream(codec, RATE, layout="mono")
        for start in range(0, len(signal), 320):
            frame = av.AudioFrame.from_ndarray(signal[None, start : start + 320], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, start
            for packet in track.encode(frame):
                if (late := shift(float(packet.pts * packet.time_base))) is not None:
                    packet.pts = packet.dts = packet.pts + round(late / packet.time_base)
                    file.mux(packet)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("container", "codec"), [("webm", "libopus"), ("ipod", "aac"), ("flv", "aac"), ("mpegts", "mp2")]
)
def test_a_pause_that_was_never_written_is_kept(container, codec):
    signal = joined(CALM, 6.0, AFRAID, 0.5).samples
    start = len(samples(CALM)) / RATE
    data = restamped(lambda t: None if start + 0.1 < t < start + 5.9 else 0, container, codec, signal)
    turns = heard(data)
    assert ["fear" in turn.flags for turn in turns] == [False, True]
    assert turns[1].start == pytest.approx(heard(saved(signal))[1].start, abs=0.5)


def test_many_small_losses_add_up():
    data = restamped(lambda t: None if round(t * 50) % 10 == 5 else 0)
    assert seconds(data) == pytest.approx(len(two_turns()) / RATE, abs=0.11)


def test_jitter_and_a_late_start_add_nothing():
    data = restamped(lambda t: 100 + 0.04 * np.sin(5 * t))
    assert np.array_equal(load(Recording(data)), load(Recording(restamped(lambda t: 0))))


@pytest.mark.parametrize(
    ("shift", "added"),
    [
        (lambda t: (t > 5) * (MAX_GAP_SECONDS - 1), MAX_GAP_SECONDS - 1),
        (lambda t: (t > 5) * 36_000, 1),
        (lambda t: round(t * 50) * 200, MAX_TOTAL_GAP_SECONDS),
    ],
    ids=["on hold", "ten hours", "every packet"],
)
def test_wild_timestamps_cannot_make_hours_of_silence(shift, added):
    assert seconds(restamped(shift)) == pytest.approx(len(two_turns()) / RATE + added, abs=0.05)


def test_one_stray_timestamp_is_no_pause():
    data = bytearray(restamped(lambda t: 0))
    block = data.index(b"\xa3\x42\x84\x81", len(data) // 2)  # a Matroska block; its time follows
    for stray in (30_000, -30_000):
        struct.pack_into(">h", data, block + 4, stray)
        assert seconds(data) == pytest.approx(len(two_turns()) / RATE)


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp3", "libmp3lame"), ("ipod", "aac"), ("flac", "flac"), ("ogg", "libopus"), ("webm", "libopus")],
)
def test_damage_does_not_move_what_follows_it(container, codec):
    data = bytearray(saved(two_turns(), container, codec))
    tenth = len(data) // 10
    data[3 * tenth : 4 * tenth] = bytes(tenth)
    assert seconds(data) == pytest.approx(len(two_turns()) / RATE, abs=0.1)


@pytest.mark.parametrize("rates", [(44_100, 8000), (8000, 44_100)])
def test_the_tags_and_padding_of_joined_mp3_files_are_no_pause(rates):
    first, second = (saved(two_turns(), "mp3", "libmp3lame", rate) for rate in rates)
    picture = b"ID3\3\0\0\0\2\0\0" + np.random.default_rng(0).bytes(2**15)
    assert seconds(first + picture + second) == pytest.approx(2 * len(two_turns()) / RATE, abs=0.4)
    assert seconds(first + bytes(20_000)) == pytest.approx(seconds(first), abs=0.1)


@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_s16le"), ("mp3", "libmp3lame"), ("flac", "flac"), ("ogg", "libopus")],
)
def test_a_cut_off_file_is_heard_as_far_as_it_decodes(container, codec):
    data = saved(joined(ORDER, 1.0, ORDER, 1.0, ORDER).samples, container, codec)
    assert len(heard(data[: len(data) * 2 // 3 + 1])) == 2

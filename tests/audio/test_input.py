"""Input as it really comes must read like the clean file, and bad input must name its cause."""

import asyncio
import errno
import io
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import httpx
import numpy as np
import pytest
from support import (
    AFRAID,
    CALM,
    ORDER,
    RATE,
    REAL_CALM,
    REAL_ORDER,
    joined,
    path,
    samples,
    saved,
    serving,
)

from heedful import Audio, AudioError, Call
from heedful.audio import degrade
from heedful.audio.channels import load
from heedful.audio.decode import MAX_GAP_SECONDS, MAX_TOTAL_GAP_SECONDS, Recording


def two_turns():
    return joined(0.5, ORDER, 1.0, AFRAID, 0.5).samples


def heard(source, **options):
    return list(Call("banking", words="off").hear_recording(source, **options))


def assert_like_clean(turns):
    assert ["fear" in turn.flags for turn in turns] == [False, True]
    for turn, clean in zip(turns, heard(saved(two_turns())), strict=True):
        assert (turn.start, turn.end) == pytest.approx((clean.start, clean.end), abs=0.5)
        assert turn.prosody.pitch_hz == pytest.approx(clean.prosody.pitch_hz, rel=0.06)


@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [
        ("wav", "pcm_s16le", 8000), ("wav", "pcm_s24le", 44_100), ("wav", "pcm_s32le", 96_000),
        ("wav", "pcm_f32le", 48_000), ("wav", "pcm_f64le", 22_050), ("wav", "pcm_u8", 11_025),
        ("wav", "pcm_mulaw", 8000), ("wav", "pcm_alaw", 8000), ("mp3", "libmp3lame", 44_100),
        ("ipod", "aac", 44_100), ("flac", "flac", 16_000), ("ogg", "libopus", 48_000),
        ("aiff", "pcm_s16be", 16_000),
    ],
)  # fmt: skip
def test_every_container_reads_like_the_clean_file(container, codec, rate):
    assert_like_clean(heard(saved(two_turns(), container, codec, rate)))


def test_a_browsers_webm_with_no_duration():
    assert_like_clean(heard(saved(two_turns(), "webm", "libopus", 48_000, live="1")))


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_wav_sizes_left_unset_by_a_streaming_writer(size):
    data = bytearray(saved(two_turns()))
    for offset in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, offset, size)
    assert heard(data) == heard(saved(two_turns()))


def test_the_content_decides_the_format_and_not_the_name(tmp_path):
    file = tmp_path / "concat:call 1 é.mp3"
    file.write_bytes(saved(two_turns()))
    assert_like_clean(heard(file))


@pytest.mark.parametrize(("encoding", "format"), [("mu-law", "mulaw"), ("PCMA", "alaw"), ("pcm16", "s16le")])
def test_headerless_audio_is_read_when_it_is_described(encoding, format):
    data = saved(two_turns(), format, f"pcm_{format}", 8000)
    assert_like_clean(heard(data, rate=8000, encoding=encoding))
    with pytest.raises(AudioError, match="rate and its encoding"):
        heard(data, rate=8000)
    with pytest.raises(AudioError, match="has a header"):
        heard(saved(two_turns()), rate=8000, encoding=encoding)


@pytest.mark.parametrize(("encoding", "format"), [("mulaw", "mulaw"), ("pcm16", "s16le")])
def test_headerless_audio_can_be_declared_stereo(encoding, format):
    data = saved(np.stack([0 * two_turns(), two_turns()], axis=1), format, f"pcm_{format}", 8000)
    stated = {"rate": 8000, "encoding": encoding, "channels": 2}
    assert_like_clean(heard(data, **stated))
    assert heard(data, channel=0, **stated) == []

    async def whole():
        return await Call().ahear(data, "", **stated)

    end = Call().hear(saved(two_turns()), "").end
    assert Call().hear(data, "", **stated).end == asyncio.run(whole()).end == pytest.approx(end, abs=0.5)


@pytest.mark.parametrize(
    ("data", "stated", "cause"),
    [
        (bytes(800), {"channels": 2}, "rate and its encoding"),
        (bytes(800), {"channels": 0, "rate": 8000, "encoding": "alaw"}, "from 1 to 8, not 0"),
        (bytes(800), {"channels": "2", "rate": 8000, "encoding": "alaw"}, "from 1 to 8, not '2'"),
        (saved(np.zeros(800)), {"channels": 2}, "has a header"),
    ],
    ids=["alone", "none", "text", "with a header"],
)
def test_a_wrong_number_of_channels_is_explained(data, stated, cause):
    with pytest.raises(AudioError, match=cause):
        heard(data, **stated)


def test_an_upload_can_be_declared_stereo():
    data = saved(two_turns()[:, None] * [0, 1], "s16le", "pcm_s16le", 8000)
    with serving() as address:
        url = f"http://{address}/v1/hear?rate=8000&encoding=pcm16&channels="
        good, bad = (httpx.post(url + count, content=data, timeout=60) for count in "29")
    assert ["fear" in turn["flags"] for turn in good.json()["turns"]] == [False, True]
    assert bad.is_client_error and "from 1 to 8" in bad.text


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
    "convert",
    [
        lambda x: (x * 32767).astype(np.int16),
        lambda x: (x * 32767).astype(np.int16).tolist(),
        lambda x: (x * 2e9).astype(np.int32),
        lambda x: x.astype(np.float64),
        lambda x: x * 32767,
        lambda x: x * 0.003,
        lambda x: x + 0.2,
        lambda x: x[:, None],
        lambda x: np.stack([x, x]),
    ],
    ids=[
        "int16",
        "list",
        "int32",
        "float64",
        "float at int16's scale",
        "very quiet",
        "offset",
        "column",
        "planar",
    ],
)
def test_arrays_of_every_kind(convert):
    assert_like_clean(heard(Audio(convert(two_turns()), RATE)))


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "other",
    [
        lambda x: 0 * x,
        lambda x: np.random.default_rng(0).normal(0, 0.002, len(x)),
        lambda x: 0.1 * np.roll(x, 200),
        lambda x: -x,
    ],
    ids=["silence", "hiss", "echo", "inverted"],
)
def test_speech_on_one_channel_of_two(side, other):
    channels = [two_turns(), other(two_turns())]
    assert_like_clean(heard(saved(np.stack(channels[:: 1 - 2 * side], axis=1))))


@pytest.mark.real_speech
def test_two_people_on_two_channels_are_never_mixed():
    call = path("check/calls/SNG0072.flac")
    with pytest.raises(AudioError, match="--channel"):
        heard(call)
    with pytest.raises(AudioError, match="no channel 2"):
        heard(call, channel=2)


def microphone(voice, room, delay, tilt_db, gain_db, noise):
    response, size = samples(f"augment/rooms/room{room:02}.flac"), 2**19
    sound = np.fft.irfft(np.fft.rfft(voice, size) * np.fft.rfft(response, size))[: len(voice)]
    sound = degrade.equalise(sound, np.array([200.0, 4000]), np.array([-tilt_db, tilt_db]))
    sound = np.roll(sound, delay) * 0.02 / sound.std() * 10 ** (gain_db / 20)
    return degrade.add_noise(sound, samples(f"augment/noise/{noise}.opus"), 25, np.random.default_rng(0))


@pytest.mark.real_speech
@pytest.mark.parametrize("rooms", [(4, 9), (2, 12), (10, 17)])
@pytest.mark.parametrize("lean_db", [0, 5])
def test_one_person_on_two_microphones_is_heard(rooms, lean_db):
    voice = joined(0.5, REAL_ORDER, 2.0, REAL_ORDER, 0.5).samples
    nearer = lean_db * np.clip(np.linspace(-4, 4, len(voice)), -1, 1)
    left = microphone(voice, rooms[0], 0, 6, nearer, "pink_noise")
    right = microphone(voice, rooms[1], 500, -6, 2 - nearer, "exercise_bike")
    both = Audio(np.stack([left, right], axis=1), RATE)
    assert heard(both) in [heard(both, channel=0), heard(both, channel=1)]


@pytest.mark.real_speech
@pytest.mark.parametrize(
    ("name", "crosstalk_db", "length"),
    [("SNG0072", 20, 20), ("MUL1423", 15, 40), ("SNG0480", 10, 40), ("SNG0072", 6, 100)],
)
def test_crosstalk_does_not_make_two_people_one(name, crosstalk_db, length):
    call = Recording(path(f"check/calls/{name}.flac"))
    sides = np.stack([load(call, channel)[: length * RATE] for channel in (0, 1)], axis=1)
    leak = np.roll(sides[:, ::-1], 160, axis=0) * 10 ** (-crosstalk_db / 20)
    with pytest.raises(AudioError, match="different speech"):
        heard(Audio(sides + leak, RATE))


@pytest.mark.real_speech
def test_two_people_who_talk_at_once_are_not_one():
    first, second = samples(REAL_ORDER), np.resize(samples(REAL_CALM), len(samples(REAL_ORDER)))
    with pytest.raises(AudioError, match="different speech"):
        heard(Audio(np.stack([first / first.std(), second / second.std()], axis=1) * 0.03, RATE))


def test_a_quiet_second_speaker_still_needs_a_channel():
    first, second = joined(CALM, 3.0).samples, joined(3.0, CALM).samples
    with pytest.raises(AudioError, match="different speech"):
        Call().hear(Audio(np.stack([first, 0.2 * second], axis=1), RATE), text="")


@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_s16le"), ("mp3", "libmp3lame"), ("flac", "flac"), ("ogg", "libopus")],
)
def test_a_cut_off_file_is_heard_as_far_as_it_decodes(container, codec):
    data = saved(joined(ORDER, 1.0, ORDER, 1.0, ORDER).samples, container, codec)
    assert len(heard(data[: len(data) * 2 // 3 + 1])) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Notes from the call.\n" * 50, "not an audio file"),
        (np.random.default_rng(0).bytes(50_000), "not an audio file"),
        (saved(np.zeros(10))[:-20], "empty"),
        (saved(np.full(8000, np.nan), codec="pcm_f32le"), "NaN"),
    ],
    ids=["empty", "text", "random", "header only", "NaN"],
)
def test_a_bad_file_names_its_cause_and_is_not_calm(tmp_path, content, cause):
    (file := tmp_path / "call.wav").write_bytes(content)
    call = Call("banking")
    call.hear(path(CALM), text="")
    with pytest.raises(AudioError, match=cause):
        call.hear(file, text="")
    assert call.check("approve_transfer").decision == "check"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Audio([0.0, float("inf")], RATE), "NaN or infinite"),
        (lambda: Audio(["a"], RATE), "numbers"),
        (lambda: Audio(np.zeros((100, 100)), RATE), "channels"),
        (lambda: Audio([0.0], 16), "sample rate"),
        (lambda: Call().hear(samples(CALM)), r"Audio\(samples, rate\)"),
        (lambda: Call().hear("nowhere.wav"), "no such file"),
        (lambda: Call().hear("."), "folder"),
        (lambda: Call().hear(Audio(np.zeros(601 * RATE), RATE)), "limit of 600 s"),
    ],
)
def test_misuse_says_what_is_wrong(make, cause):
    with pytest.raises(AudioError, match=cause):
        make()


def test_neither_a_url_nor_a_playlist_is_followed(tmp_path, monkeypatch):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/call.wav"
        monkeypatch.chdir(tmp_path)
        (tmp_path / "real.wav").write_bytes(saved(samples(CALM)))
        with pytest.raises(AudioError, match="URL"):
            heard(url)
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{url}\n#EXT-X-ENDLIST\n"
        for name, playlist in [("list.m3u8", hls), ("list.wav", "ffconcat version 1.0\nfile real.wav\n")]:
            (tmp_path / name).write_text(playlist)
            with pytest.raises(AudioError, match="playlist"):
                heard(name)
        server.shutdown()
    assert requests == []


@pytest.mark.parametrize("good_bytes", [0, 100_000])
def test_a_failing_disk_is_an_error_and_not_the_end_of_the_recording(monkeypatch, good_bytes):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() >= good_bytes:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    content = saved(two_turns())
    monkeypatch.setattr(Recording, "_open_file", lambda _: Failing(content))
    with pytest.raises(AudioError, match="cannot be read: Input/output error"):
        heard(content)

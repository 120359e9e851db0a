"""Every form of input must read like the clean file, and bad input must name its cause."""

import asyncio
import errno
import io
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest
from support import CALM, RATE, path, samples, saved, serving

from heedful import Audio, AudioError, Call
from heedful.audio.decode import Recording
from tests.audio.recordings import assert_like_clean, heard, two_turns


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

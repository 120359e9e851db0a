"""Order, repeats and loss among a carrier's frames, and its codecs."""

import asyncio
import random

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from support import CALM, RATE, samples

from heedful.errors import AudioError, HeedfulError
from heedful.stacks.carriers import audiosocket
from heedful.stacks.carriers.codecs import decoder
from heedful.stacks.carriers.items import Lost, Sound, Stop
from heedful.stacks.carriers.media_stream import MediaStream
from heedful.stacks.carriers.track import Frame, Track

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


def frames(count=200, step=1):
    return [Frame(1 + step * n, 0.02 * n, n.to_bytes(2) * 80) for n in range(count)]


def through(arriving):
    """The payloads as they are heard, and whether any audio was lost."""
    track = Track(decoder("PCMU", 8000))
    items = [item for frame in arriving for item in track.add(frame)] + track.flush()
    return [item.data for item in items if isinstance(item, Sound)], any(isinstance(i, Lost) for i in items)


@quick
@given(st.integers(), st.sampled_from([1, 2]))
def test_shuffled_repeated_and_jittery_frames_are_heard_once_and_in_order(seed, step):
    """With a step of 2, the carrier counts both tracks together."""
    draw = random.Random(seed)
    sent = [frame._replace(start=frame.start + draw.uniform(-0.04, 0.04)) for frame in frames(step=step)]
    arriving = sorted(
        sent + draw.sample(sent, 20), key=lambda frame: frame.number / step + draw.uniform(0, 9)
    )
    assert through(arriving) == ([frame.payload for frame in sent], False)


@quick
@given(st.lists(st.builds(Frame, st.integers(-5, 40), st.floats(-5, 5), st.binary(max_size=8)), unique=True))
def test_whatever_its_number_and_time_no_frame_is_dropped(arriving):
    assert sorted(through(arriving)[0]) == sorted(frame.payload for frame in arriving)


@quick
@given(st.integers(1, 150), st.integers(7, 45), st.booleans())
def test_a_jump_is_a_loss_whether_or_not_numbers_are_skipped(at, missing, renumbered):
    sent = frames()
    del sent[at : at + missing]
    assert through([f._replace(number=n + 1) for n, f in enumerate(sent)] if renumbered else sent)[1]


@pytest.mark.parametrize(("every", "lost"), [(50, False), (5, True)])
def test_stray_dropped_frames_are_a_loss_only_when_they_are_many(every, lost):
    assert through([frame for frame in frames(3000) if frame.number % every])[1] == lost


def test_a_clock_that_starts_again_is_a_loss():
    again = [frame._replace(payload=bytes(160)) for frame in frames()]
    assert through(frames() + again)[1]


def test_frames_in_order_never_wait():
    track = Track(decoder("PCMU", 8000))
    assert all(len(track.add(frame)) == 1 for frame in frames())


@pytest.mark.parametrize(("name", "codec", "stated"), [("G722", "g722", 8000), ("OPUS", "libopus", 48_000)])
def test_compressed_speech_is_decoded_packet_by_packet(name, codec, stated):
    speech, encoder, decode = (
        samples(CALM)[: 2 * RATE],
        av.CodecContext.create(codec, "w"),
        decoder(name, stated),
    )
    encoder.sample_rate, encoder.layout, encoder.format = RATE, "mono", "s16"
    frame = av.AudioFrame.from_ndarray(speech[None], "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    sounds = [decode(data) for packet in encoder.encode(frame) for data in (bytes(packet), b"")]
    assert sum(sound.seconds for sound in sounds) == pytest.approx(2, abs=0.03)
    heard = np.frombuffer(b"".join(sound.data for sound in sounds), "<i2")[: RATE + 200] / 32768
    assert max(np.corrcoef(speech[:RATE], heard[lag : lag + RATE])[0, 1] for lag in range(200)) > 0.9


def test_a_payload_that_is_not_opus_is_an_error():
    with pytest.raises(AudioError, match="not opus"):
        decoder("OPUS", 48_000)(b"\xff\xff\xff")


_NAMES = ["callSid", "callId", "mediaFormat", "encoding", "sampleRate", "tracks", "customParameters"]
_VALUES = st.recursive(
    st.sampled_from([None, "", "CA1", "PCMU", "inbound", 0, 8000, 1e99]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_NAMES), inner),
    max_leaves=8,
)


@quick
@given(st.dictionaries(st.sampled_from(_NAMES), _VALUES), _VALUES)
def test_an_odd_start_is_understood_or_refused(changes, extra):
    start = {"callSid": "CA1", "mediaFormat": {"encoding": "PCMU", "sampleRate": 8000}} | changes
    try:
        stream = MediaStream({"event": "start", "start": start, "extra_headers": extra})
    except (HeedfulError, ValidationError):
        return
    assert (stream.start.carrier, stream.start.id) == ("twilio", start["callSid"])


@quick
@given(st.lists(st.binary(max_size=6).map(lambda half: half * 2), max_size=5), st.integers(1, 9), st.data())
def test_audiosocket_packets_are_read_however_they_are_split_and_a_cut_one_is_an_error(payloads, size, data):
    packets = [b"\x12" + len(payload).to_bytes(2) + payload for payload in payloads]
    cut = b"\x10\x00\x04abcd"[: data.draw(st.integers(0, 6))]

    async def read():
        reader, whole = asyncio.StreamReader(), b"".join(packets) + cut

        async def arrive():
            for start in range(0, len(whole), size):
                reader.feed_data(whole[start : start + size])
                await asyncio.sleep(0)
            reader.feed_eof()

        arriving = asyncio.create_task(arrive())
        assert [await audiosocket.read(reader) for _ in payloads] == [
            Sound(p, RATE, "pcm16") for p in payloads
        ]
        last, _ = await asyncio.gather(audiosocket.read(reader), arriving, return_exceptions=True)
        assert isinstance(last, HeedfulError if cut else Stop)

    asyncio.run(read())

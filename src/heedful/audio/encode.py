"""Mono samples to file bytes."""

import base64
import io
import wave

import av
import numpy as np

from heedful.records import RATE, Audio, Floats


def encode(samples: Floats, codec: str, container: str, bit_rate: int, rate: int = RATE) -> bytes:
    buffer = io.BytesIO()
    with av.open(buffer, "w", container) as file:
        track = file.add_stream(codec, rate, layout="mono", bit_rate=bit_rate)
        assert isinstance(track, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux([*track.encode(frame), *track.encode(None)])
    return buffer.getvalue()


def wav(audio: Audio) -> bytes:
    """16-bit, at the audio's own rate."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, audio.rate, 0, "NONE", ""))
        file.writeframes(pcm16(audio.samples))
    return buffer.getvalue()


def pcm16(samples: Floats) -> bytes:
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def web_audio(samples: Floats) -> str:
    """For a page: a small MP3 at a good level, in base64."""
    level = np.float32(0.9 / (np.abs(samples).max() + 1e-9))
    return base64.b64encode(encode(samples * level, "libmp3lame", "mp3", 32_000)).decode()

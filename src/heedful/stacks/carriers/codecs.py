"""A carrier's payloads as sound, by the name that it gives their codec."""

from collections.abc import Callable

import av

from heedful.errors import AudioError
from heedful.records import RATE, check_rate
from heedful.stacks.carriers.items import Sound

Decode = Callable[[bytes], Sound]

# L16 is taken as little-endian. The other order is loud noise, which the hearing counts as unheard.
_PLAIN = {"mulaw": "mulaw", "pcmu": "mulaw", "alaw": "alaw", "pcma": "alaw", "l16": "pcm16"}
# AMR-WB is left out: RTP packs it in two ways, and no stream says which.
_COMPRESSED = ("g722", "opus")


def decoder(codec: str, rate: int) -> Decode:
    name = codec.lower().removeprefix("audio/").removeprefix("x-")
    if name in _COMPRESSED:
        return _Compressed(name).decode
    if name not in _PLAIN:
        raise AudioError(f"the codec {codec[:30]!r} cannot be heard: ask for PCMU, PCMA, L16, G722 or OPUS")
    check_rate(rate)
    return lambda payload: Sound(payload, rate, _PLAIN[name])


class _Compressed:
    """These codecs have a rate of their own, and a memory: payloads must come in order."""

    def __init__(self, name: str) -> None:
        codec = av.CodecContext.create(name, "r")
        assert isinstance(codec, av.AudioCodecContext)
        codec.sample_rate, codec.layout = RATE, "mono"
        self._codec, self._resampler = codec, av.AudioResampler("s16", "mono", RATE)

    def decode(self, payload: bytes) -> Sound:
        try:
            frames = self._codec.decode(av.Packet(payload)) if payload else []  # an empty one would end it
            pieces = [piece.to_ndarray() for frame in frames for piece in self._resampler.resample(frame)]
        except (av.FFmpegError, ValueError) as error:
            raise AudioError(f"a payload is not {self._codec.name}") from error
        return Sound(b"".join(piece.astype("<i2").tobytes() for piece in pieces), RATE, "pcm16")

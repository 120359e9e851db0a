"""Make the synthetic clips that ship with the project. Needs the extra `agent`, and praat-parselmouth.

The voice is Piper's `ljspeech`, trained on the public-domain LJ Speech data set. These clips are for showing
and timing the product: nothing is trained or scored on them.
"""

import wave
from pathlib import Path

import numpy as np
import parselmouth
from huggingface_hub import hf_hub_download
from parselmouth.praat import call as praat
from piper import PiperVoice, SynthesisConfig

from heedful.agent.reply import VOICELESS, VOICELESS_CLIP
from heedful.audio.degrade import equalise
from heedful.audio.encode import encode
from heedful.audio.resample import resample
from heedful.measure.speed import TURN
from heedful.records import RATE, Floats

EXAMPLES = Path(__file__).parent.parent / "examples"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "Yes, I authorised that transfer, please send it."
FIVE_SECONDS = "I would like to move some money from my savings to my current account by the end of the week"
HIGHER, SHAKE, MUFFLE_DB = 1.7, 0.2, 20


def speak(voice: PiperVoice, text: str, pace: float = 1) -> Floats:
    config = SynthesisConfig(length_scale=1 / pace, noise_scale=0, noise_w_scale=0)  # the same every run
    samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, config)])
    return resample(samples, voice.config.sample_rate)


def frighten(samples: Floats) -> Floats:
    """High, tight and thin, with a tremor in pitch and level: fear as an actor would overplay it."""
    sound = parselmouth.Sound(samples.astype(float), RATE)
    pitch = sound.to_pitch(0.005)
    hertz = pitch.selected_array["frequency"]
    usual = np.median(hertz[hertz > 0])
    contour = praat("Create PitchTier", "fear", 0, sound.duration)
    for time, value in zip(pitch.xs()[hertz > 0], hertz[hertz > 0], strict=True):
        praat(
            contour, "Add point", time, HIGHER * usual * (value / usual) ** 0.3 * (1 + SHAKE * _tremor(time))
        )
    manipulation = praat(sound, "To Manipulation", 0.01, 75, 600)
    praat([manipulation, contour], "Replace pitch tier")
    changed = praat(manipulation, "Get resynthesis (overlap-add)")
    shaking = changed.values[0] * (1 + 4 * SHAKE * _tremor(changed.xs()))
    return equalise(shaking, np.array([500.0, 2000.0]), np.array([0, -MUFFLE_DB]))


def _tremor(seconds: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * 7 * seconds)


def save(path: Path, samples: Floats) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples / np.abs(samples).max() * 23_000).astype("<i2").tobytes())


if __name__ == "__main__":
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    piper = PiperVoice.load(model, config)
    save(EXAMPLES / "calm.wav", np.pad(speak(piper, SENTENCE), RATE // 4))
    save(
        EXAMPLES / "frightened.wav",
        np.pad(frighten(speak(piper, SENTENCE, pace=1.2)), RATE // 4),
    )
    VOICELESS_CLIP.write_bytes(encode(0.5 * speak(piper, VOICELESS), "libopus", "ogg", 24_000))
    save(TURN, speak(piper, FIVE_SECONDS)[: 5 * RATE])

"""Make the synthetic clips that ship with the project. Needs the extra `agent`, and praat-parselmouth.

The voice is Piper's `ljspeech`, trained on the public-domain LJ Speech data set. These clips are for showing
and timing the product: nothing is trained or scored on them.

With the argument `page`, it makes only the page's Opus clips, and leaves those that figures rest on.
"""

import sys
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
from heedful.server.page.clips import CLIPS, FOLDER, Clip

EXAMPLES = Path(__file__).parent.parent / "examples"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
FIVE_SECONDS = "I would like to move some money from my savings to my current account by the end of the week"
HIGHER, SHAKE, MUFFLE_DB = 1.7, 0.2, 20
PAUSE = round(0.7 * RATE)  # samples, for each "..." of a hesitant caller
BIT_RATE = 24_000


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


def hesitate(voice: PiperVoice, words: str) -> Floats:
    parts = [np.pad(speak(voice, f"{part.rstrip('.')}.", 0.9), (0, PAUSE)) for part in words.split("... ")]
    return np.concatenate(parts)[:-PAUSE]


def perform(voice: PiperVoice, clip: Clip) -> Floats:
    if clip.manner == "frightened":
        samples = frighten(speak(voice, clip.words, pace=1.2))
    else:
        samples = (hesitate if clip.manner == "hesitant" else speak)(voice, clip.words)
    return np.pad(samples, RATE // 4)


def save(path: Path, samples: Floats) -> None:
    """All at one peak level, so that the guard takes none of them for talk in the background."""
    levelled = samples / np.abs(samples).max() * 23_000
    if path.suffix == ".opus":
        path.write_bytes(encode((levelled / 2**15).astype(np.float32), "libopus", "ogg", BIT_RATE))
        return
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(levelled.astype("<i2").tobytes())


if __name__ == "__main__":
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    piper, everything = PiperVoice.load(model, config), sys.argv[1:] != ["page"]
    for name, clip in CLIPS.items():
        if name.endswith(".opus"):
            save(FOLDER / name, perform(piper, clip))
        elif everything:
            for folder in (FOLDER, EXAMPLES):
                save(folder / name, perform(piper, clip))
    if everything:
        VOICELESS_CLIP.write_bytes(encode(0.5 * speak(piper, VOICELESS), "libopus", "ogg", BIT_RATE))
        save(TURN, speak(piper, FIVE_SECONDS)[: 5 * RATE])

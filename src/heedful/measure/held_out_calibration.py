"""Does a calibrated rate hold on new callers? `python -m heedful.measure.held_out_calibration SPEECH`.

Each real telephone call is put back together from its clips and heard as a recording. The speakers are then
split at random, many times: one half calibrates, and the other half is counted.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from heedful import Audio, Call, Policy
from heedful.audio.channels import load
from heedful.audio.decode import Recording
from heedful.measure.evaluation.calibration import calibrate, calls_needed, excess
from heedful.measure.manifest import read_manifest
from heedful.records import RATE

SPLITS = 200

if __name__ == "__main__":
    clips = defaultdict[tuple[str, str], list[np.ndarray]](list)
    for clip in read_manifest(Path(sys.argv[1]) / "manifest.csv", ["dev", "test"], ["phone"]).clips:
        clips[clip.speaker, clip.path.name.partition("_")[0]] += [load(Recording(clip.path)), np.zeros(RATE)]
    calls = [
        (speaker, list(Call(words="off").hear_recording(Audio(np.concatenate(parts), RATE))))
        for (speaker, _), parts in clips.items()
    ]
    speakers, random = sorted({speaker for speaker, _ in calls}), np.random.default_rng(0)
    print(f"{len(calls)} calls by {len(speakers)} speakers")
    for policy in map(Policy.load, ("banking", "welfare", "sales")):
        for wanted in (0.02, 0.05, 0.10):
            rates: list[np.floating] = []
            while len(rates) < SPLITS:
                half = set(random.choice(speakers, len(speakers) // 2, replace=False))
                seen = [excess(turns, policy) for speaker, turns in calls if speaker in half]
                if len(seen) >= calls_needed(wanted):
                    written = calibrate(seen, policy, wanted).policy
                    rates.append(
                        np.mean([excess(t, written) > 0 for speaker, t in calls if speaker not in half])
                    )
            low, high = np.quantile(rates, [0.05, 0.95])
            print(f"{policy.name} asked {wanted:.0%}: held {np.mean(rates):.1%} ({low:.1%} to {high:.1%})")

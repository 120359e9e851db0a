"""Make a voice agent act on how the caller sounds."""

from heedful.call import Call, Mixed, warm_up
from heedful.errors import AudioError, DataError, HeedfulError, ModelError, PolicyError
from heedful.guard.policy import Policy
from heedful.records import Audio, Prosody, Turn, Verdict
from heedful.stacks.decorator import guarded

__all__ = [
    "Audio",
    "AudioError",
    "Call",
    "DataError",
    "HeedfulError",
    "Mixed",
    "ModelError",
    "Policy",
    "PolicyError",
    "Prosody",
    "Turn",
    "Verdict",
    "guarded",
    "warm_up",
]

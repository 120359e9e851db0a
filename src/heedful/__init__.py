"""Make a voice agent act on how the caller sounds."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

# Or ONNX Runtime reports its use to its makers. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        """Imported on first use, so that the command can take Ctrl-C before any slow import."""
        if name not in __all__ and not name.startswith("_") and find_spec(f"heedful.{name}"):
            return import_module(f"heedful.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'heedful' has no attribute {name!r}")
        homes = ("errors", "records", "guard.policy", "call", "stacks.decorator")
        modules = (import_module(f"heedful.{home}") for home in homes)
        return globals().setdefault(name, next(getattr(m, name) for m in modules if hasattr(m, name)))

    def __dir__():
        return sorted({*globals(), *__all__})

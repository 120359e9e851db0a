"""ONNX Runtime, set up the same way for every model."""

from functools import cache
from pathlib import Path
from typing import Any


@cache
def session(path: Path) -> Any:
    """Load a model once a process. It runs on its caller's thread: calls are parallel, layers are not."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # the arena never gives back its peak
    options.enable_mem_pattern = False  # a plan is for one length, and every turn has its own
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

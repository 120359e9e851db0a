"""ONNX Runtime, set up the same way for every model."""

from functools import cache
from pathlib import Path
from typing import Any

_GPU = "CUDAExecutionProvider"


@cache
def session(path: Path, large: bool = False) -> Any:
    """Load a model once a process. It runs on its caller's thread: calls are parallel, layers are not.

    A `large` one runs on a GPU, where there is one.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # the arena never gives back its peak
    options.enable_mem_pattern = False  # a plan is for one length, and every turn has its own
    options.log_severity_level = 3
    providers = [_GPU] * (large and has_gpu()) + ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(str(path), options, providers=providers)


def has_gpu() -> bool:
    import onnxruntime

    return _GPU in onnxruntime.get_available_providers()

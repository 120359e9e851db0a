"""Runs a converted Llama. It remembers the tokens that it last read, so a prompt costs only what is new."""

import time
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from heedful.errors import ProviderError
from heedful.records import Floats

_STEP = 128  # tokens read at once, which bounds the memory


def load(folder: Path) -> tuple[Any, Floats]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the voice needs the cores next
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    return session, np.load(folder / "embeddings.npy", mmap_mode="r")


class Decoder:
    """Several may share a model, but threads may not share one."""

    def __init__(self, session: Any, embeddings: Floats, context: int) -> None:
        self._session, self._embeddings, self._context = session, embeddings, context
        self._read: list[int] = []
        self._binding, self._memory = session.io_binding(), []
        for past in session.get_inputs()[3:]:
            # One buffer as both input and output: keys and values are appended in place, never copied.
            self._memory.append(buffer := np.zeros((*past.shape[:2], context, past.shape[3]), np.float32))
            value = onnxruntime.OrtValue.ortvalue_from_numpy(buffer)
            self._binding.bind_ortvalue_input(past.name, value)
            self._binding.bind_ortvalue_output(past.name.replace("past", "present"), value)

    def logits(self, tokens: Sequence[int], deadline: float) -> Floats:
        """For the token that follows."""
        if len(tokens) > self._context:
            raise ProviderError(f"the prompt is longer than the embedded model's {self._context} tokens")
        pairs = zip(self._read, tokens[:-1], strict=False)
        self._read = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        while new := list(tokens[len(self._read) : len(self._read) + _STEP]):
            if time.monotonic() > deadline:
                raise ProviderError("the LLM timed out")
            length = len(self._read) + len(new)
            self._binding.bind_cpu_input("embedded", self._embeddings[new].astype(np.float32)[None])
            self._binding.bind_cpu_input("last", np.array([length - 1], np.int32))
            self._binding.bind_cpu_input("length", np.array(length, np.int32))
            self._binding.bind_output(self._session.get_outputs()[0].name)
            self._session.run_with_iobinding(self._binding)
            self._read += new
        return self._binding.get_outputs()[-1].numpy().ravel()

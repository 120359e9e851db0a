"""ONNX Runtime GenAI, told which tokens it has already read, so that a prompt costs only what is new."""

import json
import os
import time
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

from heedful.errors import ModelError, ProviderError
from heedful.records import Floats
from heedful.workers import cores

_STEP = 128  # tokens read at once, which bounds the memory


def _runtime() -> Any:
    try:
        return import_module("onnxruntime_genai")
    except ImportError as error:
        raise ModelError("the embedded LLM needs onnxruntime-genai: install the extra [agent]") from error


def load(folder: Path) -> Any:
    options = {
        "intra_op_num_threads": int(os.environ.get("OMP_NUM_THREADS") or min(cores(), 8)),
        "session.force_spinning_stop": "1",  # the voice needs the cores next
    }
    config = _runtime().Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    return _runtime().Model(config)


class Decoder:
    """Several may share a model, but threads may not share one."""

    def __init__(self, model: Any, context: int) -> None:
        settings = _runtime().GeneratorParams(model)
        settings.set_search_options(max_length=context)
        self._generator, self._context = _runtime().Generator(model, settings), context
        self._read: list[int] = []

    def logits(self, tokens: Sequence[int], deadline: float) -> Floats:
        """For the token that follows."""
        if len(tokens) >= self._context:
            raise ProviderError(f"the prompt is longer than the embedded model's {self._context} tokens")
        pairs = zip(self._read, tokens[:-1], strict=False)
        self._read = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        self._generator.rewind_to(len(self._read))
        while new := list(tokens[len(self._read) : len(self._read) + _STEP]):
            if time.monotonic() > deadline:
                raise ProviderError("the LLM timed out")
            self._generator.append_tokens(new)
            self._read += new
        return self._generator.get_logits().ravel()

"""Finding the texts nearest in meaning to a query, by MiniLM."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from heedful import hub
from heedful.audio.runtime import session
from heedful.records import Floats

_MODEL, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"


class Index:
    def __init__(self, texts: Sequence[str]) -> None:
        self._vectors = np.array([_embed(text) for text in texts])

    def cosines(self, query: str) -> Floats:
        return np.einsum("tf,f->t", self._vectors, _embed(query))

    def nearest(self, query: str, count: int, similarity: float) -> list[int]:
        """Positions of up to `count` texts whose cosine with the query reaches `similarity`, best first."""
        scores = self.cosines(query)
        return [int(index) for index in np.argsort(-scores)[:count] if scores[index] >= similarity]


def _embed(text: str) -> Floats:
    model, tokenizer = _load()
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = model.run(None, inputs)[0][0].mean(axis=0)
    return vector / np.linalg.norm(vector)


@cache
def _load() -> tuple[Any, Any]:
    files = ["onnx/model_quantized.onnx", "tokenizer.json"]
    advice = "Run `heedful download --agent` with a network"
    model, vocabulary = hub.download(_MODEL, files, _REVISION, advice)
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    return session(model), tokenizer

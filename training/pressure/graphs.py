"""The sentence encoder as two ONNX graphs with 8-bit matrices."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from heedful.hearing.export import Graph
from heedful.hearing.meaning import FIRST, PIECE, REST

HEADS = 12


class _MiniLM(Graph):
    def embed(self, rows: list[int]) -> str:
        table = self.weight("embeddings.word_embeddings.weight")[rows]
        scale = np.abs(table).max(axis=1, keepdims=True) / 127
        whole = self.op("Gather", np.round(table / scale).astype(np.int8), "input")
        x = self.op("Mul", self.op("Cast", whole, to=TensorProto.FLOAT), self.op("Gather", scale, "input"))
        places = self.weight("embeddings.position_embeddings.weight")[: PIECE + 2]
        places = places + self.weight("embeddings.token_type_embeddings.weight")[0]
        places = self.op("Slice", places, np.array([0]), self.op("Shape", "input", start=1))
        return self.norm(self.op("Add", x, places), "embeddings.LayerNorm")

    def layers(self, x: str, indices: range) -> str:
        for name in (f"encoder.layer.{index}" for index in indices):
            parts = [self.linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
            x = self._output(x, self.attend(parts, HEADS), f"{name}.attention.output")
            x = self._output(x, self.gelu(self.linear(x, f"{name}.intermediate.dense")), f"{name}.output")
        return x

    def _output(self, x: str, update: str, name: str) -> str:
        return self.norm(self.op("Add", x, self.linear(update, f"{name}.dense")), f"{name}.LayerNorm")

    def mean(self, x: str) -> str:
        return self.op("ReduceMean", x, np.array([0, 1]), keepdims=0)


def export(weights: Mapping[str, np.ndarray], rows: list[int], folder: Path) -> None:
    """`rows` are those of the tokens that are kept."""
    first = _MiniLM(weights.__getitem__, "whole")
    third = first.layers(first.embed(rows), range(3))
    first.save(folder / FIRST, _value("input", TensorProto.INT64), _value(third), _value(first.mean(third)))
    rest = _MiniLM(weights.__getitem__, "whole")
    ninth = rest.layers("input", range(3, 9))
    last = rest.layers(ninth, range(9, 12))
    rest.save(folder / REST, _value("input"), _value(rest.mean(ninth)), _value(rest.mean(last)))


def _value(name: str, kind: int = TensorProto.FLOAT) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, None)

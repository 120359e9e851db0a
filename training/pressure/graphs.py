"""The sentence encoder as two ONNX graphs with 8-bit matrices."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from heedful.hearing.meaning import FIRST, PIECE, REST
from training import encoder

HEADS = 12
Weights = dict[str, np.ndarray]


class Graph(encoder._Graph):
    def __init__(self, weights: Weights) -> None:
        self.weights, self.nodes, self.constants = weights, [], []

    def embed(self, rows: list[int]) -> str:
        table = self.weights["embeddings.word_embeddings.weight"][rows]
        scale = np.abs(table).max(axis=1, keepdims=True) / 127
        whole = self.op("Gather", np.round(table / scale).astype(np.int8), "input")
        x = self.op("Mul", self.op("Cast", whole, to=TensorProto.FLOAT), self.op("Gather", scale, "input"))
        places = self.weights["embeddings.position_embeddings.weight"][: PIECE + 2]
        places = places + self.weights["embeddings.token_type_embeddings.weight"][0]
        places = self.op("Slice", places, np.array([0]), self.op("Shape", "input", start=1))
        return self.norm(self.op("Add", x, places), "embeddings.LayerNorm")

    def layers(self, x: str, indices: range) -> str:
        for name in (f"encoder.layer.{index}" for index in indices):
            parts = [self.linear(x, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
            attended = self.op("MultiHeadAttention", *parts, num_heads=HEADS, domain=encoder._FUSED)
            x = self._output(x, attended, f"{name}.attention.output")
            x = self._output(x, self.gelu(self.linear(x, f"{name}.intermediate.dense")), f"{name}.output")
        return x

    def _output(self, x: str, update: str, name: str) -> str:
        return self.norm(self.op("Add", x, self.linear(update, f"{name}.dense")), f"{name}.LayerNorm")

    def mean(self, x: str) -> str:
        return self.op("ReduceMean", x, np.array([0, 1]), keepdims=0)

    def save(self, path: Path, takes: int, *outputs: str) -> None:
        """The weights go beside the graph, so that they are mapped and not copied."""
        body = helper.make_graph(
            self.nodes,
            path.stem,
            [helper.make_tensor_value_info("input", takes, None)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(encoder._FUSED, 1)]
        weights = path.with_suffix(".data")
        weights.unlink(missing_ok=True)  # to overwrite it would crash a process that has it mapped
        weights.touch()  # onnx would make it private
        model = helper.make_model(body, opset_imports=operators, ir_version=9)
        onnx.save(model, path, save_as_external_data=True, location=weights.name)


def export(weights: Weights, rows: list[int], folder: Path) -> None:
    first = Graph(weights)
    third = first.layers(first.embed(rows), range(3))
    first.save(folder / FIRST, TensorProto.INT64, third, first.mean(third))
    rest = Graph(weights)
    ninth = rest.layers("input", range(3, 9))
    last = rest.layers(ninth, range(9, 12))
    rest.save(folder / REST, TensorProto.FLOAT, rest.mean(ninth), rest.mean(last))

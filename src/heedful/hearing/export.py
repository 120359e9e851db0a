"""The first layers of a Whisper encoder as an ONNX graph, straight from OpenAI's checkpoint."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from heedful.hearing.voice import CHUNK

# "steps" scales each step by its own peak: in a large model a few steps are huge, and would flatten the rest.
# "none" keeps 32 bits, for a GPU, where ONNX Runtime has no 8-bit product.
Quantisation = Literal["whole", "steps", "none"]

_FUSED = "com.microsoft"  # ONNX Runtime's own operators
_HEAD_WIDTH = 64


class Graph:
    """The parts of a transformer. Each method adds nodes, and gives the name of their output."""

    def __init__(self, tensor: Callable[[str], np.ndarray], quantisation: Quantisation) -> None:
        self._tensor, self._quantisation = tensor, quantisation
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def weight(self, name: str) -> np.ndarray:
        return np.asarray(self._tensor(name), np.float32)

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def dense(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        if self._quantisation == "none":
            return self.op("Add", self.op("MatMul", x, weight.T.copy()), bias)
        # Seven bits: with eight, processors without VNNI saturate and give other results.
        scale = np.abs(weight).max(axis=1) / 63 + np.float32(1e-12)
        matrix = np.round(weight / scale[:, None]).astype(np.int8).T.copy()
        weights = matrix, scale, np.zeros(len(scale), np.int8)
        if self._quantisation == "whole":
            return self.op("DynamicQuantizeMatMul", x, *weights, bias, domain=_FUSED)
        peak = self.op(
            "Add", self.op("ReduceMax", self.op("Abs", x), np.array([-1])), np.array(1e-6, np.float32)
        )
        product = self.op("DynamicQuantizeMatMul", self.op("Div", x, peak), *weights, domain=_FUSED)
        return self.op("Add", self.op("Mul", product, peak), bias)

    def linear(self, x: str, name: str) -> str:
        weight = self.weight(f"{name}.weight")
        bias = np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self.weight(f"{name}.bias")
        return self.dense(x, weight, bias)

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def gelu(self, x: str) -> str:
        return self.op("Gelu", x, domain=_FUSED)

    def attend(self, projections: Sequence[str], heads: int) -> str:
        return self.op("MultiHeadAttention", *projections, num_heads=heads, domain=_FUSED)

    def save(self, path: Path, given: onnx.ValueInfoProto, *outputs: onnx.ValueInfoProto) -> None:
        """The weights go beside the graph, so that they are mapped and not copied."""
        body = helper.make_graph(self.nodes, path.stem, [given], outputs, self.constants)
        operators = [helper.make_opsetid("", 18), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(body, opset_imports=operators, ir_version=9)
        weights = path.with_suffix(".data")
        weights.unlink(missing_ok=True)  # to overwrite it would crash a process that has it mapped
        weights.touch()  # onnx would make it private
        onnx.save(model, path, save_as_external_data=True, location=weights.name)


class _Whisper(Graph):
    def __init__(self, checkpoint: Any, quantisation: Quantisation) -> None:
        super().__init__(lambda name: checkpoint.get_tensor(f"model.encoder.{name}"), quantisation)
        self.width, self.bands, _ = self.weight("conv1.weight").shape

    def every_other(self, x: str, first: int, last: int = 1 << 30) -> str:
        return self.op("Slice", x, *(np.array([value]) for value in (first, last, 1, 2)))

    def stem(self) -> str:
        """(1, bands, frames) at 100 Hz to (1, steps, width) at 50."""
        w = self.weight
        x = self.gelu(self.op("Conv", "mel", w("conv1.weight"), w("conv1.bias"), pads=[1, 1]))
        x = self.op("Pad", self.op("Transpose", x, perm=[0, 2, 1]), np.array([0, 1, 0, 0, 1, 0]))
        # The second convolution as a matrix product, which can be 8-bit.
        taps = self.op(
            "Concat", self.every_other(x, 0, -2), self.every_other(x, 1, -1), self.every_other(x, 2), axis=2
        )
        x = self.gelu(
            self.dense(taps, w("conv2.weight").transpose(0, 2, 1).reshape(self.width, -1), w("conv2.bias"))
        )
        length = self.op("Shape", x, start=1, end=2)
        return self.op(
            "Add", x, self.op("Slice", w("embed_positions.weight")[: CHUNK // 2], np.array([0]), length)
        )

    def layer(self, x: str, name: str) -> str:
        normed = self.norm(x, f"{name}.self_attn_layer_norm")
        projections = [self.linear(normed, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attended = self.attend(projections, self.width // _HEAD_WIDTH)
        x = self.op("Add", x, self.linear(attended, f"{name}.self_attn.out_proj"))
        hidden = self.gelu(self.linear(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self.op("Add", x, self.linear(hidden, f"{name}.fc2"))


def export(checkpoint: Path, layers: Sequence[int], quantisation: Quantisation, path: Path) -> None:
    """The output is that of each of `layers`, counted from 1, side by side."""
    with safe_open(checkpoint, "numpy") as tensors:
        graph = _Whisper(tensors, quantisation)
        x, outputs = graph.stem(), []
        for index in range(max(layers)):
            x = graph.layer(x, f"layers.{index}")
            if index + 1 in layers:
                outputs.append(graph.op("LayerNormalization", x, np.ones(graph.width, np.float32)))
    features = graph.op("Concat", *outputs, axis=2)
    graph.save(
        path,
        helper.make_tensor_value_info("mel", TensorProto.FLOAT, [1, graph.bands, "frames"]),
        helper.make_tensor_value_info(features, TensorProto.FLOAT, [1, "steps", None]),
    )

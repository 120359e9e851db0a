"""The frozen encoder: the first layers of Whisper `base`, as an ONNX graph with 8-bit matrices."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from heedful.hearing.spectrum import BANDS
from heedful.hearing.voice import CHUNK
from heedful.hearing.words import download_checkpoint

LAYERS = 4
HEADS, WIDTH = 8, 512
_FUSED = "com.microsoft"  # ONNX Runtime's own operators


class _Graph:
    def __init__(self) -> None:
        tensors = load_file(download_checkpoint("base") / "model.safetensors")
        self.weights = {name.removeprefix("model.encoder."): array for name, array in tensors.items()}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def dense(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        # Seven bits: with eight, processors without VNNI saturate and give other results.
        scale = np.abs(weight).max(axis=1) / 63 + np.float32(1e-12)
        matrix = np.round(weight / scale[:, None]).astype(np.int8).T.copy()
        return self.op(
            "DynamicQuantizeMatMul", x, matrix, scale, np.zeros(len(scale), np.int8), bias, domain=_FUSED
        )

    def linear(self, x: str, name: str) -> str:
        bias = self.weights.get(f"{name}.bias", np.zeros(WIDTH, np.float32))
        return self.dense(x, self.weights[f"{name}.weight"], bias)

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def gelu(self, x: str) -> str:
        return self.op("Gelu", x, domain=_FUSED)

    def every_other(self, x: str, first: int, last: int = 1 << 30) -> str:
        return self.op("Slice", x, *(np.array([value]) for value in (first, last, 1, 2)))

    def stem(self) -> str:
        """(1, BANDS, frames) at 100 Hz to (1, frames, WIDTH) at 50."""
        w = self.weights
        x = self.gelu(self.op("Conv", "mel", w["conv1.weight"], w["conv1.bias"], pads=[1, 1]))
        x = self.op("Pad", self.op("Transpose", x, perm=[0, 2, 1]), np.array([0, 1, 0, 0, 1, 0]))
        # The second convolution as a matrix product, which can be 8-bit.
        taps = self.op(
            "Concat", self.every_other(x, 0, -2), self.every_other(x, 1, -1), self.every_other(x, 2), axis=2
        )
        x = self.gelu(
            self.dense(taps, w["conv2.weight"].transpose(0, 2, 1).reshape(WIDTH, -1), w["conv2.bias"])
        )
        length = self.op("Shape", x, start=1, end=2)
        return self.op(
            "Add", x, self.op("Slice", w["embed_positions.weight"][: CHUNK // 2], np.array([0]), length)
        )

    def layer(self, x: str, name: str) -> str:
        normed = self.norm(x, f"{name}.self_attn_layer_norm")
        projections = [self.linear(normed, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attended = self.op("MultiHeadAttention", *projections, num_heads=HEADS, domain=_FUSED)
        x = self.op("Add", x, self.linear(attended, f"{name}.self_attn.out_proj"))
        hidden = self.gelu(self.linear(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self.op("Add", x, self.linear(hidden, f"{name}.fc2"))


def export(path: Path) -> None:
    """The weights go beside the graph, so that they are mapped and not copied."""
    weights = path.with_suffix(".data")
    graph = _Graph()
    x, outputs = graph.stem(), []
    for index in range(LAYERS):
        x = graph.layer(x, f"layers.{index}")
        outputs.append(graph.op("LayerNormalization", x, np.ones(WIDTH, np.float32)))
    features = graph.op("Concat", *outputs, axis=2)
    body = helper.make_graph(
        graph.nodes,
        "encoder",
        [helper.make_tensor_value_info("mel", TensorProto.FLOAT, [1, BANDS, "frames"])],
        [helper.make_tensor_value_info(features, TensorProto.FLOAT, [1, "steps", None])],
        graph.constants,
    )
    operators = [helper.make_opsetid("", 18), helper.make_opsetid(_FUSED, 1)]
    model = helper.make_model(body, opset_imports=operators, ir_version=9)
    weights.unlink(missing_ok=True)  # to overwrite it would crash a process that has it mapped
    weights.touch()  # onnx would make it private
    onnx.save(model, path, save_as_external_data=True, location=weights.name)

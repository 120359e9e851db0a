"""A Llama checkpoint as an ONNX graph, with no PyTorch and never whole in memory.

Weights, and activations too, are rounded to 8 bits in small blocks. With one scale a row, as in
CTranslate2, SmolLM2's few huge activations flatten the rest, and now and then it babbles.
"""

import json
import shutil
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401 - teaches NumPy the checkpoint's bfloat16
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper
from safetensors import safe_open

from heedful.records import Floats

FILES = ("model.safetensors", "config.json", "tokenizer.json")
CONTEXT = 1024  # tokens; each costs the largest model 0.4 MB

_BLOCK = 64
_FUSED = "com.microsoft"  # ONNX Runtime's own operators


class _Graph:
    def __init__(self, checkpoint: Path, data: BinaryIO) -> None:
        self.config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._checkpoint, self._data = checkpoint, data

    def weight(self, name: str) -> Floats:
        # Opened each time, or its pages would stay resident.
        with safe_open(self._checkpoint / FILES[0], "numpy") as tensors:
            return tensors.get_tensor(f"model.{name}.weight").astype(np.float32)

    def constant(self, array: NDArray[Any]) -> str:
        """Written at once to the graph's data file."""
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=f"c{len(self.constants)}", data_type=kind, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": Path(self._data.name).name, "offset": self._data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        array.tofile(self._data)
        self.constants.append(tensor)
        return tensor.name

    def op(self, kind: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [f"n{len(self.nodes)}", *more], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x: str, *names: str) -> str:
        """Several names are stacked into one matrix."""
        matrix = np.concatenate([self.weight(name) for name in names])
        blocks = matrix.reshape(len(matrix), -1, _BLOCK)
        scales = np.maximum(blocks.max(axis=2), -blocks.min(axis=2)).clip(1e-9) / 127
        blocks /= scales[..., None]
        blocks += 128.5  # in place, as the largest matrix is 400 MB; 128 stands for zero
        shape = {"N": len(matrix), "K": matrix.shape[1], "bits": 8, "block_size": _BLOCK}
        weights = self.constant(blocks.astype(np.uint8)), self.constant(scales.ravel())
        return self.op("MatMulNBits", x, *weights, accuracy_level=4, domain=_FUSED, **shape)

    def norm(self, x: str, name: str) -> str:
        gain = self.constant(self.weight(name))
        return self.op("SimplifiedLayerNormalization", x, gain, epsilon=self.config["rms_norm_eps"])

    def layer(self, x: str, index: int, rotation: list[str]) -> str:
        name = f"layers.{index}"
        projected = self.linear(
            self.norm(x, f"{name}.input_layernorm"), *(f"{name}.self_attn.{part}_proj" for part in "qkv")
        )
        attended = self.op(
            "GroupQueryAttention",
            *(projected, "", "", f"past.{2 * index}", f"past.{2 * index + 1}", "last", "length", *rotation),
            more=(f"present.{2 * index}", f"present.{2 * index + 1}"),
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
            domain=_FUSED,
        )
        x = self.op("Add", x, self.linear(attended, f"{name}.self_attn.o_proj"))
        normed = self.norm(x, f"{name}.post_attention_layernorm")
        gate = self.op("QuickGelu", self.linear(normed, f"{name}.mlp.gate_proj"), alpha=1.0, domain=_FUSED)
        hidden = self.op("Mul", gate, self.linear(normed, f"{name}.mlp.up_proj"))
        return self.op("Add", x, self.linear(hidden, f"{name}.mlp.down_proj"))


def convert(checkpoint: Path, target: Path) -> None:
    """The graph takes embedded tokens and each layer's keys and values, and gives the last token's logits."""
    with (target / "weights.bin").open("wb") as data:
        graph = _Graph(checkpoint, data)
        config, x = graph.config, "embedded"
        width, layers = config["hidden_size"], config["num_hidden_layers"]
        head = width // config["num_attention_heads"]
        angles = np.outer(np.arange(CONTEXT), float(config["rope_theta"]) ** (-np.arange(0, head, 2) / head))
        rotation = [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
        for index in range(layers):
            x = graph.layer(x, index, rotation)
        x = graph.op("Gather", x, graph.op("Constant", value_ints=[-1]), axis=1)
        logits = graph.linear(graph.norm(x, "norm"), "embed_tokens")

    def value(name: str, shape: Any, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    memory = [1, config["num_key_value_heads"], "context", head]
    inputs = [value("embedded", [1, "new", width]), value("last", [1], TensorProto.INT32)]
    inputs += [
        value("length", [], TensorProto.INT32),
        *(value(f"past.{i}", memory) for i in range(2 * layers)),
    ]
    outputs = [value(logits, None), *(value(f"present.{i}", None) for i in range(2 * layers))]
    body = helper.make_graph(graph.nodes, "llama", inputs, outputs, graph.constants)
    operators = [helper.make_opsetid("", 18), helper.make_opsetid(_FUSED, 1)]
    onnx.save(helper.make_model(body, opset_imports=operators, ir_version=9), target / "model.onnx")
    np.save(target / "embeddings.npy", graph.weight("embed_tokens").astype(np.float16))
    shutil.copy(checkpoint / "tokenizer.json", target)

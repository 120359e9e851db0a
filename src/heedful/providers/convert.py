"""A Llama checkpoint as a model for ONNX Runtime GenAI, whose own builder needs PyTorch.

Weights, and activations too, are rounded to 8 bits in small blocks. With one scale a row, as in
CTranslate2, SmolLM2's few huge activations flatten the rest, and its replies get worse.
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

    def layer(self, x: str, index: int, place: list[str]) -> str:
        name = f"layers.{index}"
        projected = self.linear(
            self.norm(x, f"{name}.input_layernorm"), *(f"{name}.self_attn.{part}_proj" for part in "qkv")
        )
        attended = self.op(
            "GroupQueryAttention",
            *(projected, "", "", *_memory("past_key_values", index), *place),
            more=_memory("present", index),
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
    """The graph gives only the last token's logits. The checkpoint is never whole in memory."""
    with (target / "weights.bin").open("wb") as data:
        graph = _Graph(checkpoint, data)
        config = graph.config
        width, layers = config["hidden_size"], config["num_hidden_layers"]
        head = width // config["num_attention_heads"]
        angles = np.outer(np.arange(CONTEXT), float(config["rope_theta"]) ** (-np.arange(0, head, 2) / head))
        rotation = [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
        length = graph.op("Cast", graph.op("Size", "attention_mask"), to=TensorProto.INT32)
        last = graph.op("Sub", length, graph.constant(np.ones(1, np.int32)))
        x = graph.op("Gather", graph.constant(graph.weight("embed_tokens").astype(np.float16)), "input_ids")
        x = graph.op("Cast", x, to=TensorProto.FLOAT)
        for index in range(layers):
            x = graph.layer(x, index, [last, length, *rotation])
        x = graph.op("Gather", x, graph.op("Constant", value_ints=[-1]), axis=1)
        graph.linear(graph.norm(x, "norm"), "embed_tokens")
        graph.nodes[-1].output[0] = "logits"

    def value(name: str, shape: Any, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    def memory(prefix: str) -> list[onnx.ValueInfoProto]:
        shape = ["batch", config["num_key_value_heads"], "context", head]
        return [value(name, shape) for index in range(layers) for name in _memory(prefix, index)]

    inputs = [
        value("input_ids", ["batch", "new"], TensorProto.INT64),
        value("attention_mask", ["batch", "all"], TensorProto.INT64),
        *memory("past_key_values"),
    ]
    outputs = [value("logits", ["batch", 1, config["vocab_size"]]), *memory("present")]
    body = helper.make_graph(graph.nodes, "llama", inputs, outputs, graph.constants)
    operators = [helper.make_opsetid("", 18), helper.make_opsetid(_FUSED, 1)]
    onnx.save(helper.make_model(body, opset_imports=operators, ir_version=9), target / "model.onnx")
    (target / "genai_config.json").write_text(json.dumps(_settings(config, head)), encoding="utf-8")
    shutil.copy(checkpoint / "tokenizer.json", target)


def _memory(prefix: str, layer: int) -> tuple[str, ...]:
    """GenAI's names for a layer's keys and values."""
    return f"{prefix}.{layer}.key", f"{prefix}.{layer}.value"


def _settings(config: dict[str, Any], head: int) -> dict[str, Any]:
    sizes = ("hidden_size", "num_attention_heads", "num_key_value_heads", "num_hidden_layers")
    decoder = {"filename": "model.onnx", "head_size": head, **{name: config[name] for name in sizes}}
    model = {
        "type": "llama",
        "context_length": CONTEXT,
        "vocab_size": config["vocab_size"],
        "decoder": decoder,
    }
    # The checkpoint pads with the token that ends a message, which GenAI would then mask out of a prompt.
    tokens = {"bos_token_id": config["bos_token_id"], "eos_token_id": 0, "pad_token_id": 0}
    return {"model": model | tokens, "search": {"past_present_share_buffer": True}}

"""OpenAI's Whisper checkpoints in CTranslate2's format. Its own converter needs PyTorch; this does not."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

FILES = ("model.safetensors", "config.json", "generation_config.json", "tokenizer.json")


def convert(checkpoint: Path, target: Path) -> None:
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    config, generation = (json.loads((checkpoint / name).read_text(encoding="utf-8")) for name in FILES[1:3])
    weights = {name.removeprefix("model."): array for name, array in load_file(checkpoint / FILES[0]).items()}
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _fill(spec, weights)

    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    tokens = sorted((ids := tokenizer.get_vocab()), key=ids.__getitem__)
    timestamps = [f"<|{0.02 * step:.2f}|>" for step in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens + timestamps)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="float16")
    spec.save(str(target))
    shutil.copy(checkpoint / "tokenizer.json", target)
    features = {"feature_size": config["num_mel_bins"]}
    (target / "preprocessor_config.json").write_text(json.dumps(features), encoding="utf-8")


def _fill(spec: Any, weights: dict[str, Any]) -> None:
    def linear(part: Any, *names: str) -> None:
        """Several names are stacked into one matrix. Whisper's key projections have no bias."""
        matrices = [weights[f"{name}.weight"] for name in names]
        biases = [
            weights.get(f"{name}.bias", np.zeros(len(matrix), matrix.dtype))
            for name, matrix in zip(names, matrices, strict=True)
        ]
        part.weight, part.bias = np.concatenate(matrices), np.concatenate(biases)

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(part: Any, name: str, *groups: str) -> None:
        norm(part.layer_norm, f"{name}_layer_norm")
        for projection, group in zip(part.linear, (*groups, "out"), strict=True):
            linear(projection, *(f"{name}.{member}_proj" for member in group.split()))

    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{side}.layers.{index}"
            attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]
    spec.decoder.scale_embeddings = False

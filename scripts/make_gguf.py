"""Prints the path of a SmolLM as a file for llama.cpp, made once from its makers' weights.

`3B` is SmolLM3, the LLM of the published benchmarks. The tests use SmolLM2 `135M`.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors import safe_open

from heedful import hub
from heedful.providers.embedded import download_checkpoint

_CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SMOLLM3_FILES = ("config.json", "tokenizer.json", *(f"model-0000{n}-of-00002.safetensors" for n in (1, 2)))


def model_file(size: str) -> Path:
    return hub.built(f"smollm-{size.lower()}-gguf", lambda to: _write(size, to / "model.gguf")) / "model.gguf"


def _write(size: str, path: Path) -> None:
    if third := size == "3B":
        checkpoint = hub.download("HuggingFaceTB/SmolLM3-3B", _SMOLLM3_FILES, None, "")[0].parent
    else:
        checkpoint = download_checkpoint(size)
    config, tokenizer = (json.loads((checkpoint / f"{n}.json").read_text()) for n in ("config", "tokenizer"))
    writer, heads = gguf.GGUFWriter(path, "smollm3" if third else "llama"), config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {t["id"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED for t in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe" if third else "smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds.get(index, gguf.TokenType.NORMAL) for index in range(len(ids))])
    writer.add_token_merges([" ".join(m) if third else m for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_CHAT)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for shard in sorted(checkpoint.glob("*.safetensors")):
        with safe_open(shard, "numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118 - not a dict
                array = tensors.get_tensor(name).astype(np.float32)
                if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
                    halves = array.reshape(-1, 2, config["hidden_size"] // heads // 2, array.shape[1])
                    array = halves.swapaxes(1, 2).reshape(array.shape)
                bits = "Q4_0" if third and "embed" not in name else "Q8_0"
                kind = gguf.GGMLQuantizationType[bits if array.ndim == 2 else "F32"]
                writer.add_tensor(
                    names.get_name(name, (".weight",)), gguf.quantize(array, kind), raw_dtype=kind
                )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    print(model_file(sys.argv[1].upper()))

"""llama.cpp's server on loopback, with SmolLM2. `python tests/llama_server.py 1.7B` prints a model's file."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import gguf
import httpx
import numpy as np
from safetensors import safe_open
from support import free_port, missing, until

from heedful import hub
from heedful.providers.embedded import download_checkpoint

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def model_file(size):
    return (
        hub.built(f"smollm2-{size.lower()}-gguf", lambda to: _write(size, to / "model.gguf")) / "model.gguf"
    )


def _write(size, path):
    checkpoint = download_checkpoint(size)
    config, tokenizer = (json.loads((checkpoint / f"{n}.json").read_text()) for n in ("config", "tokenizer"))
    writer, heads = gguf.GGUFWriter(path, "llama"), config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([3 if index in special else 1 for index in range(len(ids))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(checkpoint / "model.safetensors", "numpy") as tensors:
        for name in tensors.keys():  # noqa: SIM118 - not a dict
            array, target = tensors.get_tensor(name).astype(np.float32), names.get_name(name, (".weight",))
            if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
                halves = array.reshape(-1, 2, config["hidden_size"] // heads // 2, array.shape[1])
                array = halves.swapaxes(1, 2).reshape(array.shape)
            kind = gguf.GGMLQuantizationType["Q8_0" if array.ndim == 2 else "F32"]
            writer.add_tensor(target, gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(size="135M"):
    """Gives the URL, with its /v1."""
    if not (program := shutil.which("llama-server")):
        missing("llama-server is not on PATH")
    port = free_port()
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--offline",
        "-c",
        "4096",
        "-n",
        "40",
        "--temp",
        "0",
    ]

    def ready():
        assert server.poll() is None, "llama-server stopped"
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    with subprocess.Popen([program, "-m", model_file(size), *options], stderr=subprocess.DEVNULL) as server:
        try:
            until(ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


if __name__ == "__main__":
    print(model_file(sys.argv[1]))

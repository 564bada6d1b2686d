"""to_gguf.py REPOSITORY OUT.gguf [QUANTISED.gguf]: downloads a SmolLM2 model and writes it in llama.cpp's format.

The weights are widened to 32 bits, which a build without AVX2 runs several times faster than it does 16. With
QUANTISED.gguf, a file that ganger made, the weights are copied from there as they are.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

NORMAL, CONTROL, USER_DEFINED = 1, 3, 4


def write_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def write_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {token["id"]: CONTROL if token["special"] else USER_DEFINED for token in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds.get(n, NORMAL) for n in range(len(ids))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def tensors(safetensors: bytes) -> Iterator[tuple[str, np.ndarray]]:
    start = 8 + int.from_bytes(safetensors[:8], "little")
    header = json.loads(safetensors[8:start])
    header.pop("__metadata__", None)
    for name, info in header.items():
        if info["dtype"] != "BF16":
            sys.exit(f"{name} is {info['dtype']}, not BF16")
        low, high = info["data_offsets"]
        halves = np.frombuffer(safetensors[start + low : start + high], dtype=np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(info["shape"])


def interleaved(tensor: np.ndarray, heads: int) -> np.ndarray:
    """llama.cpp rotates neighbouring rows, where Transformers pairs each with one half a head away."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def download(repository: str, name: str) -> bytes:
    return Path(hf_hub_download(repository, name)).read_bytes()


def write_weights(writer: gguf.GGUFWriter, config: dict[str, Any], safetensors: bytes) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors(safetensors):
        heads = rotated.get(name.split(".")[-2])
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight",)), interleaved(tensor, heads) if heads else tensor
        )


def main(repository: str, out: str, quantised: str | None = None) -> None:
    config, writer = json.loads(download(repository, "config.json")), gguf.GGUFWriter(out, "llama")
    write_shape(writer, config)
    write_vocabulary(writer, config, json.loads(download(repository, "tokenizer.json")))
    if quantised:
        reader = gguf.GGUFReader(quantised)
        writer.add_chat_template(reader.fields["tokenizer.chat_template"].contents())
        for tensor in reader.tensors:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    else:
        write_weights(writer, config, download(repository, "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A SmolLM2 model (Apache-2.0, by Hugging Face), in the format that llama.cpp reads.

    python -m tests.support.small_model OUT.gguf [HuggingFaceTB/SmolLM2-1.7B-Instruct]

llama.cpp's own converter needs PyTorch, which is a large download for one plain Llama model.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _download(model, file):
    """By name, as a mirror of the hub may serve files that it cannot list."""
    return Path(hf_hub_download(model, file)).read_bytes()


def convert(target, model=NAME):
    config = json.loads(_download(model, "config.json"))
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, model, config)
    _add_weights(writer, model, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


def _add_tokenizer(writer, model, config):
    tokenizer = json.loads(_download(model, "tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(
        [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(_download(model, "tokenizer_config.json"))["chat_template"])


def _add_weights(writer, model, config):
    content = _download(model, "model.safetensors")
    data_start = 8 + int.from_bytes(content[:8], "little")
    tensors = json.loads(content[8:data_start])
    tensors.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in tensors.items():
        start, stop = (data_start + offset for offset in tensor["data_offsets"])
        upper_halves = np.frombuffer(content[start:stop], np.uint16)  # bfloat16
        weights = (upper_halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and not a head's two halves
            weights = (
                weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            )
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)


if __name__ == "__main__":
    convert(Path(sys.argv[1]), *sys.argv[2:])

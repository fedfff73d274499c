"""llama.cpp, through its own `llama-bench`."""

import json
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from bench.options import USER_CACHE

PROGRAM = USER_CACHE / "llama.cpp/bin/llama-bench"


def write_q4_0(config: Any, path: Path) -> None:
    """Random weights of a model's shapes. Every matrix is Q4_0, the tied head too."""
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    random, kind = np.random.default_rng(0), gguf.GGMLQuantizationType.Q4_0

    def add(name: str, *shape: int) -> None:
        if len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
        else:
            weight = random.standard_normal(shape, np.float32) * config.initializer_range
            writer.add_tensor(f"{name}.weight", gguf.quantize(weight, kind), raw_dtype=kind)

    width, inner = config.hidden_size, config.intermediate_size
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    layer = {
        "attn_norm": (width,),
        "attn_q": (queries, width),
        "attn_k": (keys, width),
        "attn_v": (keys, width),
        "attn_output": (width, queries),
        "ffn_norm": (width,),
        "ffn_gate": (inner, width),
        "ffn_up": (inner, width),
        "ffn_down": (width, inner),
    }
    if config.model_type == "qwen3":
        layer |= {"attn_q_norm": (config.head_dim,), "attn_k_norm": (config.head_dim,)}
    add("token_embd", config.vocab_size, width)
    add("output_norm", width)
    for index in range(config.num_hidden_layers):
        for name, shape in layer.items():
            add(f"blk.{index}.{name}", *shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def speed(
    program: Path,
    path: Path,
    threads: int,
    *,
    prompt: int = 0,
    decoded: int = 0,
    depth: int = 0,
    runs: int = 1,
) -> float:
    """Tokens a second: the median run, with flash attention or without, whichever is faster."""
    options = {"m": path, "t": threads, "p": prompt, "n": decoded, "d": depth, "r": runs}
    options |= {"fa": "0,1", "ngl": 0, "o": "json"}
    flags = [str(part) for name, value in options.items() for part in (f"-{name}", value)]
    result = subprocess.run([program, *flags], check=True, capture_output=True)
    return max(float(np.median(test["samples_ts"])) for test in json.loads(result.stdout))

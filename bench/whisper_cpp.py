"""Writes a Whisper of transformers in whisper.cpp's file format."""

import re
import struct
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from transformers.convert_slow_tokenizer import bytes_to_unicode

#: Each pattern of transformers' names becomes OpenAI's, in this order.
_NAMES = {
    r"\.layers\.": ".blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}
#: A file's type, for each type of its matrices. That of a quantized one includes its version.
_FILE_TYPES = {"F16": 1, "Q8_0": 2007, "Q4_0": 2002}


def _integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def write(model: Any, processor: Any, kind: str, path: Path) -> None:
    config, filters = model.config, processor.feature_extractor.mel_filters.T
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    spellings = processor.tokenizer.convert_ids_to_tokens(range(processor.tokenizer.eos_token_id))
    with path.open("wb") as file:
        file.write(b"lmgg")
        file.write(_integers(config.vocab_size, config.max_source_positions, config.d_model))
        file.write(_integers(config.encoder_attention_heads, config.encoder_layers))
        file.write(_integers(config.max_target_positions, config.d_model))
        file.write(_integers(config.decoder_attention_heads, config.decoder_layers))
        file.write(_integers(config.num_mel_bins, _FILE_TYPES[kind], *filters.shape))
        file.write(filters.astype(np.float32).tobytes() + _integers(len(spellings)))
        for spelling in spellings:
            file.write(_integers(len(spelling)) + bytes(map(byte_of.__getitem__, spelling)))
        for own_name, tensor in model.model.state_dict().items():
            name, values = own_name, tensor.numpy()
            for pattern, replacement in _NAMES.items():
                name = re.sub(pattern, replacement, name)
            is_matrix = values.ndim == 2 and "positional" not in name
            stored = gguf.GGMLQuantizationType[
                kind if is_matrix else "F16" if values.ndim == 3 else "F32"
            ]
            if "conv" in name and values.ndim == 1:
                values = values[:, None]
            file.write(_integers(values.ndim, len(name), stored, *reversed(values.shape)))
            file.write(name.encode() + gguf.quantize(values, stored).tobytes())

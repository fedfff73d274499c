"""llama.cpp, as `pip install llama-cpp-python` builds it for this CPU, through its C interface."""

import ctypes
import functools
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

#: The most tokens in a call, which is also its default.
BATCH = 512


@functools.cache
def _library() -> Any:
    try:
        import llama_cpp
    except ImportError:
        raise SystemExit("llama.cpp is missing: run `tools/setup.sh llama`") from None
    llama_cpp.llama_backend_init()
    llama_cpp._logger.set_verbose(False)
    return llama_cpp


def _write_floats(model: Any, path: Path) -> None:
    config = model.config
    writer = gguf.GGUFWriter(path, config.model_type, use_temp_file=True)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    architecture = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen3": gguf.MODEL_ARCH.QWEN3}
    names = gguf.get_tensor_name_map(architecture[config.model_type], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().float()
        # Its Llama rotates neighbouring pairs, where transformers' pairs a head's two halves.
        if config.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        writer.add_tensor(str(names.get_name(name, (".weight",))), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(model: Any, kind: str, path: Path) -> None:
    """A Llama or a Qwen3 of transformers. In "Q4_0", every matrix is that, the tied head too."""
    library = _library()
    settings = library.llama_model_quantize_default_params()
    settings.ftype, settings.pure = getattr(library, f"LLAMA_FTYPE_MOSTLY_{kind}"), kind == "Q4_0"
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        floats = Path(folder, "floats.gguf")
        _write_floats(model, floats)
        if library.llama_model_quantize(bytes(floats), bytes(path), ctypes.byref(settings)) != 0:
            raise SystemExit(f"llama.cpp could not write {path}")


class Model:
    def __init__(self, path: Path) -> None:
        library = _library()
        self.handle = library.llama_model_load_from_file(
            bytes(path), library.llama_model_default_params()
        )
        self.vocabulary = library.llama_vocab_n_tokens(library.llama_model_get_vocab(self.handle))


class Context:
    """It starts out having read `depth` tokens, and each call goes on from there."""

    def __init__(self, model: Model, depth: int = 0, *, flash_attention: bool = False) -> None:
        self._library, self._model, self._depth = _library(), model, depth
        settings = self._library.llama_context_default_params()
        settings.n_ctx, settings.n_batch = depth + BATCH, BATCH
        settings.flash_attn_type = int(flash_attention)
        settings.n_threads = settings.n_threads_batch = len(os.sched_getaffinity(0))
        self._handle = self._library.llama_init_from_model(model.handle, settings)
        for first in range(0, depth, BATCH):
            self._read(range(first, min(first + BATCH, depth)))

    def _read(self, tokens: Sequence[int], *, scores_all: bool = False) -> None:
        library = self._library
        array = (library.llama_token * len(tokens))(*tokens)
        wanted = (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
        batch = library.llama_batch_get_one(array, len(tokens))
        if scores_all:
            batch.logits = wanted
        if library.llama_decode(self._handle, batch) != 0:
            raise SystemExit("llama.cpp could not read its tokens")
        library.llama_synchronize(self._handle)

    def _rewind(self) -> None:
        self._library.llama_memory_seq_rm(
            self._library.llama_get_memory(self._handle), 0, self._depth, -1
        )

    def speed(self, calls: int, tokens: int, threads: int) -> float:
        """Tokens a second, without sampling, as its own llama-bench measures."""
        self._library.llama_set_n_threads(self._handle, threads, threads)
        self._rewind()
        start = time.perf_counter()
        for call in range(calls):
            self._read(range(call, call + tokens))
        return calls * tokens / (time.perf_counter() - start)

    def logits(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        self._rewind()
        self._read(tokens, scores_all=True)
        found = self._library.llama_get_logits(self._handle)
        return np.ctypeslib.as_array(found, (len(tokens), self._model.vocabulary)).copy()

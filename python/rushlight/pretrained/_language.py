"""Causal language models."""

import functools
import sys
from typing import Any

import torch
import transformers
from torch import Tensor

from rushlight._errors import Error
from rushlight._tokenizer import Tokenizer
from rushlight.pretrained import _cache, _chat, _head, _settings
from rushlight.pretrained._task import (
    CACHE_DTYPES,
    Method,
    Request,
    Task,
    explained,
    load_model,
    load_tokenizer,
    traced,
)

USUAL_CONTEXT = 4096

#: Texts on which our tokenizer must agree with the model's before a file is written.
_PROBES = (
    "Hello, world! It's 2024, and we'll pay $1,234.50.",
    "  two spaces,\ttabs\r\n\n and a trailing one ",
    "Grüße, Привет, 你好, مرحبا, नमस्ते, e\u0301 \U0001f469\u200d\U0001f680",
)


def export(request: Request, config: Any) -> Task:
    architecture = (config.architectures or [config.model_type])[0]
    context = _context(request, config)
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    _check_tokenizer(tokenizer, Tokenizer(tokenizer_json))
    model = load_model(transformers.AutoModelForCausalLM, request.name)
    sampling = _sampling(request, model.generation_config)
    for module in model.modules():
        if getattr(module, "rope_type", None) in ("dynamic", "longrope"):
            module.rope_type = "default"  # It keeps its frequencies, and stops looking at lengths.
    try:
        if request.rounds_weights:
            with explained("it does not run"):
                _head.centre_head(model, tokenizer, context)
        step = traced_step(model, context, CACHE_DTYPES[request.cache])
    except Error as error:
        raise Error(f"the architecture {architecture} is not supported: {error}") from error

    ends = sampling.get("eos_token_id", [])
    settings = {
        "task": "text generation",
        "context": context,
        "stop_tokens": sorted({*ends, tokenizer.eos_token_id} - {None}),
        "sampling": sampling,
        "chat": _chat.chat_format(tokenizer),
    }
    return Task({"step": step}, settings, tokenizer_json)


def _context(request: Request, config: Any) -> int:
    limit = getattr(config, "max_position_embeddings", None) or sys.maxsize
    wanted = request.context or min(USUAL_CONTEXT, limit)
    # Up to these lengths, a window hides nothing and the frequencies of positions stay as they are.
    rope = getattr(config, "rope_parameters", None) or {}
    limits = {
        name: getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")
    }
    if rope.get("rope_type") == "longrope":
        limits["longrope"] = rope["original_max_position_embeddings"]
    for name, length in limits.items():
        if length and length < wanted and request.context is None:
            _chat.warn(f"the context is {length} tokens, since {name} is not supported beyond that")
        limit = min(limit, length or limit)
    if request.context is not None and request.context > limit:
        raise Error(f"context: expected at most this model's {limit}, found {request.context}")
    return int(min(wanted, limit))


def _sampling(request: Request, usual: Any) -> dict[str, Any]:
    """The "sampling" of a file's settings."""
    own = (*_settings.SAMPLING, *_settings.LENGTHS, *_settings.OF_THE_PROMPT)
    settings = {"temperature": 1, "top_k": 50} | _settings.applied_settings(request, usual, own)
    if not settings.pop("do_sample", False):
        settings["temperature"] = 0
    return settings


def _check_tokenizer(theirs: Any, ours: Tokenizer) -> None:
    specials = filter(None, (theirs.bos_token, theirs.eos_token, theirs.pad_token))
    for text in (*_PROBES, " a".join(specials)):
        if ours.encode(text) != theirs(text)["input_ids"]:
            raise Error(f"{type(theirs).__name__} does not follow its tokenizer.json on {text!r}")


def _step(model: Any, /, cache: Any, tokens: Tensor, position: Tensor, **_parts: Any) -> Any:
    return model.forward(**_cache.step_arguments(cache, tokens, position), logits_to_keep=1).logits[
        :, -1
    ]


def traced_step(model: Any, context: int, dtype: torch.dtype) -> torch.export.ExportedProgram:
    """Raises Error if the model gives other logits through our cache than through its own."""
    tokens = torch.arange(7)[None] * 7 % model.get_input_embeddings().num_embeddings
    with explained("it does not run on a plain cache of keys and values"), torch.no_grad():
        own = model(input_ids=tokens, use_cache=True)
        trial = _cache.stores_like(own.past_key_values, tokens.shape[1], torch.float32)
        _step(model, trial, tokens[:, :4], torch.tensor(0))
        found, expected = _step(model, trial, tokens[:, 4:], torch.tensor(4)), own.logits[:, -1]
    if not (found - expected).abs().max() <= 1e-3 * expected.abs().max():
        raise Error("it gives other results on a plain cache of keys and values")
    stores = _cache.stores_like(own.past_key_values, context, dtype)
    # With the model's parts as the method's own, modules keep the names that users know.
    method = Method(functools.partial(_step, model), cache=stores, **dict(model.named_children()))
    return traced(method, *_cache.step_example(context))

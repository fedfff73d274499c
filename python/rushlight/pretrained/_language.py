"""Causal language models."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor

from rushlight._errors import Error
from rushlight._tokenizer import Tokenizer
from rushlight.pretrained import _cache, _chat, _context, _head, _samples, _settings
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

#: Texts on which our tokenizer must agree with the model's before a file is written.
_PROBES = (
    "Hello, world! It's 2024, and we'll pay $1,234.50.",
    "  two spaces,\ttabs\r\n\n and a trailing one ",
    "Grüße, Привет, 你好, مرحبا, नमस्ते, e\u0301 \U0001f469\u200d\U0001f680",
)


def export(request: Request, config: Any) -> Task:
    architecture = (config.architectures or [config.model_type])[0]
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    _check_tokenizer(tokenizer, Tokenizer(tokenizer_json))
    model = load_model(transformers.AutoModelForCausalLM, request.name)
    sampling = _sampling(request, model.generation_config)
    with _supporting(architecture):
        cache = _checked_cache(model)
    context = _context.chosen_context(model, cache, request.context)
    with _supporting(architecture):
        _check_last_position(model, context)
        if request.rounds_weights:
            with explained("it does not run"):
                _head.centre_head(model, tokenizer, context)
        step = _traced_step(
            model, _cache.stores_like(cache, context, CACHE_DTYPES[request.cache]), context
        )

    ends = sampling.get("eos_token_id", [])
    settings = {
        "task": "text generation",
        "context": context,
        "stop_tokens": sorted({*ends, tokenizer.eos_token_id} - {None}),
        "sampling": sampling,
        "chat": _chat.chat_format(tokenizer),
    }
    return Task({"step": step}, settings, tokenizer_json, {"step": _reading(tokenizer, context)})


def _reading(tokenizer: Any, context: int) -> list[tuple[Tensor, ...]]:
    """Calls of `step` that read `_samples.TEXT`. Each gives the logits after its last token."""
    stride = 3
    tokens = torch.tensor([tokenizer(_samples.TEXT)["input_ids"][: min(context // 2, 192)]])
    starts = range(0, tokens.shape[1], stride)
    return [(tokens[:, start : start + stride], torch.tensor(start)) for start in starts]


@contextlib.contextmanager
def _supporting(architecture: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"the architecture {architecture} is not supported: {error}") from error


def _sampling(request: Request, usual: Any) -> dict[str, Any]:
    """The "sampling" of a file's settings."""
    own = (
        *_settings.PROCESSORS,
        *_settings.SAMPLING,
        *_settings.LENGTHS,
        *_settings.OF_THE_PROMPT,
        "stop_strings",
    )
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


def _agree(found: Tensor, expected: Tensor) -> bool:
    return bool((found - expected).abs().max() <= 1e-3 * expected.abs().max())


def _trial_tokens(model: Any) -> Tensor:
    return torch.arange(7)[None] * 7 % int(model.get_input_embeddings().num_embeddings)


@torch.no_grad()
def _checked_cache(model: Any) -> Any:
    """The model's own cache. Raises Error if it gives other logits through ours."""
    tokens = _trial_tokens(model)
    with explained("it does not run on a plain cache of keys and values"):
        own = model(input_ids=tokens, use_cache=True)
        trial = _cache.stores_like(own.past_key_values, tokens.shape[1], torch.float32)
        _step(model, trial, tokens[:, :4], torch.tensor(0))
        found = _step(model, trial, tokens[:, 4:], torch.tensor(4))
    if not _agree(found, own.logits[:, -1]):
        raise Error("it gives other results on a plain cache of keys and values")
    return own.past_key_values


@torch.no_grad()
def _check_last_position(model: Any, context: int) -> None:
    """Raises Error if the model has a window or a limit that `chosen_context` did not find.

    Reading a whole context would take minutes, so both caches are filled with copies of one token.
    The first copy's values outweigh all others, which shows whether the model still attends to it.
    """
    past = context - 2  # The context's last token is never read.
    tokens = _trial_tokens(model)
    with explained(f"it does not run on {context} tokens; try a smaller context"):
        own = model(input_ids=tokens[:, 1:2], use_cache=True).past_key_values
        trial: Any = _cache.stores_like(own, 1, torch.float32)
        for index, (layer, store) in enumerate(zip(own.layers, trial, strict=True)):
            store.keys, store.values = (
                each.expand(-1, -1, context, -1) for each in (layer.keys, layer.values)
            )
            layer.values = layer.values * past
            own.update(store.keys[:, :, 1:past], store.values[:, :, 1:past], index)
        expected = model(input_ids=tokens[:, 2:3], past_key_values=own).logits[:, -1]
        del own  # One full cache at a time.
        for store in trial:
            store.keys, store.values = store.keys.contiguous(), store.values.contiguous()
            store.values[:, :, 0] *= past
        found = _step(model, trial, tokens[:, 2:3], torch.tensor(past))
    if not _agree(found, expected):
        raise Error(
            f"after {past} tokens it gives other results on a plain cache of keys and values, as "
            "if it had a window; try a smaller context"
        )


def _traced_step(model: Any, stores: Any, context: int) -> torch.export.ExportedProgram:
    # With the model's parts as the method's own, modules keep the names that users know.
    method = Method(functools.partial(_step, model), cache=stores, **dict(model.named_children()))
    return traced(method, *_cache.step_example(context))

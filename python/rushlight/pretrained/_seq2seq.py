"""Text models with an encoder and a decoder, such as T5 and BART.

`encode` leaves each layer's keys and values of the prompt in state, which `step` attends to.
"""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.cache_utils import Cache, DynamicLayer, EncoderDecoderCache
from transformers.models.auto import modeling_auto as auto

from rushlight._errors import Error
from rushlight._generator import Generator
from rushlight.pretrained import _cache, _language, _samples
from rushlight.pretrained._task import (
    CACHE_DTYPES,
    SCORE,
    Method,
    Request,
    Task,
    explained,
    kl_floor,
    load_model,
    load_tokenizer,
    quiet,
    traced,
)

#: For a model whose positions are relative, and so have no end.
_DEFAULT_CONTEXT = 2048
_MOST_BEAMS = 64
_BEAM_SETTINGS = ("num_beams", "length_penalty", "early_stopping", "renormalize_logits")
_SIDES = ("keys", "values")
_FITTED_TEXTS = 24
_JUDGED_TEXTS = 4
_ANY = torch.export.Dim.DYNAMIC


def suits(config: Any) -> bool:
    return config.model_type in auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES and all(
        name.endswith(("ForConditionalGeneration", "MTModel", "WithLMHeadModel"))
        for name in config.architectures or ()
    )


def _decode(model: Any, tokens: Tensor, frames: Tensor, cache: Any = None) -> Any:
    return model(
        encoder_outputs=transformers.modeling_outputs.BaseModelOutput(frames),  # type: ignore[arg-type]
        decoder_input_ids=tokens,
        past_key_values=cache,
        use_cache=True,
    )


def _encode(model: Any, source: Any, tokens: Tensor) -> Tensor:
    frames = model.get_encoder()(input_ids=tokens).last_hidden_state
    # The decoder's first step computes the keys and values. The compiler drops the rest of it.
    cache = _decode(model, torch.zeros(1, 1, dtype=torch.int64), frames).past_key_values
    for layer, store in zip(cache.cross_attention_cache.layers, source.layers, strict=True):
        for side in _SIDES:
            parts = [part[:, :, : tokens.shape[1]] for part in _cache.parts_of(store, side)]
            _cache.store(parts, getattr(layer, side))
    source.length.fill_(tokens.shape[1])
    return frames  # type: ignore[no-any-return]


def _step(
    layout: _cache.CacheLayout,
    context: int,
    width: int,
    /,
    tokens: Tensor,
    position: Tensor,
    **parts: Any,
) -> Any:
    source, beams = parts["source"], tokens.shape[0]
    length = source.length.item()
    torch._check(length >= 1)
    torch._check(length <= context)
    layers: list[Any] = [DynamicLayer() for _ in source.layers]  # type: ignore[no-untyped-call]
    for layer, store in zip(layers, source.layers, strict=True):
        for side in _SIDES:
            filled = [part.narrow(2, 0, length) for part in _cache.parts_of(store, side)]
            setattr(layer, side, _cache.stored(filled, torch.float32).expand(beams, -1, -1, -1))
        layer.is_initialized = True
        layer.get_seq_length = lambda: 1  # The cache only asks whether it is empty.

    def decode(cache: Any, _positions: Tensor) -> tuple[Tensor, Any]:
        # With the keys and values at hand, the decoder reads only the shape of the frames.
        frames = torch.zeros(()).expand(beams, length, width)
        both = EncoderDecoderCache(cache, Cache(layers=layers))
        return _decode(parts["model"], tokens, frames, both).logits[:, -1], cache

    return layout.read(parts, position, 1, context, decode)


def _reorder(context: int, /, cache: nn.Module, parents: Tensor, length: Tensor) -> Tensor:
    count: Any = length.item()
    torch._check(count >= 1)
    torch._check(count <= context)
    for state in cache.buffers():
        filled = state.narrow(2, 0, count)
        filled.copy_(filled.index_select(0, parents))
    return length.clone()


def _score(model: Any, source: Tensor, tokens: Tensor) -> Any:
    """The logits after each token of an answer."""
    return model(input_ids=source, decoder_input_ids=tokens, use_cache=False).logits[0]


def _chosen_context(request: Request, config: Any) -> int:
    limit = getattr(config, "max_position_embeddings", None)
    if request.context and limit and request.context > limit:
        raise Error(f"context: expected at most this model's {limit}, found {request.context}")
    return int(request.context or limit or _DEFAULT_CONTEXT)


def _language_token(tokenizer: Any, code: str) -> int:
    if code not in tokenizer.get_added_vocab():
        raise Error(f"expected the token of a language, such as 'fra_Latn'; found {code!r}")
    return int(tokenizer.get_added_vocab()[code])


def _settings_of(request: Request, usual: Any, tokenizer: Any, context: int) -> dict[str, Any]:
    if request.beams is not None:
        usual.num_beams = request.beams
    if request.target_language is not None:
        usual.forced_bos_token_id = _language_token(tokenizer, request.target_language)
    elif hasattr(tokenizer, "src_lang") and usual.forced_bos_token_id is None:
        warnings.warn("it will pick a language itself; --target-language names one", stacklevel=2)
    beams = usual.num_beams or 1
    if beams > _MOST_BEAMS:
        raise Error(f"beams: expected at most {_MOST_BEAMS}, found {beams}")
    searches = beams > 1 and not usual.do_sample and (usual.num_beam_groups or 1) == 1
    own = _BEAM_SETTINGS if searches else ()
    sampling = _language.sampling_of(request, usual, own)
    start = usual.decoder_start_token_id
    start = usual.bos_token_id if start is None else start
    if not isinstance(start, int):
        raise Error(f"expected one decoder_start_token_id in its settings, found {start!r}")
    return {
        "task": "text generation",
        "context": context,
        "decoder_start": start,
        "beams": sampling.pop("num_beams", None),
        "stop_tokens": sampling.get("eos_token_id") or [tokenizer.eos_token_id],
        "sampling": sampling,
        "chat": {"problem": "it has an encoder, and no chat template"},
    }


def _methods_of(model: Any, context: int, beams: int, dtype: torch.dtype) -> dict[str, Any]:
    prompt = torch.ones(1, 5, dtype=torch.int64)
    with quiet(), explained("it does not run"):
        frames = model.get_encoder()(input_ids=prompt).last_hidden_state.expand(beams, -1, -1)
        earlier, later = (
            _decode(model, prompt[:, :count].expand(beams, -1), frames).past_key_values
            for count in (1, 2)
        )
    layout = _cache.CacheLayout(earlier.self_attention_cache, later.self_attention_cache, 1)
    if layout.is_carried or any(rows.dim != 2 for rows in layout.rows.values()):
        raise Error("its decoder keeps more than keys and values")
    source = nn.Module()
    # With a spare row, the filled part is never the whole, which torch would trace apart.
    source.layers = _cache.stores_like(later.cross_attention_cache, context + 1, dtype)
    source.register_buffer("length", length := torch.tensor(0))
    states = layout.states(context, dtype)
    step = functools.partial(_step, layout, context, frames.shape[-1])
    methods = {
        "encode": traced(
            Method(_encode, model=model, source=source),
            {"tokens": prompt},
            {"tokens": {1: _ANY(min=1, max=context)}},
        ),
    }
    length.fill_(3)
    tokens = torch.zeros(beams, 1, dtype=torch.int64)
    methods["step"] = traced(
        Method(step, model=model, source=source, **states),
        {"tokens": tokens, "position": torch.tensor(0)},
    )
    length.zero_()
    if beams > 1:
        methods["reorder"] = traced(
            Method(functools.partial(_reorder, context), cache=states["cache"]),
            {"parents": tokens[:, 0], "length": torch.tensor(1)},
        )
    return methods


def _check(task: Task, model: Any, prompt: list[int], cache: str) -> None:
    """The traced steps, in PyTorch, must give what the model gives with its own cache."""
    beams, context = task.settings["beams"] or 1, task.settings["context"]
    source = torch.tensor([prompt[:context]])
    answer = torch.tensor([[task.settings["decoder_start"], *prompt[:3]]])
    programs: Any = task.methods
    encode, step = (programs[name].module(check_guards=False) for name in ("encode", "step"))
    encode(tokens=source)
    found = [
        step(tokens=token.expand(beams, 1), position=torch.tensor(position))[-1]
        for position, token in enumerate(answer[0])
    ]
    # The file's state starts as zeros. The rest of it has not been touched, and takes no memory.
    step.source.length.zero_()
    for name, state in step.named_buffers():
        if name.startswith(("source.layers.", "cache.")):
            state[:, :, : max(source.shape[1], answer.shape[1])].zero_()
    frames, output, rows = model.get_encoder()(input_ids=source).last_hidden_state, None, []
    for token in answer[0]:
        output = _decode(model, token.view(1, 1), frames, output and output.past_key_values)
        rows.append(output.logits[0, -1])
    expected = torch.stack(rows)
    share = 1e-3 if cache == "fp32" else 0.1
    if not (torch.stack(found) - expected).abs().max() <= share * expected.abs().max():
        raise Error("its decoder gives other logits once it is traced")


def _accuracy_options(request: Request, task: Task, tokenizer: Any) -> dict[str, Any]:
    """The weights are fitted to the model's own answers, and to the prompts as answers."""
    settings, methods = task.settings, dict(task.methods)
    del methods[SCORE]
    exact = Generator(replace(task, methods=methods).compiled())

    def sample(text: str) -> tuple[Tensor, Tensor]:
        prompt = tokenizer(text, truncation=True, max_length=min(96, settings["context"]))
        ids = prompt["input_ids"]
        answer = [settings["decoder_start"], *exact.generate(ids, max_tokens=24).tokens, *ids]
        return torch.tensor([ids]), torch.tensor([answer[: settings["context"]]])

    samples = [sample(text) for text in _samples.passages(_FITTED_TEXTS + _JUDGED_TEXTS)]
    accuracy = request.with_users_samples(
        {SCORE: samples[:_FITTED_TEXTS]}, {SCORE: samples[_FITTED_TEXTS:]}
    )
    # The encoder's results are not logits.
    if isinstance(accuracy["validation"], Mapping) and accuracy["validation"].keys() == {SCORE}:
        accuracy |= kl_floor(request)
    return accuracy


@torch.no_grad()
def export(request: Request, config: Any) -> Task:
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    if request.source_language is not None:
        _language_token(tokenizer, request.source_language)
        if not hasattr(tokenizer, "src_lang"):
            raise Error(f"source_language: {type(tokenizer).__name__} has none to choose")
        tokenizer.src_lang = request.source_language
        tokenizer_json = tokenizer.backend_tokenizer.to_str()
    _language.check_tokenizer(tokenizer, tokenizer_json)
    model = load_model(transformers.AutoModelForSeq2SeqLM, request.name)
    context = _chosen_context(request, config)
    settings = _settings_of(request, model.generation_config, tokenizer, context)
    with _language.supporting(type(model).__name__):
        methods = _methods_of(model, context, settings["beams"] or 1, CACHE_DTYPES[request.cache])
        task = Task(methods, settings, tokenizer_json)
        _check(task, model, tokenizer(_samples.passages(1)[0][:100])["input_ids"], request.cache)
        if not request.wants_samples:
            return task
        lengths = {1: _ANY(min=2, max=context)}
        methods[SCORE] = traced(
            Method(_score, model=model),
            {
                name: torch.ones(1, 4 + i, dtype=torch.int64)
                for i, name in enumerate(("source", "tokens"))
            },
            {"source": lengths, "tokens": lengths},
        )
    return replace(
        task, accuracy_options=functools.partial(_accuracy_options, request, task, tokenizer)
    )

"""Causal language models."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import transformers

from rushlight._errors import Error
from rushlight._job import WithTensors
from rushlight._tokenizer import Tokenizer
from rushlight.pretrained import (
    _cache,
    _chat,
    _context,
    _head,
    _methods,
    _settings,
    _texts,
    _tool_format,
    _weights,
)
from rushlight.pretrained._causal import CausalModel
from rushlight.pretrained._task import (
    CACHE_DTYPES,
    SCORE,
    Request,
    Task,
    explained,
    load_model,
    load_tokenizer,
    quiet,
)

#: Texts on which our tokenizer must agree with the model's before a file is written.
_PROBES = (
    "Hello, world! It's 2024, and we'll pay $1,234.50.",
    "  two spaces,\ttabs\r\n\n and a trailing one ",
    "Grüße, Привет, 你好, مرحبا, नमस्ते, e\u0301 \U0001f469\u200d\U0001f680",
)


@torch.no_grad()
def export(request: Request, config: Any) -> Task:
    architecture = (config.architectures or [config.model_type])[0]
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    check_tokenizer(tokenizer, tokenizer_json)
    stock = _load(request.name, config)
    sampling = sampling_of(request, stock.generation_config)
    context = _context.chosen_context(stock, request.context)
    with supporting(architecture):
        with quiet(), explained("it does not run"):
            model = CausalModel(stock)
            if request.schemes:
                _head.centre_head(stock, tokenizer, context)
        found = _methods.checked_methods(
            model, context, CACHE_DTYPES[request.cache], may_shorten=request.context is None
        )
    context = found.tracer.context
    tensors = _weights.locate(found.steps["step"].parameters, request.folder)
    tensors |= {name: _weights.zeros_like(state) for name, state in found.tracer.states().items()}

    ends = sampling.get("eos_token_id", [])
    settings = {
        "task": "text generation",
        "context": context,
        "stop_tokens": sorted({*ends, tokenizer.eos_token_id} - {None}),
        "sampling": sampling,
        "chat": _chat.chat_format(tokenizer),
        "tools": _tool_format.tool_format(tokenizer),
    }
    if found.tracer.layout.is_carried:
        settings["carried"] = f"{_cache.CARRIED}."
    if found.reads_prompts_whole:
        settings["reads_prompts_whole"] = True
    steps = dict(found.steps)
    # With a method to share its state, a static layer could not be calibrated.
    if request.schemes and not request.is_static and (score := _methods.scoring_method(found)):
        steps[SCORE] = score
        # Only then is it the same graph as `step`, but for the logits that it keeps.
        settings["speculates"] = "prefill" not in steps and 2 in score.lengths
    methods = {name: WithTensors(step.program, tensors) for name, step in steps.items()}
    name = SCORE if SCORE in steps else next(iter(steps))
    reader = _texts.Reader(name, steps[name].lengths, context, not found.reads_prompts_whole)
    task = Task(methods, settings, tokenizer_json)
    return replace(
        task, accuracy_options=partial(_texts.accuracy_options, request, task, tokenizer, reader)
    )


def _load(name: str, config: Any) -> Any:
    # transformers has to convert a checkpoint that is quantized, or is in another kind of file.
    is_plain = not any(
        getattr(each, "quantization_config", None) or getattr(each, "transformers_weights", None)
        for each in (config, config.get_text_config())
    )
    with explained("cannot load its weights"):
        weights = _weights.state_dict_of(name) if is_plain else None
    if weights is None:
        return load_model(transformers.AutoModelForCausalLM, name)
    loader: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    if loader.config_class is config.sub_configs.get("text_config"):
        config = config.get_text_config()
    usual = _settings.generation_config_of(name)
    model = load_model(loader, None, config=config, state_dict=weights, generation_config=usual)
    _weights.read_buffers(model)
    return model


@contextlib.contextmanager
def supporting(architecture: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"the architecture {architecture} is not supported: {error}") from error


def sampling_of(request: Request, usual: Any, more: tuple[str, ...] = ()) -> dict[str, Any]:
    """The "sampling" of a file's settings. `more` are further ones that are applied."""
    own = (
        *_settings.PROCESSORS,
        *_settings.SAMPLING,
        *_settings.LENGTHS,
        *_settings.OF_THE_PROMPT,
        "stop_strings",
        *more,
    )
    settings = {"temperature": 1, "top_k": 50} | _settings.applied_settings(request, usual, own)
    if not settings.pop("do_sample", False):
        settings["temperature"] = 0
    return settings


def check_tokenizer(theirs: Any, tokenizer_json: str) -> None:
    ours = Tokenizer(tokenizer_json)
    specials = filter(None, (theirs.bos_token, theirs.eos_token, theirs.pad_token))
    for text in (*_PROBES, " a".join(specials)):
        if ours.encode(text) != theirs(text)["input_ids"]:
            raise Error(f"{type(theirs).__name__} does not follow its tokenizer.json on {text!r}")

"""Whisper. The encoder leaves each layer's keys and values in state that the decoder shares."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional as F
from transformers.cache_utils import Cache, DynamicLayer, EncoderDecoderCache
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from rushlight import _native
from rushlight._errors import Error
from rushlight.pretrained import _cache, _settings, _voice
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
    traced,
)

#: The generation settings that the decoder applies, beside those that every task does.
_OWN_SETTINGS = (
    *_settings.LENGTHS,
    *_settings.SAMPLING,
    "return_timestamps",
    "compression_ratio_threshold",
    "logprob_threshold",
    "no_speech_threshold",
)
#: Those that only Whisper's `generate` reads and that are not applied, with their neutral values.
_LACKING_SETTINGS = {"condition_on_prev_tokens": False, "forced_decoder_ids": None}
#: Their transcripts have a little over the 1,024 tokens that the decoder needs to be fitted.
_FITTED_WINDOWS = 16
_JUDGED_WINDOWS = 2


def _features(filters: Tensor, window: Tensor, hop: int, audio: Tensor) -> Tensor:
    spectrum = torch.stft(audio, len(window), hop, window=window, return_complex=True)
    power = torch.view_as_real(spectrum).square().sum(-1)[:, :-1]
    mel = (filters @ power).clamp(min=1e-10).log10()
    return (torch.maximum(mel, mel.max() - 8) / 4 + 1)[None]


def _encode(model: Any, heard: Any, features: Tensor) -> Any:
    frames = model.encoder(features).last_hidden_state
    for layer, store in zip(model.decoder.layers, heard, strict=True):
        attention = layer.encoder_attn
        for name, projection in (("keys", attention.k_proj), ("values", attention.v_proj)):
            heads = projection(frames).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
            _cache.store(_cache.parts_of(store, name), heads)
    return frames


def _step(
    layout: _cache.CacheLayout,
    context: int,
    /,
    tokens: Tensor,
    position: Tensor,
    **parts: Any,
) -> Any:
    layers: list[Any] = [DynamicLayer() for _ in parts["heard"]]  # type: ignore[no-untyped-call]
    for layer, store in zip(layers, parts["heard"], strict=True):
        for name in ("keys", "values"):
            setattr(layer, name, _cache.stored(_cache.parts_of(store, name), torch.float32))
        layer.is_initialized = True

    def decode(cache: Any, positions: Tensor) -> tuple[Tensor, Any]:
        hidden = (
            parts["model"]
            .decoder(
                input_ids=tokens,
                position_ids=positions[None],
                past_key_values=EncoderDecoderCache(cache, Cache(layers=layers)),
                # With its keys and values at hand, a layer only looks whether there are frames.
                encoder_hidden_states=torch.empty(0),
                use_cache=True,
            )
            .last_hidden_state
        )
        return parts["proj_out"](hidden[:, -1]), cache

    return layout.read(parts, position, tokens.shape[1], context, decode)


def _score(model: Any, proj_out: Any, features: Tensor, tokens: Tensor) -> Any:
    """The logits after each token of a transcript."""
    hidden = model(features, decoder_input_ids=tokens, use_cache=False).last_hidden_state
    return proj_out(hidden[0])


def _language_code(name: Any, languages: dict[str, int]) -> str:
    """From a name, a code or a token, such as "Dutch", "nl" or "<|nl|>"."""
    if isinstance(name, list) and len(name) == 1:  # One for each recording of a batch.
        [name] = name
    code = str(name).lower().strip("<|>")
    code = TO_LANGUAGE_CODE.get(code, code)
    known = list(languages) or ["en"]
    if code not in known:
        raise Error(f"its saved language: expected one of {', '.join(known)}; found {name!r}")
    return code


def _saved_prompt(
    usual: Any, config: Any, languages: dict[str, int], tasks: dict[str, int]
) -> tuple[Any, Any, Any]:
    """The language, the task, and any forced_decoder_ids that force something else."""
    language, task = getattr(usual, "language", None), getattr(usual, "task", None)
    if language is not None or task is not None:  # Either one overrules the older setting.
        return language, task, None
    forced = getattr(usual, "forced_decoder_ids", None)
    if forced is None:
        forced = getattr(config, "forced_decoder_ids", None)
    tokens = {token for _, token in forced or []}
    language = next((code for code, token in languages.items() if token in tokens), None)
    task = next((name for name, token in tasks.items() if token in tokens), None)
    others = tokens - {None, usual.no_timestamps_token_id, *languages.values(), *tasks.values()}
    return language, task, forced if others else None


def _generation_settings(request: Request, usual: Any, forced: Any) -> dict[str, Any]:
    usual = copy.copy(usual)
    usual.forced_decoder_ids = forced
    applied = _settings.applied_settings(
        request, usual, (*_settings.PROCESSORS, *_OWN_SETTINGS), _LACKING_SETTINGS
    )
    # Whisper's `generate` starts greedily whatever these two say. A list is a schedule of retries.
    applied.pop("do_sample", None)
    if isinstance(temperatures := applied.pop("temperature", None), list | tuple):
        applied["temperatures"] = temperatures
    return applied


def _decoding_settings(request: Request, usual: Any, config: Any) -> dict[str, Any]:
    if getattr(usual, "no_timestamps_token_id", None) is None:
        raise Error(
            "its generation_config.json lacks no_timestamps_token_id; copy its base model's"
        )
    languages: dict[str, int] = {}
    tasks: dict[str, Any] = {"transcribe": None}
    if getattr(usual, "is_multilingual", hasattr(usual, "lang_to_id")):
        languages = {name.strip("<|>"): token for name, token in usual.lang_to_id.items()}
        tasks = usual.task_to_id
    language, task, forced = _saved_prompt(usual, config, languages, tasks)
    if task is not None and task not in tasks:
        raise Error(f"its saved task: expected one of {', '.join(tasks)}; found {task!r}")
    generation = _generation_settings(request, usual, forced)
    if language is not None:
        generation["language"] = _language_code(language, languages)
    latest_start = getattr(usual, "max_initial_timestamp_index", None)
    end = usual.eos_token_id
    return {
        "start": usual.decoder_start_token_id,
        "end": end[0] if isinstance(end, list) else end,
        "no_times": usual.no_timestamps_token_id,
        "no_speech": usual.no_timestamps_token_id - 1,
        "first_times": (1500 if latest_start is None else latest_start) + 1,
        "never": generation.pop("suppress_tokens", []),
        "never_first": generation.pop("begin_suppress_tokens", []),
        "languages": languages,
        "transcribe": tasks["transcribe"],
        "translate": tasks["translate"] if task == "translate" else None,
        "generation": generation,
    }


def _spoken_sample(
    settings: dict[str, Any], tokenizer: Any, features: Any, seed: int
) -> tuple[Tensor, Tensor]:
    """A window with some speech, and its transcript. Every other one has timestamps."""
    rate, window = settings["sample_rate"], settings["window_samples"]
    audio, said = _voice.recording(seed, rate, window / rate * (0.4 if seed % 3 == 0 else 1))
    prompt = [settings["start"], settings["languages"].get("en"), settings["transcribe"]]
    tokens = [token for token in prompt if token is not None] + [settings["no_times"]] * (seed % 2)
    for sentence in said:
        words = tokenizer(f" {sentence.text}", add_special_tokens=False)["input_ids"]
        start, end = (
            settings["no_times"] + 1 + int(time * rate / settings["frame_samples"])
            for time in (sentence.start, sentence.end)
        )
        tokens += words if seed % 2 else [start, *words, end]
    return features(F.pad(audio, (0, window - len(audio)))), torch.tensor(
        [tokens[: settings["context"]]]
    )


def export(request: Request, config: Any) -> Task:
    with explained("cannot load its feature extractor's settings"):
        extractor = transformers.WhisperFeatureExtractor.from_pretrained(request.name)
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    _native.check_spellings(tokenizer_json)
    whole = load_model(transformers.WhisperForConditionalGeneration, request.name)
    context, dtype = config.max_target_positions, CACHE_DTYPES[request.cache]
    settings = {
        "task": "speech recognition",
        "decoding": "whisper",
        "sample_rate": extractor.sampling_rate,
        "window_samples": extractor.n_samples,
        "frame_samples": extractor.n_samples // config.max_source_positions,
        "mel_bins": config.num_mel_bins,
        "context": context,
        **_decoding_settings(request, whole.generation_config, config),
    }

    tokens, frames = torch.zeros(1, 2, dtype=torch.int64), torch.zeros(1, 1, config.d_model)
    earlier, later = (
        whole.model.decoder(each, encoder_hidden_states=frames, use_cache=True).past_key_values
        for each in (tokens[:, :1], tokens)
    )
    layout = _cache.CacheLayout(earlier.self_attention_cache, later.self_attention_cache, 1)
    heard = _cache.stores_like(later.cross_attention_cache, config.max_source_positions, dtype)
    filters = torch.tensor(extractor.mel_filters.T).float()
    features = functools.partial(
        _features, filters, torch.hann_window(extractor.n_fft), extractor.hop_length
    )
    methods = {
        "features": traced(Method(features), {"audio": torch.zeros(extractor.n_samples)}),
        "encoder": traced(
            Method(_encode, model=whole.model, heard=heard),
            {"features": torch.zeros(1, config.num_mel_bins, extractor.nb_max_frames)},
        ),
        "step": traced(
            Method(
                functools.partial(_step, layout, context),
                model=whole.model,
                proj_out=whole.proj_out,
                heard=heard,
                **layout.states(context, dtype),
            ),
            _cache.step_example(min(16, context // 2)),
            {"tokens": {1: torch.export.Dim.DYNAMIC(min=1, max=context)}},
        ),
    }
    if not request.wants_samples:
        return Task(methods, settings, tokenizer_json)
    methods[SCORE] = traced(
        Method(_score, model=whole.model, proj_out=whole.proj_out),
        {
            "features": torch.zeros(1, config.num_mel_bins, extractor.nb_max_frames),
            "tokens": tokens.repeat(1, 2),
        },
        {"tokens": {1: torch.export.Dim.DYNAMIC(min=2, max=context)}},
    )
    sample = functools.partial(_spoken_sample, settings, tokenizer, features)
    samples = [sample(seed) for seed in range(_FITTED_WINDOWS + _JUDGED_WINDOWS)]
    accuracy = request.with_users_samples(
        {SCORE: samples[:_FITTED_WINDOWS]}, {SCORE: samples[_FITTED_WINDOWS:]}
    )
    # The encoder's results are not logits.
    if isinstance(accuracy["validation"], Mapping) and accuracy["validation"].keys() == {SCORE}:
        accuracy |= kl_floor(request)
    return Task(methods, settings, tokenizer_json, accuracy.copy)

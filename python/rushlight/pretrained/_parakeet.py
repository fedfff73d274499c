"""Parakeet TDT."""

import functools
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.audio_utils import mel_filter_bank
from transformers.feature_extraction_utils import FeatureExtractionMixin

from rushlight import _native
from rushlight.pretrained import _settings, _voice
from rushlight.pretrained._task import (
    Method,
    Request,
    Task,
    explained,
    load_model,
    load_tokenizer,
    traced,
)

#: Attention's cost grows with the square of this, and the share that overlaps falls with it.
WINDOW_SECONDS = 60
#: Together they have twice the 1,024 frames that the encoder needs to be fitted.
_FITTED_SAMPLES, _SAMPLE_SECONDS = 16, 10
_USUAL_FEATURES: dict[str, Any] = {
    "sampling_rate": 16000,
    "hop_length": 160,
    "n_fft": 512,
    "win_length": 400,
    "preemphasis": 0.97,
}


def _features(spec: dict[str, Any], filters: Tensor, window: Tensor, audio: Tensor) -> Tensor:
    """transformers' features, without the last frame, which it masks. So no mask is needed."""
    if spec["preemphasis"] is not None:
        audio = torch.cat([audio[:1], audio[1:] - spec["preemphasis"] * audio[:-1]])
    spectrum = torch.stft(
        audio,
        spec["n_fft"],
        spec["hop_length"],
        len(window),
        window,
        pad_mode="constant",
        return_complex=True,
    )
    power = torch.view_as_real(spectrum).square().sum(-1)
    mel = torch.log(filters @ power + 2**-24)[:, :-1].T
    return ((mel - mel.mean(0)) / (mel.std(0) + 1e-5))[None]


def _encode(encoder: Any, encoder_projector: Any, features: Tensor) -> Any:
    return encoder_projector(encoder(features).last_hidden_state)


def _decoder_step(decoder: Any, token: Tensor, hidden: Tensor, cells: Tensor) -> tuple[Any, ...]:
    output, (hidden, cells) = decoder.lstm(decoder.embedding(token), (hidden, cells))
    return decoder.decoder_projector(output), hidden, cells


def _join(
    durations: Tensor, joint: Any, frame: Tensor, prediction: Tensor
) -> tuple[Tensor, Tensor]:
    logits = joint(prediction, frame)[0]
    count = len(durations)
    return logits[:, :-count].argmax(-1), durations[logits[:, -count:].argmax(-1)]


def _check_settings(request: Request, usual: Any, vocabulary_size: int) -> None:
    """`joint` picks each token itself, so no setting that changes the logits can be applied."""
    harmless = ["eos_token_id"]  # The text ends where the audio does.
    # Logits past the vocabulary belong to the durations, which `joint` never picks as tokens.
    if all(token >= vocabulary_size for token in usual.suppress_tokens or []):
        harmless.append("suppress_tokens")
    _settings.applied_settings(request, usual, harmless)


@torch.no_grad()
def _spoken_samples(model: Any, features: Any, rate: int, seeds: range) -> dict[str, list[Any]]:
    """For each method that has weights."""
    heard = [features(_voice.recording(seed, rate, _SAMPLE_SECONDS)[0]) for seed in seeds]
    frames = _encode(model.encoder, model.encoder_projector, heard[0])[0]
    config, steps, joins = model.config, [], []
    state = [torch.zeros(config.num_decoder_layers, 1, config.decoder_hidden_size)] * 2
    token = torch.tensor([[config.blank_token_id]])
    for frame in frames[:, None, None]:
        steps.append((token, *state))
        prediction, *after = _decoder_step(model.decoder, token, *state)
        joins.append((frame, prediction))
        best, _ = _join(torch.tensor(config.durations), model.joint, frame, prediction)
        if best != config.blank_token_id:
            token, state = best[None], after
    return {"encoder": heard, "decoder_step": steps, "joint": joins}


def front_end(request: Request, bins: int) -> tuple[Any, int, int]:
    """The function from samples to mel features, their rate, and how many make a frame."""
    with explained("cannot load its feature extractor's settings"):
        spec = _USUAL_FEATURES | FeatureExtractionMixin.get_feature_extractor_dict(request.name)[0]
    rate = spec["sampling_rate"]
    filters = mel_filter_bank(spec["n_fft"] // 2 + 1, bins, 0, rate / 2, rate, "slaney", "slaney")
    window = torch.hann_window(spec["win_length"], periodic=False)
    features = functools.partial(_features, spec, torch.tensor(filters.T).float(), window)
    return features, rate, spec["hop_length"]


def export(request: Request, config: Any) -> Task:
    bins = config.encoder_config.num_mel_bins
    features, rate, hop = front_end(request, bins)
    _, tokenizer_json = load_tokenizer(request.name)
    _native.check_spellings(tokenizer_json)
    model = load_model(transformers.ParakeetForTDT, request.name)
    _check_settings(request, model.generation_config, config.vocab_size)

    join = functools.partial(_join, torch.tensor(config.durations))
    width, layers = config.decoder_hidden_size, config.num_decoder_layers
    any_length = torch.export.Dim.DYNAMIC
    methods = {
        "features": traced(
            Method(features), {"audio": torch.zeros(10 * rate)}, {"audio": {0: any_length}}
        ),
        "encoder": traced(
            Method(_encode, encoder=model.encoder, encoder_projector=model.encoder_projector),
            {"features": torch.zeros(1, 10 * rate // hop, bins)},
            {"features": {1: any_length}},
        ),
        "decoder_step": traced(
            Method(_decoder_step, decoder=model.decoder),
            {
                "token": torch.zeros(1, 1, dtype=torch.int64),
                "hidden": torch.zeros(layers, 1, width),
                "cells": torch.zeros(layers, 1, width),
            },
        ),
        "joint": traced(
            Method(join, joint=model.joint),
            {"frame": torch.zeros(1, 1, width), "prediction": torch.zeros(1, 1, width)},
        ),
    }
    settings = {
        "task": "speech recognition",
        "decoding": "token-and-duration",
        "sample_rate": rate,
        "window_samples": WINDOW_SECONDS * rate,
        "frame_samples": hop * config.encoder_config.subsampling_factor,
        "mel_bins": bins,
        "layers": layers,
        "width": width,
        "blank": config.blank_token_id,
        "max_tokens_per_frame": config.max_symbols_per_step,
    }
    if not request.wants_samples:
        return Task(methods, settings, tokenizer_json)
    samples = functools.partial(_spoken_samples, model, features, rate)
    accuracy = request.with_users_samples(
        samples(range(_FITTED_SAMPLES)), samples(range(_FITTED_SAMPLES, _FITTED_SAMPLES + 1))
    )
    return Task(methods, settings, tokenizer_json, accuracy.copy)

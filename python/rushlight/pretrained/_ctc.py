"""Speech models that are trained with connectionist temporal classification."""

import functools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.feature_extraction_utils import FeatureExtractionMixin
from transformers.models.auto import modeling_auto as auto

from rushlight import _native
from rushlight._errors import Error
from rushlight.pretrained import _parakeet, _voice
from rushlight.pretrained._task import (
    Method,
    Request,
    Task,
    explained,
    load_model,
    load_tokenizer,
    traced,
)

#: Their training recordings are seldom longer, and their first layer takes 6 MiB for each second.
_WINDOW_SECONDS = 30
#: Twice what the encoder needs to be fitted.
_FITTED_FRAMES, _SAMPLE_SECONDS = 2048, 10


@dataclass(frozen=True)
class _FrontEnd:
    features: Callable[..., Tensor]
    #: Those of the file's settings that describe it.
    settings: dict[str, int]


def suits(config: Any) -> bool:
    head = auto.MODEL_FOR_CTC_MAPPING_NAMES.get(config.model_type)
    return head is not None and set(config.architectures or ()) <= {head}


def _normalized(normalizes: bool, audio: Tensor) -> Tensor:
    if normalizes:
        audio = (audio - audio.mean()) / (audio.var(correction=0) + 1e-7).sqrt()
    return audio[None].clone()


def _logits(model: Any, features: Tensor) -> Any:
    return model(features).logits[0]


def _front_end(request: Request, config: Any) -> _FrontEnd:
    with explained("cannot load its feature extractor's settings"):
        spec = FeatureExtractionMixin.get_feature_extractor_dict(request.name)[0]
    processor = spec.get("processor_class") or ""
    if processor.endswith("WithLM") and not request.ignores_unsupported_settings:
        raise Error(
            f"its {processor} decodes with an n-gram language model, which is not supported; "
            "--ignore-unsupported-settings decodes greedily"
        )
    if config.model_type == "parakeet_ctc":
        encoder = config.encoder_config
        features, rate, hop = _parakeet.front_end(request, encoder.num_mel_bins)
        frame = hop * encoder.subsampling_factor
        settings = {"sample_rate": rate, "frame_samples": frame, "mel_bins": encoder.num_mel_bins}
        return _FrontEnd(features, settings)
    kind = spec.get("feature_extractor_type", "Wav2Vec2FeatureExtractor")
    if kind != "Wav2Vec2FeatureExtractor" or not hasattr(config, "conv_stride"):
        raise Error(
            f"{config.model_type} with {kind} is not supported; expected a CTC model on raw "
            "samples, such as wav2vec2, or Parakeet CTC"
        )
    if getattr(config, "squeeze_factor", 1) > 1:  # Its code branches on the count of frames.
        raise Error(f"{config.model_type} with a squeeze_factor over 1 is not supported")
    frame = math.prod(config.conv_stride)
    if getattr(config, "add_adapter", False):
        frame *= config.adapter_stride**config.num_adapter_layers
    return _FrontEnd(
        functools.partial(_normalized, spec.get("do_normalize", True)),
        {"sample_rate": spec.get("sampling_rate", 16000), "frame_samples": frame},
    )


def _tokenizer(request: Request, vocabulary_size: int) -> tuple[Any, str]:
    """transformers' own, and a tokenizer.json that spells each token as that one does."""
    with explained("cannot load its tokenizer"):
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            request.name, trust_remote_code=False
        )
    kind = type(tokenizer).__name__
    if kind == "ParakeetTokenizer":
        return load_tokenizer(request.name)
    if kind != "Wav2Vec2CTCTokenizer":
        raise Error(f"expected a Wav2Vec2CTCTokenizer or a ParakeetTokenizer, found {kind}")
    tokens = []
    for index, token in enumerate(tokenizer.convert_ids_to_tokens(list(range(vocabulary_size)))):
        is_delimiter = token == tokenizer.word_delimiter_token
        text = tokenizer.replace_word_delimiter_char if is_delimiter else token
        # As added tokens, which unlike a vocabulary's may share a spelling.
        tokens.append({"id": index, "content": text.lower() if tokenizer.do_lower_case else text})
    model = {"type": "BPE", "vocab": {}, "merges": []}
    return tokenizer, json.dumps(
        {"model": model, "added_tokens": tokens, "decoder": {"type": "Fuse"}}
    )


def export(request: Request, config: Any) -> Task:
    front = _front_end(request, config)
    tokenizer, tokenizer_json = _tokenizer(request, config.vocab_size)
    _native.check_spellings(tokenizer_json)
    if tokenizer.pad_token_id is None:
        raise Error("its tokenizer has no pad_token, which is CTC's blank")
    # Checkpoints often lack the embedding for masked frames, which only training uses.
    unmasked: dict[str, Any] = {
        name: 0.0 for name in ("mask_time_prob", "mask_feature_prob") if hasattr(config, name)
    }
    model = load_model(transformers.AutoModelForCTC, request.name, **unmasked)

    rate, any_length = front.settings["sample_rate"], torch.export.Dim.DYNAMIC
    audio = torch.randn(rate, generator=torch.Generator().manual_seed(0)) / 10
    methods = {
        "features": traced(Method(front.features), {"audio": audio}, {"audio": {0: any_length}}),
        "encoder": traced(
            Method(_logits, model=model),
            {"features": front.features(audio)},
            {"features": {1: any_length}},
        ),
    }
    settings = {
        "task": "speech recognition",
        "decoding": "ctc",
        **front.settings,
        "window_samples": _WINDOW_SECONDS * rate,
        "vocabulary_size": config.vocab_size,
        "blank": tokenizer.pad_token_id,
        "cleans_up_spaces": bool(tokenizer.clean_up_tokenization_spaces),
    }
    if not request.wants_samples:
        return Task(methods, settings, tokenizer_json)
    count = math.ceil(_FITTED_FRAMES * front.settings["frame_samples"] / (_SAMPLE_SECONDS * rate))
    *fitted, judged = (
        front.features(_voice.recording(seed, rate, _SAMPLE_SECONDS)[0])
        for seed in range(count + 1)
    )
    accuracy = request.with_users_samples({"encoder": fitted}, {"encoder": [judged]})
    return Task(methods, settings, tokenizer_json, accuracy.copy)

"""Picks the exporter for a model."""

from collections.abc import Callable
from typing import Any

import transformers
from transformers.models.auto import modeling_auto as auto

from rushlight._errors import Error
from rushlight.pretrained import _ctc, _encoders, _images, _language, _parakeet, _seq2seq, _whisper
from rushlight.pretrained._task import Request, Task, explained

_SPEECH = {"parakeet_tdt": _parakeet.export, "whisper": _whisper.export}


def _exporter_for(config: Any) -> Callable[[Request, Any], Task] | None:
    kind = config.model_type
    classes = set(config.architectures or ())
    causal = auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(kind)
    if kind in _SPEECH and classes != {causal}:
        return _SPEECH[kind]
    if _ctc.suits(config):
        return _ctc.export
    if getattr(config, "is_encoder_decoder", False):
        return _seq2seq.export if _seq2seq.suits(config) else None
    is_encoder = kind in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(
        config, "is_decoder", False
    )
    if is_encoder and kind != "wav2vec2":
        return _encoders.export_text_encoder
    # Of a model that also sees images, transformers can load the part that reads and writes text.
    if causal and classes <= {causal, auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.get(kind)}:
        return _language.export
    return _images.export if _images.suits(config) else None


def task_for(request: Request) -> Task:
    with explained("expected a model on the hub, or a folder with a config.json"):
        config = transformers.AutoConfig.from_pretrained(request.name, trust_remote_code=False)
    exporter = _exporter_for(config)
    if exporter is None:
        raise Error(
            f"the architecture {', '.join(config.architectures or [config.model_type])} is not "
            "supported; expected a causal or encoder-decoder language model, a text encoder, "
            "Whisper, Parakeet TDT, a CTC speech model, or an image classifier or backbone."
            " Use torch.export and `rushlight compile` for others"
        )
    if request.context is not None and exporter not in (_language.export, _seq2seq.export):
        raise Error("context: only a language model has one to choose")
    for option in ("beams", "source_language", "target_language"):
        if getattr(request, option) is not None and exporter is not _seq2seq.export:
            raise Error(f"{option}: only an encoder-decoder text model has that to choose")
    return exporter(request, config)

"""Image classifiers and text encoders. Each is one method, which is called as the original is."""

import json
from typing import Any

import torch
import transformers

from rushlight.pretrained import _samples
from rushlight.pretrained._task import Request, Task, explained, load_model, load_tokenizer, traced

_ANY = torch.export.Dim.DYNAMIC
#: Without calibration data, what quantizing costs is measured on the inputs that are traced.
_BATCH = 4
_HEADS = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")


def _labels(config: Any) -> list[str]:
    return [name for _, name in sorted(config.id2label.items())]


def export_image_classifier(request: Request, config: Any) -> Task:
    model = load_model(transformers.AutoModelForImageClassification, request.name)
    with explained("cannot load its image processor"):
        processor = transformers.AutoImageProcessor.from_pretrained(request.name)  # type: ignore[no-untyped-call]
        pictures = _samples.pictures(_BATCH, getattr(config, "num_channels", 3), 256)
        pixels = processor(list(pictures), return_tensors="pt")["pixel_values"]
    inputs = {"pixel_values": pixels.contiguous()}
    settings = {
        "task": "image classification",
        "labels": _labels(config),
        "preprocessing": json.loads(processor.to_json_string()),
    }
    return Task({"forward": traced(model, inputs, {"pixel_values": {0: _ANY}})}, settings)


def export_text_encoder(request: Request, config: Any) -> Task:
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    architecture = (config.architectures or [""])[0]
    settings: dict[str, Any] = {"task": "text encoding"}
    if architecture.endswith(_HEADS) and hasattr(transformers, architecture):
        model = load_model(getattr(transformers, architecture), request.name)
        settings["labels"] = _labels(config)
    else:
        model = load_model(transformers.AutoModel, request.name, optional="pooler")
    model.config.use_cache = False
    texts = _samples.passages(_BATCH)
    inputs = dict(tokenizer(texts, truncation=True, max_length=16, return_tensors="pt"))
    method = traced(model, inputs, {name: {0: _ANY, 1: _ANY} for name in inputs})
    return Task({"forward": method}, settings, tokenizer_json)

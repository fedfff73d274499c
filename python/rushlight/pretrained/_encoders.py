"""Image classifiers and text encoders. Each is one method, which is called as the original is."""

import json
from typing import Any

import torch
import transformers

from rushlight.pretrained._task import Request, Task, explained, load_model, load_tokenizer, traced

_ANY = torch.export.Dim.DYNAMIC
_HEADS = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")


def _labels(config: Any) -> list[str]:
    return [name for _, name in sorted(config.id2label.items())]


def export_image_classifier(request: Request, config: Any) -> Task:
    model = load_model(transformers.AutoModelForImageClassification, request.name)
    with explained("cannot load its image processor"):
        processor = transformers.AutoImageProcessor.from_pretrained(request.name)  # type: ignore[no-untyped-call]
        blank = torch.zeros(getattr(config, "num_channels", 3), 256, 256)
        pixels = processor(blank, return_tensors="pt")["pixel_values"]
    inputs = {"pixel_values": torch.zeros(2, *pixels.shape[1:])}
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
    inputs = {name: torch.ones(2, 16, dtype=torch.int64) for name in tokenizer("a")}
    if "token_type_ids" in inputs:
        inputs["token_type_ids"].zero_()
    method = traced(model, inputs, {name: {0: _ANY, 1: _ANY} for name in inputs})
    return Task({"forward": method}, settings, tokenizer_json)

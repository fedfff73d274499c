"""Image classifiers."""

import json
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto as auto

from rushlight.pretrained import _samples
from rushlight.pretrained._task import Request, Task, explained, labels_of, load_model, traced

_ANY = torch.export.Dim.DYNAMIC
_BATCH = 4


def suits(config: Any) -> bool:
    kind, classes = config.model_type, config.architectures or ()
    classifies = kind == "timm_wrapper" or all("ForImageClassification" in name for name in classes)
    return classifies and kind in auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES


def export(request: Request, config: Any) -> Task:
    model = load_model(transformers.AutoModelForImageClassification, request.name)
    with explained("cannot load its image processor"):
        processor = transformers.AutoImageProcessor.from_pretrained(request.name)  # type: ignore[no-untyped-call]
        pictures = _samples.pictures(_BATCH, getattr(config, "num_channels", 3), 256)
        pixels = processor(list(pictures), return_tensors="pt")["pixel_values"]
    inputs = {"pixel_values": pixels.contiguous()}
    settings = {
        "task": "image classification",
        "labels": labels_of(config),
        "preprocessing": json.loads(processor.to_json_string()),
    }
    return Task({"forward": traced(model, inputs, {"pixel_values": {0: _ANY}})}, settings)

"""Text encoders. Each is one method, which is called as the original is."""

from typing import Any

import torch
import transformers

from rushlight.pretrained import _samples
from rushlight.pretrained._task import Request, Task, labels_of, load_model, load_tokenizer, traced

_ANY = torch.export.Dim.DYNAMIC
#: Without calibration data, what quantizing costs is measured on the inputs that are traced.
_BATCH = 4
_HEADS = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")


def export_text_encoder(request: Request, config: Any) -> Task:
    tokenizer, tokenizer_json = load_tokenizer(request.name)
    architecture = (config.architectures or [""])[0]
    settings: dict[str, Any] = {"task": "text encoding"}
    if architecture.endswith(_HEADS) and hasattr(transformers, architecture):
        model = load_model(getattr(transformers, architecture), request.name)
        settings["labels"] = labels_of(config)
    else:
        model = load_model(transformers.AutoModel, request.name, optional="pooler")
    model.config.use_cache = False
    texts = _samples.passages(_BATCH)
    inputs = dict(tokenizer(texts, truncation=True, max_length=16, return_tensors="pt"))
    method = traced(model, inputs, {name: {0: _ANY, 1: _ANY} for name in inputs})
    return Task({"forward": method}, settings, tokenizer_json)

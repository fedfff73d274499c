"""Text encoders. Each is one method, which is called as the original is."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from torch import Tensor

from rushlight._errors import Error
from rushlight._program import Program
from rushlight._tokenizer import Tokenizer
from rushlight.pretrained import _samples, _sentence
from rushlight.pretrained._task import (
    Request,
    Task,
    explained,
    labels_of,
    load_model,
    load_tokenizer,
    traced,
)

_ANY = torch.export.Dim.DYNAMIC
#: Without calibration data, what quantizing costs is measured on the inputs that are traced.
_BATCH = 4
_HEADS = ("SequenceClassification", "TokenClassification", "QuestionAnswering")
_NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class _EncoderTask(Task):
    dense_weights: dict[str, bytes] = field(default_factory=dict)

    def compiled(self, **options: Any) -> Program:
        attachments = self.dense_weights | dict(options.pop("attachments", {}))
        return super().compiled(attachments=attachments, **options)


def _max_positions(model: Any) -> int:
    count = getattr(model.config, "max_position_embeddings", None) or _NO_LIMIT
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    # RoBERTa and its kin count their positions from just after the padding token's id.
    reserved = getattr(table, "padding_idx", None)
    return count if reserved is None else count - reserved - 1


def _padding(model: Any, tokenizer: Any, inputs: dict[str, Tensor]) -> int | None:
    """The token to pad with, unless the model sees padding in spite of the mask, as FNet does."""
    token: int | None = tokenizer.pad_token_id
    if token is None or "attention_mask" not in inputs:
        return None
    kept = inputs["input_ids"].shape[1] // 4 + 1
    padded = {name: values.clone() for name, values in inputs.items()}
    for name, values in padded.items():
        values[:, kept:] = token if name == "input_ids" else 0
    with explained("it does not run"):
        expected = model(**{name: values[:, :kept] for name, values in inputs.items()})[0]
        found = model(**padded)[0][tuple(map(slice, expected.shape))]
    return token if (found - expected).abs().max() <= 2e-5 * expected.abs().max() else None


def _sentence_of(
    name: str, model: Any, tokenizer: Any, inputs: dict[str, Tensor]
) -> _sentence.Sentence:
    """A model that cannot embed is still exported, for its `forward`."""
    with explained("it does not run"):
        first_result = next(iter(model(**inputs)))
    try:
        if first_result != "last_hidden_state":
            raise Error(f"expected last_hidden_state as its first result, found {first_result}")
        with explained("cannot read its modules"):
            sentence = _sentence.read(name, tokenizer)
        Tokenizer(tokenizer.backend_tokenizer.to_str())
    except Error as error:
        warnings.warn(f"{name} cannot embed: {error}", stacklevel=2)
        return _sentence.Sentence({"problem": str(error)})
    return sentence


def export_text_encoder(request: Request, config: Any) -> Task:
    tokenizer, _ = load_tokenizer(request.name)
    architecture = (config.architectures or [""])[0]
    head = architecture.rpartition("For")[2]
    has_head = head in _HEADS and hasattr(transformers, architecture)
    if has_head:
        model = load_model(getattr(transformers, architecture), request.name)
    else:
        model = load_model(transformers.AutoModel, request.name, optional="pooler")
    model.config.use_cache = False
    texts = _samples.passages(_BATCH)
    inputs = dict(tokenizer(texts, truncation=True, max_length=16, return_tensors="pt"))
    tokenizer.backend_tokenizer.no_truncation()  # That call has left its limit behind.

    settings: dict[str, Any] = {"task": "text encoding"}
    sentence = _sentence.Sentence()
    if has_head:
        settings |= {"head": head, "labels": labels_of(config), "problem_type": config.problem_type}
    else:
        sentence = _sentence_of(request.name, model, tokenizer, inputs)
        settings["sentence"] = sentence.settings
    settings |= {
        "max_tokens": min(sentence.max_tokens or tokenizer.model_max_length, _max_positions(model)),
        "truncates_left": tokenizer.truncation_side == "left",
        "padding": _padding(model, tokenizer, inputs),
    }
    method = traced(model, inputs, {name: {0: _ANY, 1: _ANY} for name in inputs})
    return _EncoderTask(
        {"forward": method},
        settings,
        tokenizer.backend_tokenizer.to_str(),
        dense_weights=sentence.attachments,
    )

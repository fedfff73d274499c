"""Reads what sentence-transformers saves beside an encoder: how a text becomes one vector."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from tokenizers import normalizers
from transformers.utils.hub import cached_file

from rushlight._errors import Error

_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "Sigmoid", "GELU")
#: Its oldest versions named the Transformer module's file after the architecture.
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_ON_THE_VECTOR = dict.fromkeys(("module_input_name", "module_output_name"), "sentence_embedding")
_PLAIN_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}


@dataclass
class Sentence:
    """The defaults are what sentence-transformers does with a plain encoder."""

    #: The member `sentence` of task.json.
    settings: dict[str, Any] = field(default_factory=lambda: {"pooling": ["mean"], "layers": []})
    attachments: dict[str, bytes] = field(default_factory=dict)
    max_tokens: int | None = None


def _path(name: str, *parts: str) -> str | None:
    found: str | None = cached_file(
        name, "/".join(filter(None, parts)), _raise_exceptions_for_missing_entries=False
    )
    return found


def _json(name: str, *parts: str) -> Any:
    path = _path(name, *parts)
    return {} if path is None else json.loads(Path(path).read_bytes())


def _refuse_others(
    kind: str, config: Mapping[str, Any], usual: Mapping[str, Any], *read: str
) -> None:
    """Each setting must be one that is `read`, be empty, or have its `usual` value."""
    for key, value in config.items():
        if key not in read and value and value != usual.get(key):
            raise Error(f"its {kind} module's setting {key}={value!r} is not supported")


def _lower_case(backend: Any) -> None:
    stages = backend.normalizer
    if not isinstance(stages, normalizers.Sequence):
        stages = [] if stages is None else [stages]
    if not any(isinstance(stage, normalizers.Lowercase) for stage in stages):
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *stages])


def _read_transformer(name: str, folder: str, tokenizer: Any, into: Sentence) -> None:
    if folder:
        raise Error(f"a Transformer module in a folder of its own, {folder}, is not supported")
    configs = (_json(name, f"sentence_{family}_config.json") for family in _FAMILIES)
    config: dict[str, Any] = next(filter(None, configs), {})
    read = ("max_seq_length", "do_lower_case", "unpad_inputs")
    _refuse_others("Transformer", config, _PLAIN_TRANSFORMER, *read)
    into.max_tokens = config.get("max_seq_length")
    if config.get("do_lower_case"):
        _lower_case(tokenizer.backend_tokenizer)


def _read_pooling(config: Mapping[str, Any], tokenizer: Any, into: Sentence) -> None:
    sizes = ("embedding_dimension", "word_embedding_dimension")
    _refuse_others("Pooling", config, {}, "pooling_mode", "include_prompt", *sizes, *_MODES)
    modes = config.get("pooling_mode") or [_MODES[key] for key in _MODES if config.get(key)]
    into.settings["pooling"] = [modes] if isinstance(modes, str) else modes or ["mean"]
    for mode in set(into.settings["pooling"]) - set(_MODES.values()):
        raise Error(f"the pooling mode {mode} is not supported")
    if "prompt" in into.settings and not config.get("include_prompt", True):
        tokens = tokenizer(into.settings["prompt"])["input_ids"]
        into.settings["skipped_tokens"] = len(tokens) - (tokens[-1] in tokenizer.all_special_ids)


def _read_dense(name: str, folder: str, into: Sentence) -> None:
    config = _json(name, folder, "config.json")
    read = ("in_features", "out_features", "bias", "activation_function")
    _refuse_others("Dense", config, _ON_THE_VECTOR, *read)
    function = config.get("activation_function", "torch.nn.Tanh")
    activation = function.rpartition(".")[2]
    if not function.startswith("torch.") or activation not in _ACTIVATIONS:
        raise Error(f"its Dense module's activation {function} is not supported")
    if path := _path(name, folder, "model.safetensors"):
        weights = safetensors.torch.load_file(path)
    elif path := _path(name, folder, "pytorch_model.bin"):
        weights = torch.load(path, map_location="cpu", weights_only=True)
    else:
        raise Error(f"expected weights, such as {os.path.join(folder, 'model.safetensors')}")
    weight = weights["linear.weight"].float()
    bias = weights["linear.bias"].float() if config.get("bias", True) else torch.zeros(len(weight))
    layers = into.settings["layers"]
    into.attachments[f"dense.{len(layers)}"] = torch.cat([weight.T, bias[None]]).numpy().tobytes()
    layers.append({"type": "dense", "activation": activation})


def _kind_of(module: Mapping[str, Any]) -> str:
    package, _, rest = module["type"].partition(".")
    kind: str = rest.rpartition(".")[2] if package == "sentence_transformers" else module["type"]
    if kind not in ("Transformer", "Pooling", "Dense", "Normalize"):
        raise Error(
            f"the module {module['type']} is not supported; expected Transformer, Pooling, Dense "
            "or Normalize"
        )
    return kind


def read(name: str, tokenizer: Any) -> Sentence:
    """Raises Error for what it cannot follow. If the model lower-cases, so will `tokenizer`."""
    result = Sentence()
    modules = _json(name, "modules.json")
    if not modules:
        return result
    kinds = [_kind_of(module) for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or {"Transformer", "Pooling"} & set(kinds[2:]):
        raise Error(f"expected the modules Transformer and Pooling, first and once; found {kinds}")
    config = _json(name, "config_sentence_transformers.json")
    if config.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        raise Error(f"expected a SentenceTransformer, found a {config['model_type']}")
    if prompt := config.get("prompts", {}).get(config.get("default_prompt_name")):
        result.settings["prompt"] = prompt

    for kind, module in zip(kinds, modules, strict=True):
        folder = module["path"]
        if kind == "Transformer":
            _read_transformer(name, folder, tokenizer, result)
        elif kind == "Pooling":
            if not (pooling := _json(name, folder, "config.json")):
                raise Error(f"expected its pooling in {os.path.join(folder, 'config.json')}")
            _read_pooling(pooling, tokenizer, result)
        elif kind == "Dense":
            _read_dense(name, folder, result)
        else:
            _refuse_others(kind, _json(name, folder, "config.json"), _ON_THE_VECTOR)
            result.settings["layers"].append({"type": "normalize"})
    if config.get("truncate_dim"):
        result.settings["layers"].append({"type": "truncate", "width": config["truncate_dim"]})
    return result

"""Image classifiers and plain backbones. Each is one method, which is called as the original is."""

import json
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.models.auto import modeling_auto as auto

from rushlight._errors import Error
from rushlight.pretrained import _samples
from rushlight.pretrained._photos import photo_options
from rushlight.pretrained._pixel_steps import pixel_steps
from rushlight.pretrained._task import Request, Task, explained, labels_of, load_model, traced

_ANY = torch.export.Dim.DYNAMIC
#: Without calibration data, what quantizing costs is measured on the inputs that are traced.
_BATCH = 4


def _is_classifier(config: Any) -> bool:
    if config.model_type == "timm_wrapper":
        return bool(config.num_labels) and config.architectures != ["TimmWrapperModel"]
    return config.model_type in auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES and all(
        "ForImageClassification" in name for name in config.architectures or ()
    )


def _is_backbone(config: Any) -> bool:
    bare = auto.MODEL_MAPPING_NAMES.get(config.model_type)
    if not isinstance(bare, str) or not set(config.architectures or ()) <= {bare}:
        return False
    # These also read text, read video, or hide patches at random.
    if any(hasattr(config, name) for name in ("text_config", "num_frames", "mask_ratio")):
        return False
    return getattr(getattr(transformers, bare, None), "main_input_name", None) == "pixel_values"


def suits(config: Any) -> bool:
    return _is_classifier(config) or _is_backbone(config)


def _with_pooling(model: nn.Module, _inputs: Any, output: Any) -> Any:
    """For a model that has no pooler: its class token, or else the mean over positions."""
    states = output.last_hidden_state
    if states.ndim == 4:
        pooled = states.mean((2, 3))
    elif any(name.endswith("cls_token") for name, _ in model.named_parameters()):
        pooled = states[:, 0]
    else:
        pooled = states.mean(1)
    return BaseModelOutputWithPooling(last_hidden_state=states, pooler_output=pooled)


def _with_flat_pooling(_model: nn.Module, _inputs: Any, output: Any) -> Any:
    """Convolutional networks give [batch, width, 1, 1]."""
    output.pooler_output = output.pooler_output.flatten(1)
    return output


def _add_embedding(model: Any, pixels: Tensor) -> int:
    """Makes `pooler_output` a row for each image, and returns its place among the results."""
    with explained("cannot run it"):
        output = model(pixels[:1])
    if output.get("pooler_output") is not None:
        model.register_forward_hook(_with_flat_pooling)
        names = list(output)
        earlier = [output[name] for name in names[: names.index("pooler_output")]]
        return len(torch.utils._pytree.tree_leaves(earlier))
    if not isinstance(output.get("last_hidden_state"), Tensor):
        raise Error(f"expected pooler_output or last_hidden_state, found {', '.join(output)}")
    model.register_forward_hook(_with_pooling)
    return 1


def export(request: Request, config: Any) -> Task:
    classifies = _is_classifier(config)
    # timm may save this among its arguments, and transformers then passes it twice.
    (getattr(config, "model_args", None) or {}).pop("num_classes", None)
    loader = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    model = load_model(loader, request.name, None if classifies else "pooler", config=config)
    with explained("cannot load its image processor"):
        processor = transformers.AutoImageProcessor.from_pretrained(request.name)  # type: ignore[no-untyped-call]
        timm_shape = getattr(processor, "data_config", {}).get("input_size")
        channels = timm_shape[0] if timm_shape else getattr(config, "num_channels", 3)
        pictures = _samples.pictures(_BATCH, channels, 256)
        pixels = processor(list(pictures), return_tensors="pt")["pixel_values"].contiguous()
    settings: dict[str, Any]
    if classifies:
        settings = {"task": "image classification", "labels": labels_of(config)}
        if getattr(config, "problem_type", None):
            settings["problem_type"] = config.problem_type
    else:
        settings = {"task": "image encoding", "embedding": _add_embedding(model, pixels)}
    settings["preprocessing"] = json.loads(processor.to_json_string())
    settings["pixel_steps"] = pixel_steps(processor, channels)
    method = traced(model, {"pixel_values": pixels}, {"pixel_values": {0: _ANY}})
    photos = partial(photo_options, request.options, processor, channels)
    return Task({"forward": method}, settings, accuracy_options=photos)

"""Full-size architectures with seeded random weights, shared by the benchmark and the tests."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

from bench.models import audio, classifiers, dense, text
from bench.models.classifiers import configured_classifier, image_classifier
from bench.models.workload import Workload, imitate_training
from bench.options import Group

__all__ = [
    "CLASSIC",
    "MODELS",
    "ROWS",
    "RowSpec",
    "Workload",
    "build",
    "imitate_training",
    "rows_of",
]

CLASSIC: dict[str, Callable[[], Workload]] = {
    "mobilenet_v2": partial(image_classifier, "mobilenet_v2"),
    "mobilenet_v3_large": partial(image_classifier, "mobilenet_v3_large"),
    "resnet50": partial(image_classifier, "resnet50"),
    "vit_b_16": partial(image_classifier, "vit_b_16"),
    "bert_base": partial(text.bert, 128),
    "efficientnet_b0": partial(image_classifier, "efficientnet_b0"),
    "convnext_tiny": partial(image_classifier, "convnext_tiny"),
    "swin_t": partial(image_classifier, "swin_t"),
    "whisper_tiny_encoder": audio.whisper_encoder,
    "llama_135m": partial(text.llama, 128),
    "bert_base_dynamic": partial(text.bert, 128, (16, 384)),
}

_APPS: dict[str, Callable[[], Workload]] = {
    "upscaler": dense.upscaler,
    "vocoder": audio.vocoder,
    "unet": dense.unet,
    "detector": dense.detector,
    "densenet": classifiers.densenet,
    "regnet": partial(configured_classifier, "regnet_y_400mf", 1, 257, 257),
    "diffusion_block": dense.diffusion_block,
    "sentence_encoder": text.sentence_encoder,
    "lstm": audio.lstm,
    "codec_decoder": audio.codec_decoder,
    "conformer": audio.conformer,
    "resnext": classifiers.resnext,
    "segmenter": dense.segmenter,
    "siren": dense.siren,
    "t5_encoder": text.t5_encoder,
}

#: Nothing is tuned on these, so they show whether a gain carries over to other models.
_HELD_OUT: dict[str, Callable[[], Workload]] = {
    "shufflenet_batch_8": partial(configured_classifier, "shufflenet_v2_x1_0", 8, 160, 160),
    "squeezenet": partial(configured_classifier, "squeezenet1_0", 1, 227, 227),
    "segformer": dense.segformer,
    "style_transfer": dense.style_transfer,
    "wav2vec2": audio.wav2vec2,
    "gru_denoiser": audio.gru_denoiser,
    "gpt2": text.gpt2,
    "mobilevit": classifiers.mobilevit,
    "pose_estimator": dense.pose_estimator,
    "line_reader": dense.line_reader,
    "keyword_spotter": audio.keyword_spotter,
    "separator": audio.separator,
    "clip_text": text.clip_text,
}

MODELS = CLASSIC | _APPS | _HELD_OUT

_STATIC_INT8 = (
    "mobilenet_v3_large",
    "efficientnet_b0",
    "unet",
    "detector",
    "resnext",
    "regnet",
    "densenet",
    "segmenter",
    "upscaler",
)


class RowSpec(NamedTuple):
    model: str
    #: "bf16", a way to quantize, or None for float32.
    scheme: str | None = None
    #: One of the workload's `resized`, or "" for the sizes that it is exported with.
    size: str = ""
    group: Group = "classic"


ROWS = {
    **{name: RowSpec(name) for name in CLASSIC if name != "bert_base_dynamic"},
    "bert_base_dynamic_16": RowSpec("bert_base_dynamic", size="16"),
    "bert_base_dynamic_384": RowSpec("bert_base_dynamic", size="384"),
    "mobilenet_v2_int8": RowSpec("mobilenet_v2", "int8"),
    "resnet50_int8": RowSpec("resnet50", "int8"),
    "bert_base_int8_dynamic": RowSpec("bert_base", "int8-dynamic"),
    **{name: RowSpec(name, group="apps") for name in _APPS},
    **{name: RowSpec(name, group="held-out") for name in _HELD_OUT},
    **{
        f"{name}_bf16": RowSpec(name, "bf16", group="bf16")
        for name in ("resnet50", "bert_base", "unet", "sentence_encoder")
    },
    **{f"{name}_int8": RowSpec(name, "int8", group="int8") for name in _STATIC_INT8},
    **{
        f"{name}_int8_dynamic": RowSpec(name, "int8-dynamic", group="int8")
        for name in ("vit_b_16", "sentence_encoder")
    },
    **{
        f"{name}_int8": RowSpec(name, "int8", group="int8-held-out")
        for name in ("squeezenet", "shufflenet_batch_8", "pose_estimator")
    },
}


def rows_of(*groups: Group) -> list[str]:
    return [name for name, row in ROWS.items() if row.group in groups]


def build(name: str) -> Workload:
    """The same weights and inputs on every call."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return MODELS[name]()

"""Full-size architectures with seeded random weights, shared by the benchmark and the tests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Workload:
    """A module with two sets of inputs. The second shows that a check of the first can fail."""

    module: nn.Module
    inputs: tuple[Tensor, ...]
    other_inputs: tuple[Tensor, ...]

    @torch.no_grad()
    def eager_outputs(self) -> tuple[np.ndarray, np.ndarray]:
        return self.module(*self.inputs).numpy(), self.module(*self.other_inputs).numpy()


@torch.no_grad()
def imitate_training(module: nn.Module, batch: Tensor | None = None) -> None:
    """Gives a fresh module outputs that depend on its inputs and on every parameter.

    As initialised, ViT's head is zero, MobileNet's signal dies out under unit batch-norm
    statistics, and zero biases and unit gains would hide a runtime that dropped them.
    `batch`, if given, supplies the batch-norm statistics.
    """
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        if isinstance(layer, nn.BatchNorm2d | nn.LayerNorm):
            layer.weight.uniform_(0.5, 1.0)
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    for name, parameter in module.named_parameters():
        if name.endswith(("bias", "class_token")):
            parameter.normal_(std=0.1)
        if name.endswith("layer_scale"):
            parameter.fill_(0.5)
    if batch is not None:
        module.train()(batch)
    module.eval()


def _images(count: int) -> Tensor:
    """Noise over coarse blotches, so that images still differ after global pooling."""
    blotches = nn.functional.interpolate(torch.randn(count, 3, 4, 4), size=224, mode="bilinear")
    return blotches + 0.5 * torch.randn(count, 3, 224, 224)


def image_classifier(name: str) -> Workload:
    """A torchvision classifier on one 224 by 224 image."""
    import torchvision

    module = torchvision.models.get_model(name)
    has_statistics = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    imitate_training(module, _images(8) if has_statistics else None)
    return Workload(module, (_images(1),), (_images(1),))


class _Encoder(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def bert(tokens: int) -> Workload:
    """BERT-base on one sequence, whose last eighth is padding."""
    import transformers

    config = transformers.BertConfig()
    module = _Encoder(transformers.BertModel(config, add_pooling_layer=False))
    imitate_training(module)
    mask = (torch.arange(tokens) < tokens - tokens // 8).long()[None]
    ids, other_ids = (torch.randint(1, config.vocab_size, (1, tokens)) * mask for _ in range(2))
    return Workload(module, (ids, mask), (other_ids, mask))


MODELS: dict[str, Callable[[], Workload]] = {
    "mobilenet_v2": lambda: image_classifier("mobilenet_v2"),
    "mobilenet_v3_large": lambda: image_classifier("mobilenet_v3_large"),
    "resnet50": lambda: image_classifier("resnet50"),
    "vit_b_16": lambda: image_classifier("vit_b_16"),
    "bert_base": lambda: bert(128),
}


#: The benchmark's rows: each a model, and a quantization scheme or None.
ROWS: dict[str, tuple[str, str | None]] = {
    **{name: (name, None) for name in MODELS},
    "mobilenet_v2_int8": ("mobilenet_v2", "int8"),
    "resnet50_int8": ("resnet50", "int8"),
    "bert_base_int8_dynamic": ("bert_base", "int8-dynamic"),
}


def build(name: str) -> Workload:
    """The same weights and inputs on every call."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return MODELS[name]()

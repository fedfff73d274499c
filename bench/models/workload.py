"""A model with its inputs, and random weights that behave like trained ones."""

# Calling a module gives Any, and the libraries of models are partly untyped.
# mypy: disable-error-code="no-any-return, no-untyped-call"

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Workload:
    """A module with two sets of inputs. The second shows that a check of the first can fail."""

    module: nn.Module
    inputs: tuple[Tensor, ...]
    other_inputs: tuple[Tensor, ...]
    dynamic_shapes: Any = None
    #: The same module on inputs of other sizes, which one export serves too.
    resized: dict[str, "Workload"] = field(default_factory=dict)

    def export(self) -> torch.export.ExportedProgram:
        return torch.export.export(self.module, self.inputs, dynamic_shapes=self.dynamic_shapes)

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
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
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


@torch.no_grad()
def workload_of(module: nn.Module, make_input: Callable[[], Tensor]) -> Workload:
    """For a module of one input, whose layers may be of rarer kinds than `imitate_training`'s."""
    for layer in module.modules():
        if isinstance(layer, nn.ConvTranspose1d | nn.ConvTranspose2d):
            terms = layer.weight[:, 0].numel() / np.prod(layer.stride)
            layer.weight.normal_(std=terms**-0.5)
        if isinstance(layer, nn.GroupNorm | nn.InstanceNorm2d | nn.BatchNorm1d):
            layer.weight.uniform_(0.5, 1.0)
        if isinstance(layer, nn.BatchNorm1d):
            layer.momentum = 1.0
        if isinstance(layer, nn.PReLU):
            layer.weight.uniform_(0.05, 0.4)
    norms = nn.BatchNorm1d | nn.BatchNorm2d
    has_statistics = any(isinstance(layer, norms) for layer in module.modules())
    imitate_training(
        module, torch.cat([make_input() for _ in range(4)]) if has_statistics else None
    )
    return Workload(module, (make_input(),), (make_input(),))


def images(count: int, height: int = 224, width: int = 224) -> Tensor:
    """Noise over coarse blotches, so that images still differ after global pooling."""
    coarse = torch.randn(count, 3, 4, 4)
    blotches = nn.functional.interpolate(coarse, size=(height, width), mode="bilinear")
    return blotches + 0.5 * torch.randn(count, 3, height, width)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module, key: int | str = 0) -> None:
        super().__init__()
        self.model, self.key = model, key

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[self.key]

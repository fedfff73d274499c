"""Layers of torch.nn that few models have."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from harness import Case, case
from harness.modules import Function


@case
def bilinear_layer_in_chunks() -> Case:
    calls = [(torch.randn(n, 2, 9), torch.randn(n, 2, 5)) for n in (3, 101)]
    rows = {0: Dim("rows")}
    return Case(nn.Bilinear(9, 5, 12), calls, (rows, rows))


@case
def fractional_max_pooling_with_ties_and_nan() -> Case:
    def forward(x: Tensor, samples: Tensor) -> tuple[Tensor, ...]:
        return (
            *F.fractional_max_pool2d_with_indices(
                x[:, :, 0], (2, 3), (5, 4), _random_samples=samples[..., :2]
            ),
            *F.fractional_max_pool3d_with_indices(x, 2, (1, 6, 7), _random_samples=samples),
        )

    x = torch.randn(2, 3, 4, 9, 11).round()
    return Case(Function(forward), [(x.where(x != 1, torch.nan), torch.rand(2, 3, 3))])


@case
def fractional_max_pooling_rounds_its_steps_to_half_width() -> Case:
    def forward(x: Tensor, samples: Tensor) -> Tensor:
        return F.fractional_max_pool2d(x, 2, (23, 31), _random_samples=samples)

    call = torch.randn(2, 3, 50, 70).bfloat16(), torch.rand(2, 3, 2).bfloat16()
    return Case(Function(forward), [call])

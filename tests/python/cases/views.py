"""Permuted, squeezed and strided views."""

import torch
from torch import Tensor, nn

from harness import Case, case


@case
def permute_with_negative_axes() -> Case:
    """Permute accepts a mix of negative and positive axes."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return x.relu().permute(-2, 0, -1, -3) + 1

    return Case(Model(), [(torch.randn(2, 3, 4, 5),)])


@case
def squeeze_with_negative_axes() -> Case:
    """Squeeze counts negative axes from the end and leaves longer axes alone."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return x.squeeze(-1), x.squeeze(-2), x.squeeze((-1, -3))

    return Case(Model(), [(torch.randn(3, 1, 4, 1),)])


@case
def diagonal_views_as_outputs() -> Case:
    """Diagonals of non-square matrices, with offsets, are returned as strided views."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return x[1].diagonal(), x.diagonal(2, 1, 2), x.diagonal(-1, -1, 0)

    return Case(Model(), [(torch.randn(3, 4, 6),)])


@case
def window_partition_through_rank_six() -> Case:
    """Tensors of rank six are permuted and computed on."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            tiles = x.view(2, 2, 3, 4, 2, 5).permute(0, 1, 3, 2, 4, 5)
            return (tiles - tiles.mean((3, 4), keepdim=True)).reshape(16, 6, 5)

    return Case(Model(), [(torch.randn(2, 6, 8, 5),)])

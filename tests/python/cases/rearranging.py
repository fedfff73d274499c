"""Padding, rolling, repeating, and views by strides."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.export import Dim

from harness import Case, case
from harness.modules import Function


def _on_images(function, *sizes: tuple[int, int]) -> Case:
    calls = [(torch.randn(2, 4, *size),) for size in sizes]
    return Case(Function(function), calls, (({2: Dim.AUTO, 3: Dim.AUTO},),))


@case
def padding_in_every_mode() -> Case:
    """Amounts may be negative, and may depend on sizes."""

    def pad(x: Tensor) -> list[Tensor]:
        modes = ("constant", "reflect", "replicate", "circular")
        fixed = [F.pad(x, by, mode) for mode in modes for by in ((2, 1, 0, 3), (-1, 2, 1, -2))]
        return [*fixed, F.pad(x, (0, x.shape[2]), value=1.5)]

    return _on_images(pad, (8, 9), (11, 7))


@case
def rolls_and_differences() -> Case:
    def move(x: Tensor) -> tuple[Tensor, ...]:
        rolled = x.roll((-2, 3), (2, 3)), x.roll(5), x.roll(9, 1)
        return *rolled, x.diff(2, 2, prepend=x[:, :, :1]), (x > 0).diff(), x.triu(1), x.tril(-2)

    return _on_images(move, (8, 9), (11, 7))


@case
def repeats_and_shuffles() -> Case:
    def spread(x: Tensor) -> tuple[Tensor, ...]:
        larger = F.pixel_shuffle(x, 2)
        shuffled = larger, F.pixel_unshuffle(larger, 2), F.channel_shuffle(x, 2), F.glu(x, 1)
        return *shuffled, x.tile(2, 1), x.repeat_interleave(3, 2), x.repeat(2, 1, 1, 2, 1)

    return _on_images(spread, (3, 5), (4, 2))


@case
def evenly_spaced_values() -> Case:
    """For an integer result, the ends are truncated first."""

    def space(x: Tensor) -> tuple[Tensor, ...]:
        whole = [f(0.9, 3.7, 4, dtype=torch.int64) for f in (torch.linspace, torch.logspace)]
        return *whole, x + torch.linspace(-1, 1, 5), x @ torch.eye(5, 3)

    return Case(Function(space), [(torch.randn(2, 5),)])


@case
def as_strided_follows_eager_memory() -> Case:
    """Strides and offsets refer to PyTorch's memory, not to the tensor's own row-major order."""

    def restride(x: Tensor) -> tuple[Tensor, ...]:
        written = x.clone()
        written.as_strided((2, 2), (5, 1), 1).add_(1)
        turned = x.t().as_strided((3, 2), (2, 1), 1)
        return turned, x[1:].as_strided((2, 3), (1, 2)), x[1:].as_strided((4,), (2,), 6), written

    return Case(Function(restride), [(torch.randn(4, 5),)])

"""Interpolation and pooling at odd sizes."""

import torch
from torch import Tensor
from torch.export import Dim
from torch.nn import functional as F

from harness import Call, Case, case
from harness.modules import Function

FREE_IMAGE = (({0: Dim.AUTO, 2: Dim.AUTO, 3: Dim.AUTO},),)


def images(*sizes: tuple[int, int, int]) -> list[tuple[Tensor]]:
    return [(torch.randn(batch, 3, height, width),) for batch, height, width in sizes]


@case
def interpolation_picks_the_same_pixels() -> Case:
    """PyTorch's decompositions round some of these coordinates differently from its kernels."""

    def forward(x: Tensor) -> list[Tensor]:
        options = [{"size": 37}, {"size": 5}, {"scale_factor": 1.7}, {"scale_factor": 2.03}]
        return [
            F.interpolate(y, mode=mode, **option)
            for y in (x[0], x, x[None, :, :, :5, :4])
            for mode in ("nearest", "nearest-exact")
            for option in options
        ] + [F.interpolate(x, scale_factor=(1.05, 0.6), mode="bilinear")]

    return Case(Function(forward), [(torch.randn(1, 2, 14, 26),)], decomposable=False)


@case
def interpolation_modes() -> Case:
    def forward(x: Tensor) -> list[Tensor]:
        modes = [(x[0], "linear"), (x, "bilinear"), (x, "bicubic"), (x[None], "trilinear")]
        options = [{"size": 1}, {"size": 11}, {"scale_factor": 1.6}]
        return [
            F.interpolate(y, mode=mode, align_corners=corners, **option)
            for (y, mode) in modes
            for corners, option in zip((True, True, False), options, strict=True)
        ]

    return Case(Function(forward), images((2, 7, 9)))


@case
def interpolation_at_any_size() -> Case:
    def forward(x: Tensor) -> tuple[Tensor, ...]:
        return (
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, scale_factor=1.3),
            F.interpolate(x, scale_factor=1.5, mode="bilinear"),
            F.interpolate(x, size=(9, 6), mode="bilinear", align_corners=True),
            F.interpolate(x[:, :, :3, :3], size=x.shape[2:], mode="bilinear"),
        )

    return Case(Function(forward), images((2, 7, 8), (1, 9, 6), (3, 20, 31)), FREE_IMAGE)


@case
def antialiased_interpolation() -> Case:
    def forward(x: Tensor) -> list[Tensor]:
        options = [{"size": (5, 17)}, {"size": 4, "align_corners": True}, {"scale_factor": 0.375}]
        return [
            F.interpolate(x, mode=mode, antialias=True, **option)
            for mode in ("bilinear", "bicubic")
            for option in options
        ]

    return Case(Function(forward), images((2, 13, 11), (1, 9, 17), (1, 40, 23)), FREE_IMAGE)


@case
def resizing_between_convolutions() -> Case:
    def forward(layers: torch.nn.ModuleList, x: Tensor) -> Tensor:
        y = layers[0](x)
        half = F.interpolate(y, scale_factor=0.5, mode="bilinear", antialias=True)
        modes = ("nearest", "bilinear", "bicubic", "area")
        parts = [F.interpolate(half, y.shape[2:], mode=mode) for mode in modes]
        return layers[1](torch.cat([y, *parts], 1))

    layers = torch.nn.ModuleList([torch.nn.Conv2d(3, 20, 1), torch.nn.Conv2d(100, 4, 1)])
    return Case(Call(layers, forward), images((2, 8, 11)))


@case
def antialiasing_spreads_an_infinity_no_further_than_its_filter() -> Case:
    x = torch.randn(1, 2, 23, 40)
    x[0, 0, 11, 17] = torch.inf
    shrink = Function(lambda x: F.interpolate(x, (5, 7), mode="bilinear", antialias=True))
    return Case(shrink, [(x,)], decomposable=False)


@case
def grid_sampling_in_every_mode() -> Case:
    def forward(x: Tensor, grid: Tensor) -> list[Tensor]:
        borders = (("zeros", False), ("border", True), ("reflection", False), ("reflection", True))
        volume = F.grid_sample(
            x[:, None], torch.cat([grid, grid[..., :1]], 3)[:, None], "bilinear", *borders[0]
        )
        return [volume] + [
            F.grid_sample(x, grid, mode, *border)
            for mode in ("bilinear", "nearest", "bicubic")
            for border in borders
        ]

    return Case(Function(forward), [(torch.randn(2, 3, 6, 9), torch.randn(2, 5, 8, 2))])


@case
def pooling_of_volumes_with_few_and_many_channels() -> Case:
    def forward(x: Tensor) -> list[Tensor]:
        return [
            pool(y, (3, 2, 2), (2, 1, 2), (1, 1, 0), ceil_mode=True)
            for y in (x, x[:, :2])
            for pool in (F.avg_pool3d, F.max_pool3d)
        ]

    return Case(Function(forward), [(torch.randn(2, 9, 6, 4, 5),)])


@case
def adaptive_pooling() -> Case:
    def forward(x: Tensor) -> tuple:
        return (
            F.adaptive_avg_pool2d(x, (3, 5)),
            F.adaptive_avg_pool1d(x[0], 4),
            F.adaptive_avg_pool3d(x, (2, 1, 3)),
            F.adaptive_max_pool2d(x, (4, 3), return_indices=True),
            F.adaptive_max_pool1d(x[0], 1, return_indices=True),
            F.adaptive_max_pool3d(x[None], 2, return_indices=True),
        )

    return Case(Function(forward), images((2, 7, 8), (1, 2, 3), (3, 12, 15)), FREE_IMAGE)


@case
def adaptive_pooling_with_even_windows() -> Case:
    def forward(x: Tensor) -> tuple:
        return (
            F.adaptive_avg_pool2d(x, (2, 3)),
            F.adaptive_avg_pool2d(x, (None, 9)),
            F.adaptive_max_pool2d(x, (3, 1), return_indices=True),
        )

    return Case(Function(forward), images((2, 6, 9)))


@case
def max_pool_indices_with_ties_and_nans() -> Case:
    """The first maximum wins, but the last NaN, and padding never does."""

    def forward(x: Tensor) -> tuple:
        pooled, indices = F.max_pool2d(x, 2, return_indices=True)
        return (
            F.max_pool2d(x, 3, 2, 1, (2, 1), ceil_mode=True, return_indices=True),
            F.max_pool1d(x[0], 4, 3, 2, return_indices=True),
            F.max_pool3d(x, (2, 3, 2), (1, 2, 2), 1, return_indices=True),
            F.max_unpool2d(pooled, indices, 2, output_size=(9, 7)),
        )

    values = torch.tensor([0, 1, 1, 2, 2, -torch.inf, -torch.inf, torch.nan])
    calls = [(values[torch.randint(8, (2, 3, 9, 7))],), (torch.full((2, 3, 9, 7), -torch.inf),)]
    return Case(Function(forward), calls)


@case
def integer_pooling() -> Case:
    def forward(x: Tensor) -> tuple:
        return (
            F.max_pool2d(x, 3, 2, 1, return_indices=True),
            F.max_pool2d(x.to(torch.int8), 2, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            F.avg_pool2d(x, 2, divisor_override=3),
        )

    return Case(Function(forward), [(torch.randint(-(2**58), 2**57, (2, 2, 6, 7)),)])


@case
def letterbox_scales_the_longer_side():
    """The sizes come from float arithmetic on both sides, and so do the guards."""

    def forward(x):
        height, width = x.shape[2:]
        scale = 16 / torch.sym_max(height, width)
        size = torch.sym_int(height * scale), torch.sym_int(width * scale)
        y = F.interpolate(x, size, mode="bilinear")
        return F.pad(y, (0, 16 - size[1], 0, 16 - size[0]), value=0.4)

    calls = [(torch.randn(1, 3, *size),) for size in ((20, 30), (41, 23), (13, 13))]
    return Case(Function(forward), calls, (({2: Dim.AUTO, 3: Dim.AUTO},),))

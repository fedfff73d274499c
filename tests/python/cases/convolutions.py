"""Transposed and three-dimensional convolution, patches, and sampling on a grid."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from cases.resampling import FREE_IMAGE, images
from harness import Call, Case, case
from harness.modules import Function


def side_by_side(*layers: nn.Module) -> nn.Module:
    return Call(nn.ModuleList(layers), lambda layers, x: [layer(x) for layer in layers]).eval()


@case
def transposed_conv2d_at_any_size() -> Case:
    model = side_by_side(
        nn.ConvTranspose2d(3, 5, 2, stride=2),
        nn.ConvTranspose2d(3, 17, 4, stride=2, padding=1),
        nn.ConvTranspose2d(3, 2, 3, stride=2, padding=1, output_padding=1),
        nn.ConvTranspose2d(3, 6, (5, 2), (3, 4), (4, 0), (2, 3), groups=3, dilation=(2, 6)),
        nn.ConvTranspose2d(3, 3, 3, padding=(0, 3), output_padding=1, dilation=2, groups=3),
        nn.ConvTranspose2d(3, 4, 1, stride=(2, 3), padding=(3, 1), bias=False),
    )
    return Case(model, images((2, 6, 7), (1, 5, 4), (3, 9, 12)), FREE_IMAGE)


@case
def transposed_conv2d_with_many_channels() -> Case:
    """Each phase of the lines is a convolution of its own, which takes the activation."""
    layers = (
        nn.ConvTranspose2d(3, 32, 4, stride=2, padding=1),
        nn.ConvTranspose2d(3, 33, 3, stride=2, padding=1),
        nn.ConvTranspose2d(3, 32, 3, stride=2, padding=1, output_padding=1),
        nn.ConvTranspose2d(3, 16, (5, 2), (3, 4), (4, 0), (2, 3), dilation=(2, 6)),
        nn.ConvTranspose2d(3, 22, 1, stride=(2, 3), padding=(3, 1)),
        nn.ConvTranspose2d(3, 64, (2, 3), stride=(5, 1), padding=(2, 0), output_padding=(4, 0)),
    )
    model = side_by_side(*(nn.Sequential(layer, nn.Sigmoid()) for layer in layers))
    return Case(model, images((2, 6, 7), (1, 5, 4), (3, 9, 12)), FREE_IMAGE)


@case
def transposed_conv1d_and_3d() -> Case:
    def forward(layers: nn.ModuleList, x: Tensor) -> list[Tensor]:
        return [layers[0](x[0, :, 0, 0]), layers[1](x[:, :, 0, 0, :1]), layers[2](x)]

    layers = [
        nn.ConvTranspose1d(4, 3, 16, stride=8, padding=4),
        nn.ConvTranspose1d(4, 2, 7, stride=3, padding=2, groups=2),
        nn.ConvTranspose3d(4, 3, (3, 2, 4), (2, 2, 1), (1, 0, 2), (1, 0, 0)),
    ]
    return Case(Call(nn.ModuleList(layers), forward), [(torch.randn(2, 4, 3, 2, 5),)])


@case
def three_dimensional_windows() -> Case:
    model = side_by_side(
        nn.Sequential(nn.Conv3d(6, 5, 3, padding=1), nn.BatchNorm3d(5), nn.ReLU()),
        nn.Conv3d(6, 6, (2, 3, 1), (2, 1, 2), (2, 0, 1), dilation=(3, 1, 1), groups=6),
        nn.MaxPool3d((3, 2, 2), 2, (1, 0, 1), ceil_mode=True),
        nn.AvgPool3d(3, 2, 1, ceil_mode=True),
        nn.AvgPool3d((2, 3, 1), padding=(1, 1, 0), count_include_pad=False),
        nn.AvgPool3d(2, divisor_override=5),
    )
    calls = [(torch.randn(n, 6, depth, 5, 4),) for n, depth in ((2, 8), (1, 5))]
    return Case(model, calls, (({0: Dim.AUTO, 2: Dim.AUTO},),))


@case
def convolution_by_weights_that_are_inputs() -> Case:
    def forward(x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        whole_x, whole_w = (x * 9).long(), (w * 9).long()
        return (
            F.conv2d(x, w, w[:, 0, 0, 0], stride=(2, 1), padding=(1, 2), dilation=2, groups=2),
            F.conv3d(x[None], w[None], padding="same"),
            F.conv_transpose2d(x, w, stride=2, padding=1, groups=2),
            F.conv2d(whole_x, whole_w, groups=2),
            F.conv_transpose2d(whole_x, whole_w, stride=2),
        )

    return Case(Function(forward), [(torch.randn(4, 4, 7, 6), torch.randn(4, 2, 3, 2))])


@case
def unfold_and_fold() -> Case:
    def forward(x: Tensor) -> list[Tensor]:
        results = []
        for y, *window in ((x, 3, 1, 1, 1), (x[0], (2, 3), (3, 1), (0, 2), (2, 4))):
            columns = F.unfold(y, *window)
            results += [columns, F.fold(columns.cos(), y.shape[-2:], *window)]
        return results

    return Case(Function(forward), images((2, 9, 8), (1, 12, 11)), FREE_IMAGE)


@case
def grid_sampling_in_every_mode() -> Case:
    def forward(x: Tensor, grid: Tensor) -> list[Tensor]:
        return [
            F.grid_sample(x, grid, mode, padding, corners)
            for mode in ("bilinear", "nearest", "bicubic")
            for padding in ("zeros", "border", "reflection")
            for corners in (False, True)
        ]

    calls = [(x, torch.randn(2, 4, 5, 2) * 1.5) for (x,) in images((2, 5, 7), (2, 1, 3))]
    return Case(Function(forward), calls, (({2: Dim.AUTO, 3: Dim.AUTO}, None),))


@case
def sampling_on_affine_grids() -> Case:
    def forward(x: Tensor, theta: Tensor) -> tuple[Tensor, ...]:
        volume = F.affine_grid(theta, [2, 1, 3, 4, 2], align_corners=True)
        plane = F.affine_grid(theta[:, :2, :3], [2, 3, 1, 6], align_corners=False)
        return (
            F.grid_sample(x[:, None], volume, align_corners=True),
            F.grid_sample(x[:, None], volume, "nearest", "reflection", align_corners=False),
            plane,
        )

    calls = [(torch.randn(2, 3, 4, 5), torch.randn(2, 3, 4) / 2)]
    return Case(Function(forward), calls, decomposable=False)


@case
def norms_that_keep_or_derive_state() -> Case:
    model = side_by_side(
        nn.BatchNorm2d(3, momentum=0.3),
        nn.InstanceNorm2d(3, affine=True, track_running_stats=True),
        nn.BatchNorm2d(3, track_running_stats=False),
        nn.LocalResponseNorm(2),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 4, 2)),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 4, 2), dim=2),
        nn.utils.parametrizations.weight_norm(nn.Linear(5, 2), dim=None),
    )
    return Case(model.train(), images((2, 4, 5), (2, 4, 5)))

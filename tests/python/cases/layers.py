"""Corners of pooling, convolution, attention, norms and transforms."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from harness import Case, case


@case
def max_pool_ceil_mode_partial_window() -> Case:
    """Ceil mode adds a partial last window that ignores the cells beyond the edge."""
    return Case(nn.MaxPool2d(3, stride=2, ceil_mode=True), [(-torch.rand(1, 5, 8, 10) - 1,)])


@case
def max_pool_ceil_mode_drops_padding_only_window() -> Case:
    """Ceil mode drops a last window that would start in the padding."""
    return Case(nn.MaxPool2d(2, stride=2, padding=1, ceil_mode=True), [(torch.rand(1, 2, 5, 7),)])


@case
def avg_pool_ceil_mode_divisor() -> Case:
    """The overhang added by ceil mode never counts toward the divisor."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return (
                F.avg_pool2d(x, 3, 2, ceil_mode=True),
                F.avg_pool2d(x, 3, 2, padding=1, ceil_mode=True, count_include_pad=True),
                F.avg_pool2d(x, 3, 2, padding=1, ceil_mode=True, count_include_pad=False),
            )

    return Case(Model(), [(torch.rand(1, 2, 6, 8) + 1,)])


@case
def same_padding_with_even_kernel() -> Case:
    """Same padding with an even kernel puts the extra cell at the end."""
    model = nn.Sequential(nn.Conv2d(2, 5, (4, 2), padding="same", dilation=(1, 3)), nn.ReLU())
    return Case(model, [(torch.randn(1, 2, 9, 6),)])


@case
def grouped_transposed_conv_padded_on_one_axis() -> Case:
    """A grouped transposed convolution strides and pads along one axis only."""
    conv = nn.ConvTranspose2d(6, 9, (1, 4), stride=(1, 3), padding=(0, 1), groups=3)
    return Case(conv, [(torch.randn(1, 6, 2, 7),)])


@case
def batch_norm_after_transposed_conv_without_bias() -> Case:
    """Batch norm scales the output channels of a transposed convolution that has no bias."""
    norm = nn.BatchNorm2d(4)
    norm.running_mean = torch.randn(4) * 3
    norm.running_var = torch.rand(4) + 0.5
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    model = nn.Sequential(nn.ConvTranspose2d(4, 4, 2, stride=3, bias=False), norm)
    return Case(model.eval(), [(torch.randn(1, 4, 3, 2),)])


@case
def attention_row_fully_masked() -> Case:
    """A query that may attend to nothing yields zeros under bool and additive masks."""

    class Model(nn.Module):
        def forward(self, q: Tensor, k: Tensor, v: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
            bias = torch.where(keep, 0.0, -torch.inf)
            return (
                F.scaled_dot_product_attention(q, k, v, keep),
                F.scaled_dot_product_attention(q, k, v, bias),
            )

    q, k, v = torch.randn(1, 2, 4, 8), torch.randn(1, 2, 5, 8), torch.randn(1, 2, 5, 8)
    keep = torch.ones(4, 5, dtype=torch.bool).tril(-1)
    return Case(Model(), [(q, k, v, keep), (q, k, v, torch.zeros_like(keep))])


@case
def layer_norm_on_large_mean_and_tiny_variance() -> Case:
    """Layer norm stays accurate when the mean dwarfs the spread or the spread is zero."""
    flat = torch.full((64,), 3001.0)
    rippled = 4096 + torch.tensor([-1.0, 1.0]).repeat(32)
    return Case(nn.LayerNorm(64), [(torch.stack([flat, rippled]),)])


@case
def framed_power_spectrum() -> Case:
    """Overlapping frames go through a real FFT whose complex result stays internal."""

    class Model(nn.Module):
        def forward(self, audio: Tensor) -> Tensor:
            frames = audio.unfold(-1, 20, 8) * torch.hann_window(20)
            return torch.fft.rfft(frames).abs().square()

    return Case(Model(), [(torch.randn(2, 60),)])

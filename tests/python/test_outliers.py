"""A huge value changes a convolution's result only inside its own window."""

import pytest
import torch
from torch import nn

import rushlight

#: A corner, an edge, the inside of a tile, a border between tiles, and a tile that is cut off.
PLACES = [(0, 0), (0, 17), (9, 10), (19, 20), (41, 44)]


@pytest.mark.parametrize(
    ("channels", "window", "padding", "dilation", "precision"),
    [
        (32, 3, 1, 1, None),
        (80, 3, 0, 1, None),
        (80, 3, 1, 1, "fp16"),
        (20, 3, 1, 1, None),
        (64, (1, 7), (0, 3), 1, None),
        (64, (2, 5), 2, 2, None),
    ],
)
def test_a_fill_value_stays_in_its_window(channels, window, padding, dilation, precision, seeded):
    conv = nn.Conv2d(channels, 48, window, 1, padding, dilation).requires_grad_(False)
    conv.weight.copy_(conv.weight.half())
    clean = torch.randn(2, channels, 42, 45)
    program = rushlight.compile(conv, (clean,), precision=precision, report=False)
    for value in (1e3, -9999, 1e9, 1e20, -3e38, torch.inf, torch.nan):
        x = clean.clone()
        for y, column in PLACES:
            x[1, y % channels, y, column] = value
        x[0, :, 28:, :13] = value / 1000
        expected = nn.functional.conv2d(
            x.double(), conv.weight.double(), conv.bias.double(), 1, padding, dilation
        )
        # Each output may be off by a share of the values in its own window.
        sizes = conv.weight.abs().mean().expand_as(conv.weight).double()
        terms = nn.functional.conv2d(x.abs().double(), sizes, None, 1, padding, dilation)
        is_finite = expected.isfinite()
        for isa in (None, "portable"):
            found = program.load(threads=1, isa=isa)(x)
            assert found.isfinite().equal(is_finite)
            assert ((found - expected).abs() / terms)[is_finite].max() < 2e-5, value
            again = program.load(threads=3, isa=isa)(x)
            torch.testing.assert_close(again, found, rtol=0, atol=0, equal_nan=True)

"""A huge value changes a convolution's result only inside its own window."""

import pytest
import torch
from torch import nn

import rushlight

#: A corner, an edge, the inside of a tile, a border between tiles, and a tile that is cut off.
PLACES = [(0, 0), (0, 17), (9, 10), (19, 20), (41, 44)]


@pytest.mark.parametrize(
    ("channels", "padding", "precision"), [(32, 1, None), (80, 0, None), (80, 1, "fp16")]
)
def test_a_fill_value_stays_in_its_window(channels, padding, precision, seeded):
    conv = nn.Conv2d(channels, 48, 3, padding=padding).requires_grad_(False)
    conv.weight.copy_(conv.weight.half())
    clean = torch.randn(2, channels, 42, 45)
    program = rushlight.compile(conv, (clean,), precision=precision, report=False)
    for value in (1e3, -9999, 1e9, 1e20, -3e38, torch.inf, torch.nan):
        x = clean.clone()
        for y, column in PLACES:
            x[1, y % channels, y, column] = value
        x[0, :, 28:, :13] = value / 1000
        expected = nn.functional.conv2d(
            x.double(), conv.weight.double(), conv.bias.double(), 1, padding
        )
        # Each output may be off by a share of the values in its own window.
        sizes = conv.weight.abs().mean().expand_as(conv.weight).double()
        terms = nn.functional.conv2d(x.abs().double(), sizes, None, 1, padding)
        is_finite = expected.isfinite()
        for isa in (None, "portable"):
            found = program.load(threads=1, isa=isa)(x)
            assert found.isfinite().equal(is_finite)
            assert ((found - expected).abs() / terms)[is_finite].max() < 2e-5, value
            again = program.load(threads=3, isa=isa)(x)
            torch.testing.assert_close(again, found, rtol=0, atol=0, equal_nan=True)

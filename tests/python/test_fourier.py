"""Transforms that are too long for the reference kernel to check."""

import pytest
import torch

import rushlight
from harness import assert_all_steps_tuned
from harness.modules import Function


@pytest.mark.parametrize("length", [65_536, 44_100, 10_007])
def test_long_float64_transform_keeps_its_precision(length):
    model = Function(lambda x: torch.view_as_real(torch.fft.rfft(x)))
    x = torch.randn(length, dtype=torch.float64)
    program = rushlight.compile(torch.export.export(model, (x,)))
    assert_all_steps_tuned(program.inspect())  # The reference kernel's time is quadratic.
    expected = model(x)
    assert (program.load()(x) - expected).norm() < 2e-15 * expected.norm()

"""Float arithmetic that is exact in eager, and that a model therefore compares or rounds."""

import torch
from torch import nn
from torch.nn import functional as F

from harness import Call, Case, case
from harness.modules import Function


@case
def erosion_compares_a_mean_with_one():
    model = Function(lambda mask: F.conv2d(mask, torch.ones(1, 1, 5, 5)) / 25 == 1)
    return Case(model, [((torch.rand(1, 1, 12, 12) > 0.02).float(),)])


@case
def wide_convolution_counts_the_cells_of_a_mask():
    """It is large enough for Winograd's method, which would turn zeros into noise."""
    counter = nn.Conv2d(64, 64, 3, padding=1, bias=False)
    nn.init.ones_(counter.weight)
    mask = (torch.rand(1, 1, 32, 32) > 0.9).float().repeat(1, 64, 1, 1)
    return Case(Call(counter, lambda m, x: (m(x) == 0, m(x).long())), [(mask,)])


@case
def a_huge_shift_rounds_to_integers():
    model = Call(nn.Linear(3, 4), lambda m, x: m(x * 9) + 12582912.0 - 12582912.0)
    return Case(model, [(torch.randn(2, 3),)])

"""Variances, norms and distances."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from harness import Call, Case, case, row_calls
from harness.modules import Function

ROWS = (({0: Dim.AUTO},),)


@case
def variance_of_values_far_from_zero() -> Case:
    """The count follows this call's size, and a large mean does not cancel the spread."""

    def spread(x: Tensor) -> tuple[Tensor, ...]:
        x = x + 100
        return x.var(0), x.std(), *torch.var_mean(x, 1, correction=0, keepdim=True)

    return Case(Function(spread), row_calls(6, 9, 40), ROWS)


@case
def norms_and_distances() -> Case:
    def measure(x: Tensor) -> tuple[Tensor, ...]:
        norms = [torch.linalg.vector_norm(x, p, 0) for p in (0, 1, 2, 3.5, -1, math.inf, -math.inf)]
        distances = torch.cdist(x, x[:2] + 1, 1), F.cosine_similarity(x, x[:1] + 1)
        return *norms, *distances, F.normalize(x), x.logsumexp(0)

    return Case(Function(measure), row_calls(6, 5, 9), ROWS)


@case
def distances_between_even_and_odd_numbers_of_rows() -> Case:
    return Case(Function(lambda x: F.pdist(x, 1.5)), row_calls(3, 6, 7, 40), ROWS)


@case
def group_norm_in_both_memory_orders() -> Case:
    """A convolution hands it channels-last pixels."""

    def normalize(m: nn.Module, x: Tensor) -> tuple[Tensor, ...]:
        return m[0](x), m[0](m[1](x)), F.instance_norm(x), F.group_norm(x, 2)

    layers = nn.ModuleList([nn.GroupNorm(3, 6), nn.Conv2d(6, 6, 3)])
    nn.init.normal_(layers[0].weight)
    nn.init.normal_(layers[0].bias)
    calls = [(torch.randn(2, 6, n, 7),) for n in (5, 9)]
    return Case(Call(layers, normalize), calls, (({2: Dim.AUTO},),))


@case
def weight_norm_along_each_dim() -> Case:
    normed = nn.utils.parametrizations.weight_norm
    layers = [normed(nn.Linear(4, 4), dim=dim) for dim in (0, 1, None)]
    for layer in layers:
        nn.init.normal_(layer.parametrizations.weight.original0)
    return Case(nn.Sequential(*layers), row_calls(4, 3))


@case
def layer_norm_statistics_of_empty_rows() -> Case:
    def forward(x: Tensor) -> tuple[Tensor, ...]:
        return torch.native_layer_norm(x, [0], None, None, 1e-5)

    return Case(Function(forward), [(torch.randn(3, 0),)])


@case
def float64_softmax_of_rows_that_may_be_empty():
    def forward(x):
        return x.softmax(-1), x[:, :0].log_softmax(-1), x[x > 0].log_softmax(0)

    x = torch.rand(3, 4, dtype=torch.float64)
    return Case(Function(forward), [(x,), (-x,)])


@case
def safe_softmax_of_rows_that_may_be_empty():
    def forward(x):
        return torch._safe_softmax(x[:, :0], -1), torch._safe_softmax(x[x > 0], 0)

    x = torch.rand(3, 4)
    return Case(Function(forward), [(x,), (-x,)])

"""Special functions, and summaries of samples: histograms, segments, modes and medians."""

import torch
from torch import Tensor, special
from torch.export import Dim

from harness import Case, case
from harness.modules import Function

FREE_ROWS = (({0: Dim.AUTO},),)


@case
def special_functions_across_their_branches() -> Case:
    def forward(x: Tensor) -> list[Tensor]:
        functions = torch.lgamma, torch.digamma, special.erfcx, special.log_ndtr
        return [f(x) for f in (*functions, torch.i0, special.i0e, special.i1, special.i1e)]

    points = torch.cat([torch.arange(-8, 30, 0.25), torch.tensor([1e-30, -1e-30, -0.0, torch.nan])])
    return Case(Function(forward), [(points,)])


@case
def quantiles_of_the_normal_distribution() -> Case:
    def forward(p: Tensor) -> tuple[Tensor, ...]:
        return special.ndtri(p), p.erfinv(), (p - 1).erfinv()

    points = torch.cat([torch.arange(-1, 34) / 32, torch.logspace(-36, -1, 36)])
    return Case(Function(forward), [(points,)])


@case
def running_logsumexp_keeps_small_beginnings() -> Case:
    rising = torch.tensor(
        [-torch.inf, -torch.inf, -300, -299, 0, 200, 199, torch.inf, 1, torch.nan]
    )
    calls = [(torch.randn(5, 2),), (torch.stack([rising, -rising], 1),), (torch.randn(33, 2),)]
    return Case(Function(lambda x: (x.logcumsumexp(0), x.logcumsumexp(1))), calls, FREE_ROWS)


@case
def histograms_of_values_on_the_edges() -> Case:
    def forward(x: Tensor) -> tuple[Tensor, ...]:
        counts, edges = torch.histogram(x, 10, range=(0.0, 1.0))
        return (
            counts,
            *torch.histogram(x, 7),
            torch.histogram(x, edges**2, weight=x + 1, density=True).hist,
        )

    calls = [torch.arange(-2, 14) / 10, torch.full((16,), 0.5), torch.rand(16)]
    return Case(Function(forward), [(x,) for x in calls])


@case
def histogram_of_colours() -> Case:
    def forward(x: Tensor) -> tuple[Tensor, ...]:
        counts, edges = torch.histogramdd(x, [2, 3, 4], density=True)
        return counts, *edges

    return Case(Function(forward), [(torch.rand(n, 3),) for n in (40, 7)], FREE_ROWS)


@case
def segments_of_any_length() -> Case:
    """Some are empty, and the offsets leave out the first segment."""

    def forward(x: Tensor, lengths: Tensor) -> list[Tensor]:
        kinds = "sum", "mean", "prod", "max", "min"
        by_offsets = torch.segment_reduce(x, "mean", offsets=lengths.cumsum(0), initial=2)
        return [by_offsets, *(torch.segment_reduce(x, kind, lengths=lengths) for kind in kinds)]

    calls = [(torch.randn(sum(n), 3), torch.tensor(n)) for n in ([2, 0, 4, 1], [0, 9, 0])]
    return Case(Function(forward), calls, (({0: Dim.AUTO}, {0: Dim.AUTO}),))


@case
def modes_and_medians_that_skip_nan() -> Case:
    def forward(x: Tensor) -> tuple[Tensor, ...]:
        values, positions = x.nanmedian(0)  # Which NaN the first column gives is unspecified.
        return values, positions[1:], x.nanmedian(), *x.nan_to_num().round().mode(0, keepdim=True)

    calls = [(torch.randn(n, 4).where(torch.rand(n, 4) < 0.6, torch.nan),) for n in (9, 14)]
    calls[0][0][:, 0] = torch.nan
    return Case(Function(forward), calls, FREE_ROWS)

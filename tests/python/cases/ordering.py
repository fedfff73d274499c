"""Sorting, selecting and searching."""

import math

import torch
from torch import Tensor, nn
from torch.export import Dim

from harness import Case, case, row_calls
from harness.modules import Function

ROWS = (({0: Dim.AUTO},),)


@case
def stable_sort_of_ties_and_nans() -> Case:
    """NaNs are the largest, the zeros are equal, and ties keep their order in both directions."""

    def order(x: Tensor) -> tuple[Tensor, ...]:
        falling = x.sort(dim=0, descending=True, stable=True)
        running = *x.cummax(0), *x.cummin(0)
        return *x.sort(stable=True), *falling, (x > 0).argsort(dim=0, stable=True), *running

    values = torch.tensor([0.0, -0.0, math.nan, math.inf, -math.inf, 1, -2])
    calls = [(values[torch.randint(7, (rows, 9))],) for rows in (5, 400)]
    return Case(Function(order), calls, ROWS)


@case
def top_k_of_a_dynamic_count() -> Case:
    """As a detection head keeps its best candidates."""

    def best(x: Tensor) -> tuple[Tensor, ...]:
        count = torch.sym_min(x.shape[0], 10)
        return *x.topk(count, 0), *x.topk(2, largest=False), *x.kthvalue(2), *x.median(0)

    return Case(Function(best), row_calls(6, 30, 4, 1000), ROWS)


@case
def routing_to_experts() -> Case:
    """Each expert gets the rows that chose it, which may be none."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.router = nn.Linear(8, 4)
            self.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))

        def forward(self, x: Tensor) -> Tensor:
            weights, chosen = self.router(x).softmax(1).topk(2)
            total = torch.zeros_like(x)
            for number, expert in enumerate(self.experts):
                rows, rank = torch.where(chosen == number)
                total.index_add_(0, rows, expert(x[rows]) * weights[rows, rank, None])
            return total

    return Case(Model(), row_calls(8, 12, 1, 5), ({0: Dim.AUTO},))


@case
def experts_as_a_grouped_product() -> Case:
    """transformers sorts rows by expert, counts them with histc, and multiplies each run."""
    from transformers import MixtralConfig
    from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

    config = MixtralConfig(hidden_size=16, intermediate_size=32, num_local_experts=4)
    config._experts_implementation = "grouped_mm"
    block = MixtralSparseMoeBlock(config).eval()
    for parameter in block.parameters():
        nn.init.normal_(parameter, std=0.3)
    return Case(block, [(torch.randn(1, n, 16),) for n in (7, 1, 20)], ({1: Dim.AUTO},))


@case
def searches_and_counts() -> Case:
    def find(x: Tensor) -> tuple[Tensor, ...]:
        edges = torch.tensor([-1.0, 0, 0, 1])
        buckets = torch.bucketize(x.round(), edges, right=True)
        places = torch.searchsorted(x.sort().values, x), torch.isin(x[0].round(), edges)
        return buckets, *places, x.repeat_interleave(buckets[:, 0], 0)

    return Case(Function(find), row_calls(5, 6, 20), ROWS)


@case
def unique_values_with_inverse_and_counts() -> Case:
    def count(x: Tensor) -> tuple[Tensor, ...]:
        runs = x.unique_consecutive(return_inverse=True, return_counts=True)
        rows = x.view(2, 6).unique(dim=1, return_inverse=True)
        elements = x.unique(return_inverse=True, return_counts=True)
        return *elements, *runs, *rows, x.bincount(minlength=3)

    return Case(Function(count), [(torch.randint(n, (12,)),) for n in (4, 1, 50)])


@case
def embedding_bags_with_empty_bags_and_padding() -> Case:
    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            modes = ("sum", "mean", "max")
            self.bags = nn.ModuleList(nn.EmbeddingBag(5, 3, mode=m, padding_idx=2) for m in modes)

        def forward(self, ids: Tensor, offsets: Tensor) -> list[Tensor]:
            return [bag(ids, offsets) for bag in self.bags]

    calls = [([1, 2, 4, 2, 0, 3], [0, 3, 3, 4]), ([4, 4, 1], [0, 0, 3])]
    tensors = [tuple(map(torch.tensor, call)) for call in calls]
    return Case(Model(), tensors, ({0: Dim.AUTO}, {0: Dim.AUTO}))


@case
def weighted_bags_of_fixed_length_in_each_dtype() -> Case:
    def forward(table: Tensor, ids: Tensor, weights: Tensor) -> list[Tensor]:
        return [
            nn.functional.embedding_bag(
                ids, table.to(dtype), mode="sum", per_sample_weights=weights.to(dtype)
            )
            for dtype in (torch.float32, torch.float16, torch.bfloat16)
        ]

    whole = [torch.randint(-4, 5, shape).float() for shape in ((9, 70), (3, 5))]
    return Case(Function(forward), [(whole[0], torch.randint(9, (3, 5)), whole[1])])

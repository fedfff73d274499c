"""Python's indexing by tensors and masks, and writes at positions."""

import torch
from torch import Tensor, nn
from torch.export import Dim

from harness import Case, case, row_calls
from harness.modules import Function


@case
def indices_with_dimensions_between_them() -> Case:
    """Adjacent indices stay in place, separated ones move to the front, and all broadcast."""

    def pick(x: Tensor, i: Tensor, j: Tensor) -> tuple[Tensor, ...]:
        return x[i, j], x[:, i, j], x[i, :, j], x[:, i, :, j], x[i, :, :, j], x[j, i, :, j]

    i, j = torch.tensor([[0], [-1], [2]]), torch.tensor([1, -3])
    calls = [(torch.randn(n, 4, 5, 6), i, j) for n in (7, 3)]
    return Case(Function(pick), calls, (({0: Dim("n", min=3)}, None, None),))


@case
def index_put_replaces_and_accumulates() -> Case:
    """Values broadcast to the indexed shape, and repeated positions add up."""

    def write(x: Tensor, i: Tensor, j: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        apart = x.clone()
        apart[i, :, j] = values
        return apart, x.index_put((i * 0, j * 0), values[0, :1], accumulate=True)

    i, j = torch.tensor([2, -3]), torch.tensor([-1, 1])
    return Case(Function(write), [(torch.randn(3, 4, 5), i, j, torch.randn(2, 4))])


@case
def masks_read_and_write() -> Case:
    """Masks of several ranks select some, none or all elements."""

    def use(x: Tensor) -> tuple[Tensor, ...]:
        filled, doubled = x.clone(), x.clone()
        filled[:, x[0] > 0] = 7
        doubled[x > 0] = x[x > 0] * 2
        spread = x.masked_scatter(x[0] > 0, x.flip(0))
        return filled, doubled, spread, x[:, x[0] > 0], (x > 0).nonzero(), *torch.where(x[0] > 0)

    calls = [(torch.randn(n, 3, 4) + shift,) for n, shift in ((5, 0), (2, -9), (3, 9))]
    return Case(Function(use), calls, (({0: Dim("n")},),))


@case
def scatter_reductions_with_and_without_self() -> Case:
    """Untouched elements keep their values, and an integer mean rounds down."""

    def reduce(x: Tensor, index: Tensor, source: Tensor) -> list[Tensor]:
        return [
            x.to(dtype).scatter_reduce(1, index, source.to(dtype), how, include_self=include)
            for how in ("sum", "prod", "mean", "amax", "amin")
            for include in (True, False)
            for dtype in (torch.float32, torch.int64)
        ]

    index = torch.tensor([[0, 0, 3], [2, 1, 2]])
    return Case(Function(reduce), [(torch.randn(2, 4) * 9, index, torch.randn(2, 3) * 9)])


class Cache(nn.Module):
    """Writes rows into a buffer by `write(cache, positions, rows)`."""

    def __init__(self, write) -> None:
        super().__init__()
        self.write = write
        self.register_buffer("cache", torch.zeros(2, 3, 512, 4))

    def forward(self, positions: Tensor, rows: Tensor) -> Tensor:
        self.write(self.cache, positions, rows)
        return self.cache[:, :, :8] + 1


def _cache_case(write) -> Case:
    calls = [(torch.tensor(at), torch.randn(2, 3, len(at), 4)) for at in ([0, 1, 2], [3], [7, 1])]
    count = Dim("count", min=1, max=8)
    return Case(Cache(write), calls, ({0: count}, {2: count}))


@case
def cache_written_by_index_copy() -> Case:
    return _cache_case(lambda cache, positions, rows: cache.index_copy_(2, positions, rows))


@case
def cache_written_by_assignment() -> Case:
    def write(cache: Tensor, positions: Tensor, rows: Tensor) -> None:
        cache[:, :, positions] = rows

    return _cache_case(write)


@case
def cache_written_by_batch_and_position() -> Case:
    def write(cache: Tensor, positions: Tensor, rows: Tensor) -> None:
        cache[torch.arange(2)[:, None], :, positions] = rows.transpose(1, 2)

    return _cache_case(write)


@case
def rows_added_at_repeated_positions() -> Case:
    """As a mixture of experts gathers its results."""

    def combine(x: Tensor) -> tuple[Tensor, ...]:
        positions = x.argmax(1)
        total = x.new_zeros(4, 4).index_add(0, positions, x, alpha=0.5)
        return total, total.index_fill(1, positions - 4, 2), nn.functional.one_hot(positions, 4)

    return Case(Function(combine), row_calls(4, 9, 2), (({0: Dim("n")},),))

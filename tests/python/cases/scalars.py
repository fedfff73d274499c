"""Numbers read out of tensors with `.item()`."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from harness import Case, case, row_calls
from harness.modules import Function


class _Counted(nn.Module):
    """Holds an integer buffer `n` and a weight of eight rows."""

    def __init__(self, n: int) -> None:
        super().__init__()
        self.n = nn.Buffer(torch.tensor(n))
        self.w = nn.Parameter(torch.randn(8, 3))


@case
def buffer_item_bounds_slices() -> Case:
    """A scalar read from a buffer bounds slices of an input and of a weight."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> Tensor:
            n = self.n.item()
            torch._check(n >= 1)
            torch._check(n <= x.shape[0])
            return x[:n] * self.w[:n]

    return Case(Model(3), row_calls(3, 8, 8))


@case
def buffer_item_checked_against_dynamic_size() -> Case:
    """A scalar read from a buffer is checked against a size known only at run time."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> Tensor:
            n = self.n.item()
            torch._check(n >= 1)
            torch._check(n <= x.shape[0])
            torch._check(n <= self.w.shape[0])
            return x[:n] * self.w[:n]

    return Case(Model(3), row_calls(3, 6, 3, 12), ({0: Dim("rows", min=2, max=12)},))


@case
def computed_buffer_item_bounds_slices() -> Case:
    """A scalar read from arithmetic on a buffer bounds slices."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> Tensor:
            n = (self.n * 2).item()
            torch._check(n >= 1)
            torch._check(n <= x.shape[0])
            return x[:n] * self.w[:n]

    return Case(Model(3), row_calls(3, 8, 8))


@case
def buffer_item_also_returned() -> Case:
    """A scalar that bounds slices is also an output."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> tuple[Tensor, int]:
            n = self.n.item()
            torch._check(n >= 1)
            torch._check(n <= x.shape[0])
            return x[:n] * self.w[:n], n

    return Case(Model(5), row_calls(3, 8, 8))


@case
def computed_buffer_item_also_returned() -> Case:
    """A computed scalar and an expression of it are outputs on both sides of a tensor."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> tuple[int, Tensor, int]:
            n = (self.n * 2).item()
            torch._check(n >= 1)
            torch._check(n <= x.shape[0])
            return n, x[:n] * self.w[:n], n + 1

    return Case(Model(2), row_calls(3, 8, 8))


@case
def buffer_item_read_only_by_constants() -> Case:
    """An integer scalar is read only by nodes that do not depend on the input."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> Tensor:
            n = self.n.item()
            torch._check(n >= 1)
            torch._check(n <= self.w.shape[0])
            return x + self.w[:n].sum(0)

    return Case(Model(3), row_calls(3, 4, 4))


@case
def float_item_read_only_by_constants() -> Case:
    """A float scalar scales a weight and nothing else."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.gain = nn.Buffer(torch.tensor(0.375))
            self.w = nn.Parameter(torch.randn(5, 3))

        def forward(self, x: Tensor) -> Tensor:
            return F.linear(x, self.w * self.gain.item())

    return Case(Model(), row_calls(3, 4, 4))


@case
def mutated_buffer_item_bounds_slices() -> Case:
    """A scalar read from a buffer that each call advances is not a constant."""

    class Model(_Counted):
        def forward(self, x: Tensor) -> Tensor:
            n = self.n.item()
            torch._check(n >= 1)
            torch._check(n <= x.shape[0])
            self.n.add_(2)
            return x[:n] * self.w[:n]

    return Case(Model(1), row_calls(3, 8, 8, 8, 8))


@case
def cache_written_at_position_from_item() -> Case:
    """A scalar read from an input places a write into a buffer and bounds the read."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.cache = nn.Buffer(torch.zeros(8, 3))

        def forward(self, rows: Tensor, offset: Tensor) -> Tensor:
            start = offset.item()
            torch._check(start >= 0)
            torch._check(start <= 6)
            self.cache.narrow(0, start, 2).copy_(rows)
            return self.cache.narrow(0, 0, start + 2).sum(0)

    return Case(Model(), [(torch.randn(2, 3), torch.tensor(k)) for k in (0, 2, 6, 1)])


@case
def item_bounds_slices_with_no_checks():
    """The bound may be negative or lie beyond either end of a dynamic size."""

    def forward(x, bound):
        n = bound.item()
        return x[n:], x[:n], x[-n:].sum(0), x[n : n + 2]

    sizes_and_bounds = (7, 2), (9, -3), (6, 40), (8, -40), (6, 0)
    calls = [(torch.randn(rows, 3), torch.tensor(n)) for rows, n in sizes_and_bounds]
    return Case(Function(forward), calls, (({0: Dim.AUTO}, None),))

"""Selecting, gathering and scattering."""

import torch
from torch import Tensor, nn
from torch.export import Dim

from harness import Case, case, row_calls


@case
def select_constant_index() -> Case:
    """Constant indices select from either end of every axis."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return x.select(0, 1), x.select(1, -1), x.select(-1, 2), x[1, 2, 3]

    return Case(Model(), [(torch.randn(2, 3, 4),) for _ in range(2)])


@case
def select_constant_index_on_dynamic_axis() -> Case:
    """A negative constant index counts from the size of this call."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return x.select(0, 0), x.select(0, -1), x.select(0, -2), x.select(1, 1)

    return Case(Model(), row_calls(3, 5, 3, 11), ({0: Dim("rows", min=3, max=11)},))


@case
def select_index_from_size_by_sub_and_floordiv() -> Case:
    """Indices computed from an axis's own dynamic size select along it."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            n = x.shape[0]
            return x.select(0, n - 1), x.select(0, n - 3), x.select(0, n // 2)

    return Case(Model(), row_calls(3, 6, 4, 11, 7), ({0: Dim.DYNAMIC(min=4, max=11)},))


@case
def select_weight_row_from_size_by_add_and_mul() -> Case:
    """Indices computed from a dynamic size select rows of a constant table."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.table = nn.Parameter(torch.randn(32, 3))

        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            n = x.shape[0]
            return tuple(x + self.table.select(0, i) for i in (n + 2, n * 3, (n * 5 - 1) // 2))

    return Case(Model(), row_calls(3, 4, 2, 10, 5), ({0: Dim.DYNAMIC(min=2, max=10)},))


@case
def select_index_from_negative_floordiv() -> Case:
    """Floor division of a negative symbolic value rounds down, not toward zero."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.table = nn.Parameter(torch.randn(16, 3))

        def forward(self, x: Tensor) -> Tensor:
            return x + self.table.select(0, (1 - x.shape[0]) // 3 + 8)

    return Case(Model(), row_calls(3, 5, 2, 4, 9), ({0: Dim.DYNAMIC(min=2, max=10)},))


@case
def scatter_with_index_smaller_than_source() -> Case:
    """Scatter reads only the part of the source that the index covers."""

    class Model(nn.Module):
        def forward(self, base: Tensor, index: Tensor, source: Tensor) -> Tensor:
            return base.scatter(-1, index, source)

    index = torch.tensor([[5, 0], [2, 3]])
    return Case(Model(), [(torch.randn(3, 6), index, torch.randn(3, 4))])


@case
def lookups_shrink_with_dynamic_length() -> Case:
    """A reduction after a lookup covers only the rows of this call."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embed = nn.Embedding(20, 6)
            self.table = nn.Parameter(torch.randn(6, 20))

        def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
            return self.embed(ids).mean(0), self.table.index_select(1, ids).softmax(1)

    return Case(
        Model(),
        [(torch.randint(0, 20, (k,)),) for k in (16, 3, 1, 9)],
        ({0: Dim("n", min=1, max=16)},),
    )


@case
def boolean_mask_selects_rows() -> Case:
    """A bool mask selects some, none or all rows."""

    class Model(nn.Module):
        def forward(self, boxes: Tensor, scores: Tensor) -> Tensor:
            return boxes[scores > 0] * 2

    scores = torch.tensor([0.4, -0.2, 0.9, -0.7, 0.1])
    return Case(Model(), [(torch.randn(5, 4), scores + shift) for shift in (0, -5, 5)])

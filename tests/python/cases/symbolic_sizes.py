"""Sizes and arguments that are known only at run time."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from harness import Case, case, row_calls


@case
def split_at_symbolic_sizes() -> Case:
    """Section sizes of a split are computed from a dynamic size."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            head, body, tail = x.split([1, x.shape[0] - 3, 2])
            return head, body * 2, tail

    return Case(Model(), row_calls(3, 7, 5, 12), ({0: Dim("rows", min=5, max=12)},))


@case
def split_derived_size_by_other_input() -> Case:
    """An input whose size derives from another's is split at that other size."""

    class Model(nn.Module):
        def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            n = x.shape[0]
            first, second, last = y.split([n, n, 1])
            return x * first - second, last

    n = Dim("n", min=2, max=8)
    inputs = [(torch.randn(k, 3), torch.randn(2 * k + 1, 3)) for k in (3, 8, 2)]
    return Case(Model(), [*inputs], ({0: n}, {0: 2 * n + 1}))


@case
def repeat_by_symbolic_count() -> Case:
    """A weight is repeated a dynamic number of times."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(2, 3))

        def forward(self, x: Tensor) -> Tensor:
            return self.w.repeat(x.shape[0], 2) + x.sum()

    return Case(Model(), row_calls(3, 4, 7, 2), ({0: Dim("rows", min=2, max=7)},))


@case
def repeat_dynamic_axis_and_add_rank() -> Case:
    """Repeat tiles a dynamic axis and adds a leading axis of symbolic size."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return x.repeat(x.shape[0], 2, 3)

    return Case(Model(), row_calls(2, 3, 6, 2), ({0: Dim("rows", min=2, max=6)},))


@case
def expand_token_to_dynamic_batch() -> Case:
    """A learned token is expanded to a dynamic batch and joined to a dynamic sequence."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.token = nn.Parameter(torch.randn(1, 1, 4))

        def forward(self, x: Tensor) -> Tensor:
            return torch.cat([self.token.expand(x.shape[0], -1, -1), x], dim=1)

    shapes = ({0: Dim("batch", min=1, max=5), 1: Dim("length", min=1, max=9)},)
    return Case(Model(), [(torch.randn(b, t, 4),) for b, t in ((2, 3), (5, 1), (1, 9))], shapes)


@case
def expand_to_symbolic_square_as_output() -> Case:
    """An expanded view with two symbolic sizes is itself the output."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return x.expand(2, -1, x.shape[0])

    return Case(Model(), row_calls(1, 3, 6, 2), ({0: Dim("rows", min=2, max=6)},))


@case
def arange_with_symbolic_bounds() -> Case:
    """Arange takes its start and end from a dynamic size, with steps other than one."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            n = x.shape[0]
            ramp = x + torch.arange(n, dtype=torch.float32)[:, None]
            return ramp, torch.arange(n, 2 * n), torch.arange(0, n, 2), torch.arange(n, 0, -1)

    return Case(Model(), row_calls(3, 6, 11, 4, 5), ({0: Dim.DYNAMIC(min=4, max=11)},))


@case
def full_with_symbolic_size_and_value() -> Case:
    """Full takes its shape, and also its fill value, from a dynamic size."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            n = x.shape[0]
            causal = torch.full((n, n), -torch.inf).triu(1)
            return (x @ x.t() + causal).softmax(-1), torch.full((n + 1,), n, dtype=torch.int64)

    return Case(Model(), row_calls(3, 4, 9, 2), ({0: Dim("rows", min=2, max=9)},))


@case
def constant_pad_of_dynamic_input() -> Case:
    """Fixed amounts of non-zero padding, one of them negative, apply to a dynamic axis."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return F.pad(x, (1, -1, 2, 3), value=-0.5)

    return Case(Model(), row_calls(3, 4, 9, 1), ({0: Dim("rows", min=1, max=9)},))


@case
def constant_pad_up_to_fixed_length() -> Case:
    """A dynamic amount of padding, down to none, gives a fixed length."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return F.pad(x, (0, 0, 0, 10 - x.shape[0]), value=7.0)

    return Case(Model(), row_calls(3, 4, 10, 2), ({0: Dim.DYNAMIC(min=2, max=10)},))


@case
def constant_pad_up_to_multiple() -> Case:
    """Padding computed by a modulo rounds a dynamic length up to a multiple of four."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return F.pad(x, (0, 0, 0, -x.shape[0] % 4))

    return Case(Model(), row_calls(3, 6, 8, 13, 3), ({0: Dim.DYNAMIC(min=2, max=16)},))


@case
def symbolic_max_and_min_of_sizes() -> Case:
    """The larger and the smaller of a dynamic size and a constant set output sizes."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            n = x.shape[0]
            return torch.arange(torch.sym_max(n, 6)) + x.sum(), x.new_ones(torch.sym_min(n, 6))

    return Case(
        Model(), [(torch.randn(k),) for k in (4, 11, 6, 2)], ({0: Dim.DYNAMIC(min=2, max=12)},)
    )


@case
def input_sizes_derived_from_one_dim() -> Case:
    """Input sizes of n, n plus one and twice n stay tied together across calls."""

    class Model(nn.Module):
        def forward(self, cells: Tensor, edges: Tensor, pairs: Tensor) -> Tensor:
            return cells * (edges[1:] - edges[:-1]) + pairs.view(-1, 2).sum(1)

    n = Dim("n", min=2, max=10)
    return Case(
        Model(),
        [(torch.randn(k), torch.randn(k + 1), torch.randn(2 * k)) for k in (4, 10, 2)],
        ({0: n}, {0: n + 1}, {0: 2 * n}),
    )


@case
def cat_of_fixed_length_with_a_part_sized_by_data():
    """The middle part is computed before the size that gives its place is known."""

    class Model(torch.nn.Module):
        def forward(self, x):
            doubled = x * 2
            kept = x[x > 0]
            return torch.cat([kept, doubled, torch.zeros(8 - kept.shape[0])])

    return Case(Model(), [(torch.randn(8),) for _ in range(3)])

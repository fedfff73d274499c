"""Broadcasting, promotion, integer arithmetic and extreme values."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from harness import Case, case, row_calls


@case
def where_broadcasts_all_three_inputs() -> Case:
    """The condition and both branches each supply a different axis of the result."""

    class Model(nn.Module):
        def forward(self, pick: Tensor, a: Tensor, b: Tensor) -> Tensor:
            return torch.where(pick, a, b)

    pick = torch.tensor([True, False, True]).view(3, 1, 1)
    return Case(Model(), [(p, torch.randn(4, 1), torch.randn(5)) for p in (pick, ~pick)])


@case
def where_broadcasts_three_dynamic_inputs() -> Case:
    """Each input of where supplies its own dynamic axis and one branch is promoted."""

    class Model(nn.Module):
        def forward(self, pick: Tensor, a: Tensor, b: Tensor) -> Tensor:
            return torch.where(pick, a, b)

    def call(i: int, j: int, k: int) -> tuple[Tensor, ...]:
        pick = (torch.arange(i) % 2 == 0).view(i, 1, 1)
        return pick, torch.randn(j, 1), torch.randint(-9, 9, (k,))

    shapes = tuple({0: Dim(name, min=1, max=6)} for name in "ijk")
    return Case(Model(), [call(2, 3, 4), call(6, 1, 2), call(3, 6, 1)], shapes)


@case
def argmax_argmin_on_dynamic_axis() -> Case:
    """Argmax and argmin work per axis, with keepdim, and over the flattened tensor."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return x.argmax(0), x.argmin(-1, keepdim=True), x.argmax(), x.argmin()

    return Case(Model(), row_calls(5, 4, 1, 70), ({0: Dim("rows", min=1, max=70)},))


@case
def argmax_argmin_ties_and_nan() -> Case:
    """The first of equal extremes wins, and NaN beats every number."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            return x.argmax(1), x.argmin(1)

    inf, nan = torch.inf, torch.nan
    ties = torch.tensor([[1.0, 4, 4, 1], [2, 2, 2, 2], [-3, -1, -3, -1]])
    extremes = torch.tensor([[-inf, -inf, -inf, -inf], [0, inf, nan, -inf], [inf, 0, inf, 0]])
    return Case(Model(), [(ties,), (extremes,)])


@case
def bitwise_not_on_bool_and_integers() -> Case:
    """Bitwise not is logical on bool and flips every bit of an integer."""

    class Model(nn.Module):
        def forward(self, flags: Tensor, wide: Tensor, narrow: Tensor) -> tuple[Tensor, ...]:
            return ~flags, (~flags).sum(), torch.bitwise_not(wide), torch.bitwise_not(narrow)

    flags = torch.tensor([True, False, False, True, False])
    wide = torch.tensor([0, -1, 6, 2**40, -(2**62)])
    narrow = torch.tensor([0, 1, 127, 128, 255], dtype=torch.uint8)
    return Case(Model(), [(flags, wide, narrow), (~flags, wide + 3, narrow.flip(0))])


@case
def logical_and_builds_dynamic_mask() -> Case:
    """Logical and broadcasts a row mask against a column mask of dynamic size."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            both = torch.logical_and(x > 0, torch.bitwise_not(x.t() > 0.5))
            return both, (x * x.t()).masked_fill(both, -1.0)

    return Case(Model(), row_calls(1, 5, 9, 2), ({0: Dim("rows", min=2, max=9)},))


@case
def logical_and_on_numbers() -> Case:
    """Logical and treats every non-zero number as true, whatever its bits."""

    class Model(nn.Module):
        def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
            return torch.logical_and(a, b), torch.logical_and(b, b * 2)

    a = torch.tensor([0.25, 0.0, -0.0, torch.nan, -3.0, 1.0])
    b = torch.tensor([2, 1, 1, 4, 0, 2**32])
    return Case(Model(), [(a, b), (a.flip(0), b)])


@case
def comparison_broadcasts_across_ranks() -> Case:
    """Integer comparisons broadcast a vector against a one-by-one matrix."""

    class Model(nn.Module):
        def forward(self, position: Tensor) -> tuple[Tensor, Tensor]:
            slots = torch.arange(9)
            return slots <= position[:, None], position[:, None] < slots

    return Case(Model(), [(torch.tensor([k]),) for k in (3, 0, 8)])


@case
def integer_shifts() -> Case:
    """Shifts by a tensor or a scalar work, and right shifts keep the sign."""

    class Model(nn.Module):
        def forward(self, value: Tensor, amount: Tensor) -> tuple[Tensor, ...]:
            return torch.bitwise_right_shift(value, amount), value >> 2, value << amount

    value = torch.tensor([-1000, -7, -1, 0, 9, 70000], dtype=torch.int32)
    return Case(Model(), [(value, torch.tensor([3, 1, 9, 4, 0, 12], dtype=torch.int32))])


@case
def floor_divide_mixes_float_and_integer() -> Case:
    """Floor division promotes mixed operands and rounds negative quotients down."""

    class Model(nn.Module):
        def forward(self, real: Tensor, whole: Tensor) -> tuple[Tensor, ...]:
            return real // whole, whole // real, real % whole

    real = torch.tensor([-7.5, -6.0, -0.25, 0.75, 6.0, 41.0])
    return Case(Model(), [(real, torch.tensor([2, 3, 5, -2, -4, 7]))])


@case
def activations_saturate_on_large_inputs() -> Case:
    """Smooth activations stay finite far from zero."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return F.gelu(x, approximate="tanh"), F.gelu(x), x.tanh(), F.silu(x), F.softplus(x)

    reach = torch.tensor([0.5, 6.0, 11.0, 15.0, 45.0, 95.0, 800.0, 30000.0])
    return Case(Model(), [(torch.cat([-reach, reach]),)])


@case
def entropy_and_normal_probability() -> Case:
    """The entropy is 0 at 0, where its formula is NaN, and minus infinity below."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            return torch.special.entr(x), torch.special.ndtr(x)

    special = torch.tensor([0.0, -0.0, -1.0, 1.0, torch.inf, -torch.inf, torch.nan])
    return Case(Model(), [(torch.rand(7),), (special,)])

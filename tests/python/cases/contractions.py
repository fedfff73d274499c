"""einsum, products of every dtype, and linear systems."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.export import Dim

from harness import Case, case
from harness.modules import Function


@case
def einsum_in_its_many_forms() -> Case:
    """Batches, ellipses, broadcasts, diagonals, three operands, and results left implicit."""

    def contract(x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        return (
            torch.einsum("bhqd,bhkd->bhqk", x, x),
            torch.einsum("...d, de", x, w),
            torch.einsum("b...d,b...d->...", x, x[:1, 0]),
            torch.einsum("bhqd,de,bhke->kb", x, w, x),
            torch.einsum("ii,jK", w, w),
            torch.einsum("ii->i", w),
            torch.einsum("i,j->ji", w[0], x[0, 0, :, 0]),
            torch.tensordot(x, w, ([3], [1])),
        )

    calls = [(torch.randn(2, 3, n, 4), torch.randn(4, 4)) for n in (5, 7)]
    return Case(Function(contract), calls, (({2: Dim.AUTO}, None),))


@case
def einsum_and_meshgrid_give_views() -> Case:
    """A later write to the operand shows in them."""

    def write(x: Tensor) -> tuple[Tensor, ...]:
        x = x.clone()
        views = torch.einsum("ij->ji", x), *torch.meshgrid(x[0], x[1, :2], indexing="xy")
        torch.einsum("ii->i", x).add_(1)
        return tuple(view + 0 for view in views)

    return Case(Function(write), [(torch.randn(3, 3),)])


@case
def inverses_of_camera_matrices() -> Case:
    """A zero on the diagonal needs a swap of rows."""

    def invert(x: Tensor) -> tuple[Tensor, ...]:
        return *torch.linalg.inv_ex(x), x.det(), *torch.linalg.solve_ex(x, x[0, 0] + 1)

    mirror = 3 * torch.eye(4).flip(0)
    calls = [(mirror + torch.rand(n, 4, 4) * (1 - torch.eye(4)),) for n in (3, 6)]
    return Case(Function(invert), calls, (({0: Dim.AUTO},),))


@case
def linear_systems_of_any_size() -> Case:
    """The largest element of each column is far from the diagonal."""

    def solve(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        factors, pivots, _ = torch.linalg.lu_factor_ex(a)
        return (
            torch.linalg.solve_ex(a, b).result,
            torch.linalg.inv_ex(a.double()).inverse,
            torch.linalg.det(a),
            torch.linalg.lu_solve(factors, pivots, b, adjoint=True),
            torch.linalg.solve_triangular(a.flip(1), b.mT, upper=True, left=False),
            *torch.linalg.lu(a[:, :, 1:]),
        )

    calls = [
        (torch.eye(n).flip(0) + torch.randn(2, n, n) / (4 * n), torch.randn(2, n, 3))
        for n in (70, 5, 131)
    ]
    return Case(Function(solve), calls, (({1: Dim.AUTO, 2: Dim.AUTO}, {1: Dim.AUTO}),))


@case
def products_and_convolutions_of_doubles_and_integers() -> Case:
    """Sums of bytes wrap, and a large window is cut into parts that the padding treats apart."""

    def multiply(x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        dtypes = (torch.uint8, torch.int16, torch.int32, torch.int64, torch.float64)
        products = [x.to(dtype) @ x.to(dtype).mT for dtype in dtypes]
        return (
            *products,
            F.group_norm(x.double(), 2),
            F.conv2d(x, w, padding=(1, 3)),
            F.conv2d(x.double(), w[:, :2].double(), w[:, 0, 0, 0].double(), 2, 3, (2, 1), 2),
            F.conv_transpose2d(x.double(), w[:4].double(), stride=2, padding=1),
        )

    w = torch.randint(-9, 9, (6, 4, 5, 4))
    calls = [(torch.randint(0, 200, (2, 4, n, 19)), w) for n in (11, 14)]
    return Case(Function(multiply), calls, (({2: Dim.AUTO}, None),))

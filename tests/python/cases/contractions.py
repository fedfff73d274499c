"""einsum, and small linear systems."""

import torch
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

"""Factorizations of matrices, and what follows from them."""

import torch
from torch import Tensor, linalg
from torch.export import Dim

from harness import Case, case
from harness.modules import Function

FREE_BATCH = (({0: Dim.AUTO},),)


def positive_definite(*shape: int) -> Tensor:
    x = torch.randn(*shape, shape[-1])
    return x @ x.mT / shape[-1] + torch.eye(shape[-1])


@case
def cholesky_reads_one_triangle() -> Case:
    """37 rows are split into uneven halves. The other triangle holds NaN."""

    def forward(a: Tensor) -> tuple[Tensor, ...]:
        lower, b = linalg.cholesky_ex(a).L, a[0, 30:, :30].T.repeat(2, 1)[:37]
        return (
            lower,
            linalg.cholesky_ex(a.mT, upper=True).L,
            torch.cholesky_solve(b, lower),
            torch.cholesky_inverse(lower.mT, upper=True),
            torch.triangular_solve(b, a, upper=False, transpose=True, unitriangular=True).solution,
        )

    unread = torch.full((37, 37), torch.nan).triu(1)
    calls = [(positive_definite(n, 37) + unread,) for n in (2, 3)]
    return Case(Function(forward), calls, FREE_BATCH)


@case
def cholesky_at_any_size_says_where_it_failed() -> Case:
    def forward(a: Tensor) -> tuple[Tensor, Tensor]:
        factors, info = linalg.cholesky_ex(a)
        return factors[0], info

    calls = [(positive_definite(3, n),) for n in (4, 9, 2)]
    for (a,) in calls:
        a[1, 1, 1] = -1
        a[2, 0, 0] = 0
    size = Dim("size")
    return Case(Function(forward), calls, (({1: size, 2: size},),))


@case
def qr_has_the_signs_of_lapack() -> Case:
    """A triangle needs no reflections, and the squares of the scaled matrices are out of range."""

    def forward(a: Tensor) -> tuple[Tensor, ...]:
        packed, tau = torch.geqrf(a[0, :9, :4])
        return (
            *linalg.qr(a),
            *linalg.qr(a[0, :5, :3], mode="complete"),
            linalg.qr(a[0, :3, :5].triu(), mode="r").R,
            linalg.householder_product(packed, tau),
            torch.ormqr(packed, tau, a[0, :2, :9], left=False),
        )

    calls = [(torch.randn(n, 60, 35) * scale,) for n, scale in ((2, 1), (3, 1e25), (2, 1e-25))]
    return Case(Function(forward), calls, FREE_BATCH)


@case
def singular_values_of_any_number_of_points() -> Case:
    """Also points in a plane, and points that are all zero."""

    def forward(x: Tensor) -> tuple[Tensor, ...]:
        totals = linalg.svdvals(x).cumsum(-1)  # Alone, the last ones may be only rounding errors.
        return totals, linalg.pinv(x, rtol=1e-4), linalg.matrix_rank(x.mT, rtol=1e-4)

    flat = torch.randn(2, 30, 2) @ torch.randn(2, 2, 5)
    calls = [torch.randn(2, 9, 5), torch.randn(2, 7, 5) * 1e25, flat, torch.zeros(2, 6, 5)]
    return Case(Function(forward), [(x,) for x in calls], (({1: Dim.AUTO},),))


@case
def singular_values_of_fewer_points_than_coordinates() -> Case:
    calls = [(torch.randn(n, 7),) for n in (3, 2, 6)]
    return Case(Function(lambda x: (linalg.svdvals(x), x.pinverse())), calls, FREE_BATCH)


@case
def eigenvalues_and_singular_values_without_their_vectors() -> Case:
    """A reflection's eigenvalues differ only in sign, and all but one are equal."""

    def forward(a: Tensor) -> tuple[Tensor, ...]:
        return linalg.eigvalsh(a), linalg.eigh(a, "U").eigenvalues, linalg.svd(a).S

    v = torch.randn(7, 1)
    reflection = torch.eye(7) - 2 * v @ v.T / (v.T @ v)
    calls = [(torch.randn(3, 7, 7),), (torch.stack([reflection, torch.eye(7).flip(0)]) * 1e-25,)]
    return Case(Function(forward), calls, FREE_BATCH)


@case
def matrix_exponentials_of_small_and_large_rotations() -> Case:
    def forward(a: Tensor) -> Tensor:
        return torch.matrix_exp(a - a.mT)

    scales = torch.tensor([0, 1e-3, 1, 8])[:, None, None]
    calls = [(torch.randn(4, 3, 3) * scales,), (torch.randn(2, 3, 3),)]
    return Case(Function(forward), calls, FREE_BATCH)

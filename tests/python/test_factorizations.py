"""Factorizations are right on hard matrices, or fail clearly. So do histograms and segments."""

import pytest
import torch
from torch import linalg

import rushlight
from harness.modules import Function


def compiled(function, *args):
    return rushlight.compile(torch.export.export(Function(function), args))


def with_singular_values(values, rows):
    left, right = (linalg.qr(torch.randn(n, len(values)).double()).Q for n in (rows, len(values)))
    return left * values @ right.T


def hard_matrices(rows, columns, dtype):
    """Ill-conditioned, rank-deficient, clustered, graded, huge and tiny ones."""
    torch.manual_seed(0)
    i, j = torch.arange(rows).double()[:, None], torch.arange(columns).double()
    noise = torch.randn(rows, columns).double()
    falling = torch.logspace(0, -20, columns, dtype=torch.float64)
    limits = torch.finfo(dtype)
    matrices = [
        noise,
        noise * 0,
        noise * 0 + 1,
        noise[:, :1] * noise[:1],
        noise * (j % 2),
        noise * falling,
        noise * falling.flip(0),
        noise * 0.3**i,
        noise * 0.3 ** (i + j),
        noise * (limits.max / 1e3),
        noise * (limits.tiny * 1e3),
        1 / (i + j + 1),  # Hilbert's.
        (i == j).double() - (i < j).double(),
        ((i == j).double() - 0.3 * (i < j)) * 0.95**i,  # Kahan's.
        (i + j) % 3,
        with_singular_values(falling, rows),
        with_singular_values(1 + falling, rows),
        with_singular_values((j < columns // 2).double(), rows),
    ]
    return torch.stack(matrices).to(dtype)


def assert_within_roundings(found, expected, size, count):
    """`size` has one number for each matrix."""
    errors = (found.double() - expected).abs().flatten(1).amax(1)
    allowed = count * torch.finfo(found.dtype).eps * size
    assert (errors <= allowed).all(), errors / allowed


HARD = pytest.mark.parametrize(
    ("rows", "columns", "dtype"),
    [
        (3, 3, torch.float32),
        (64, 64, torch.float32),
        (300, 37, torch.float32),
        (12, 11, torch.float64),
    ],
)


@HARD
def test_values_of_hard_matrices_are_within_rounding_of_the_largest(rows, columns, dtype):
    def values(a):
        return linalg.svdvals(a), linalg.eigvalsh(a[:, :columns])

    a = hard_matrices(rows, columns, dtype)
    for found, expected in zip(compiled(values, a).load()(a), values(a.double()), strict=True):
        assert_within_roundings(found, expected, expected.abs().amax(1), max(rows, 16))


@HARD
def test_qr_of_hard_matrices_is_orthogonal_and_gives_them_back(rows, columns, dtype):
    a = hard_matrices(rows, columns, dtype)
    q, r = compiled(lambda a: tuple(linalg.qr(a)), a).load()(a)
    assert r.equal(r.triu())
    assert_within_roundings(q.mT @ q, torch.eye(columns), 1, 4 * rows)
    assert_within_roundings(q @ r, a.double(), linalg.matrix_norm(a.double(), 2), 4 * rows)


@HARD
def test_pseudoinverses_and_ranks_of_hard_matrices(rows, columns, dtype):
    def inverted(a):
        return linalg.pinv(a, rtol=cut), linalg.matrix_rank(a, rtol=cut)

    cut = 0.0123
    a = hard_matrices(rows, columns, dtype)
    inverse, rank = compiled(inverted, a).load()(a)
    expected, expected_rank = inverted(a.double())
    assert rank.equal(expected_rank)
    assert_within_roundings(inverse, expected, linalg.matrix_norm(expected, 2), 4 / cut)


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (3, 3), (4, 9), (40, 40)])
def test_the_usual_tolerance_finds_the_rank_of_integer_matrices(rows, columns):
    torch.manual_seed(0)
    left, right = torch.randint(-3, 4, (100, rows, 2)), torch.randint(-3, 4, (100, 2, columns))
    left[:50, :, 1] = 0
    a = (left @ right).float()
    assert compiled(linalg.matrix_rank, a).load()(a).equal(linalg.matrix_rank(a.double()))


def test_blocks_of_far_different_sizes_each_keep_their_digits():
    block = torch.tensor([[2.0, 1], [-1, 3]])
    a = torch.block_diag(block, block * 1e-14, block * 1e-18, torch.tensor([[1e-30]]))
    found = compiled(linalg.svdvals, a).load()(a)
    torch.testing.assert_close(found, linalg.svdvals(a.double()).float(), rtol=1e-6, atol=0)


@pytest.mark.parametrize("function", [linalg.svdvals, linalg.eigvalsh, linalg.pinv])
def test_rotations_refuse_what_is_not_finite(function):
    model = compiled(function, torch.eye(2)).load()
    for number in (torch.inf, -torch.inf, torch.nan):
        with pytest.raises(rushlight.Error, match="finite"):
            model(torch.tensor([[1, 0], [number, 1]]))


def test_exponentials_of_extreme_matrices():
    matrices = [
        [[-1e4, 0], [0, -2e4]],
        [[-3e38, 0], [0, -3e38]],
        [[0, 1e20], [0, 0]],
        [[-49, 24], [-64, 31]],  # Moler and Van Loan's, whose series cancels.
        [[torch.inf, 0], [0, 1]],
        [[torch.nan, 0], [0, 1]],
    ]
    a = torch.tensor(matrices)
    found = compiled(torch.matrix_exp, a).load()(a)
    torch.testing.assert_close(found[:4], a[:4].double().matrix_exp().float(), rtol=1e-4, atol=0)
    assert found[4:].isnan().all()


@pytest.mark.parametrize("function", [linalg.cholesky, lambda a: linalg.qr(a).R])
def test_the_program_stops_growing_with_the_matrix(function):
    def steps(size):
        program = compiled(function, torch.empty(()).expand(size, size))
        return len(program.inspect()["methods"][0]["steps"])

    assert steps(8192) <= steps(2048)


def test_a_histogram_counts_past_the_integers_of_float32():
    x = torch.zeros(2**24 + 2)
    model = compiled(lambda x: torch.histogram(x, 1, range=(0, 1)).hist, x).load()
    assert model(x).item() == len(x)

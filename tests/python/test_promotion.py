"""Operands of any two dtypes combine as in PyTorch, as tensors, rank-0 tensors or numbers."""

import contextlib
import itertools
import operator

import pytest
import torch

import rushlight
from harness import BACKENDS, assert_matches
from harness.modules import Function

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
#: Each is changed by conversion to some narrower dtype, so working in a wrong one shows.
VALUES = [200, -3, 2049, 70_001, 2**24 + 1, 2**32 + 200, 1]
FRACTIONS = [0.1, -3, 2049, 200, 2**24 + 1, 1 + 2**-30, 1]
NUMBERS = [True, 3, 200, 2049, 2**24 + 1, 0.1, 2049.0]


def operands():
    vectors = [torch.tensor([True, False] * 3 + [True])]
    vectors += [torch.tensor(VALUES).to(dtype) for dtype in INTEGERS]
    vectors += [torch.tensor(FRACTIONS, dtype=torch.float64).to(dtype) for dtype in FLOATS]
    return [*vectors, *(vector[0].clone() for vector in vectors)]


def in_place(name):
    return lambda a, b: getattr(a.clone(), name)(b)


# The file records each result's dtype. What it does not record is the dtype to compute in, which
# differs from that for comparisons and in-place ops, so those run by default.
QUICK = {"eq": operator.eq, "lt": operator.lt, "add": operator.add, "mul_": in_place("mul_")}
OTHERS = {
    "sub": operator.sub,
    "div": operator.truediv,
    "div_trunc": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "mul": operator.mul,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "fmod_": in_place("fmod_"),
    "div_": in_place("div_"),
    "bitwise_xor": operator.xor,
    "maximum": torch.maximum,
    "clamp": torch.clamp,
    "atan2": torch.atan2,
    "logical_and": torch.logical_and,
    "where": lambda a, b: torch.where(torch.arange(7) % 2 == 0, a, b),
    "cat": lambda a, b: torch.cat([a, b]),
}


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.full) for name in OTHERS)]
)
def test_every_pair_of_operands(name):
    op = (QUICK | OTHERS)[name]
    tensors = operands()
    values = [*tensors, *NUMBERS]
    expected = {}
    for i, j in itertools.product(range(len(values)), repeat=2):
        if min(i, j) < len(tensors):
            # Eager refuses some pairs, such as a float result written to integers.
            with contextlib.suppress(RuntimeError, TypeError, AttributeError):
                expected[i, j] = op(values[i], values[j])
    assert len(expected) >= 100

    def combine(*inputs):
        given = [*inputs, *NUMBERS]
        return [op(given[i], given[j]) for i, j in expected]

    exported = torch.export.export(Function(combine), tuple(tensors))
    for backend in BACKENDS:
        results = rushlight.compile(exported, backend=backend).load()(*tensors)
        for found, ((i, j), wanted) in zip(results, expected.items(), strict=True):
            assert_matches(found, wanted, f"{name}({values[i]!r}, {values[j]!r}) on {backend}")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_single_number_is_rounded_to_half_width_unless_it_is_a_factor(dtype):
    def forward(x, single):
        ops = operator.sub, operator.mod, operator.floordiv, operator.truediv, torch.fmod
        return [op(x, other) for op in ops for other in (2049, 1e5, single)]

    inputs = torch.full((3,), 2048, dtype=dtype), torch.tensor(2049.0)
    found = rushlight.compile(Function(forward), inputs).load()(*inputs)
    torch.testing.assert_close(found, forward(*inputs), rtol=0, atol=0, equal_nan=True)

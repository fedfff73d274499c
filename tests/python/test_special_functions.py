"""Special functions keep their digits over their whole range, in both precisions."""

import pytest
import torch
from torch import special

import rushlight
from harness.modules import Function

SIZES = torch.cat([torch.logspace(-30, 30, 601), torch.linspace(0, 40, 4001)]).double()
REALS = torch.cat([SIZES, -SIZES, torch.tensor([torch.inf, -torch.inf, torch.nan])])
SHARES = torch.cat([REALS / 32, 1 - SIZES])

#: With the size below which an error counts as absolute, for those whose terms cancel at a zero.
FUNCTIONS = [
    (torch.lgamma, REALS, 1),
    (torch.digamma, REALS, 1),
    (torch.erfinv, SHARES, 0),
    (special.ndtri, SHARES, 0),
    (special.erfcx, REALS, 0),
    (special.log_ndtr, REALS, 0),
    (torch.i0, REALS, 0),
    (special.i0e, REALS, 0),
    (special.i1, REALS, 0),
    (special.i1e, REALS, 0),
]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-12)])
def test_they_match_eager_in_float64(dtype, tolerance):
    def forward(*points):
        return [function(x) for (function, _, _), x in zip(FUNCTIONS, points, strict=True)]

    call = tuple(points.to(dtype, copy=True) for _, points, _ in FUNCTIONS)
    results = rushlight.compile(torch.export.export(Function(forward), call)).load()(*call)
    faults = {}
    for (function, _, floor), x, found in zip(FUNCTIONS, call, results, strict=True):
        expected = function(x.double()).to(dtype)
        absolute = max(floor * tolerance, torch.finfo(dtype).tiny)
        wrong = ~torch.isclose(found, expected, tolerance, absolute, equal_nan=True)
        if wrong.any():
            faults[function.__name__] = torch.stack([x, expected, found], 1)[wrong][:4].tolist()
    assert not faults, faults

"""The checks that the other suites rely on reject what they should."""

import numpy as np
import pytest
import torch
from torch import nn, tensor

from bench.accuracy import check_output
from harness import Case, Trial, matches

NAN, INF = torch.nan, torch.inf

DIFFERENT = {
    "value": (tensor([1.0, 2.001]), tensor([1.0, 2.0])),
    "tiny values": (tensor([1e-9, 3e-9]), tensor([1e-9, 2e-9])),
    "beside a huge value": (tensor([1.0, 2.01, 1e6]), tensor([1.0, 2.0, 1e6])),
    "large integer": (tensor([2**60 + 1]), tensor([2**60])),
    "stray NaN": (tensor([NAN]), tensor([0.0])),
    "missing NaN": (tensor([0.0]), tensor([NAN])),
    "sign of infinity": (tensor([INF]), tensor([-INF])),
    "dtype": (tensor([1], dtype=torch.int32), tensor([1])),
    "shape that broadcasts": (tensor([[1.0]]), tensor([1.0])),
    "list for tuple": ([tensor(1)], (tensor(1),)),
    "dictionary key": ({"a": 1}, {"b": 1}),
    "tensor for number": (tensor(3), 3),
    "float for integer": (3.0, 3),
    "number for None": (0, None),
}


@pytest.mark.parametrize(("actual", "expected"), DIFFERENT.values(), ids=DIFFERENT)
def test_differences_are_found(actual, expected):
    assert matches(expected, expected)
    assert not matches(actual, expected)


def test_rounding_is_allowed():
    assert matches(tensor([1e-7, 1.000001, 2.0]), tensor([0.0, 1.0, 2.0]))


def test_trial_notices_an_input_left_unchanged():
    trial = Trial(Case(nn.ReLU(inplace=True), [(tensor([-1.0, 1.0]),)]))
    trial.check_calls(torch.relu_, "in place")
    with pytest.raises(AssertionError, match=r"call 0\.arguments"):
        trial.check_calls(torch.relu, "out of place")


@pytest.mark.parametrize(
    ("actual", "other", "complaint"),
    [
        ([1.0, 2.001], [2.0, 1.0], "off by 5.00e-04"),
        ([1.0, NAN], [2.0, 1.0], "off by nan"),
        ([1.0], [2.0, 1.0], "found float64"),
        ([1.0, 2.0], [1.0, 2.0], "another input"),
    ],
)
def test_model_check_can_fail(actual, other, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_output(np.array(actual), np.array([1.0, 2.0]), np.array(other))

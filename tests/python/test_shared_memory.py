"""Where strides decide what shares memory, a call gives PyTorch's result or is refused."""

import numpy as np
import pytest
import torch
from torch.export import Dim, export

import rushlight
from harness import assert_matches
from harness.modules import Function


def write_then_read(share):
    def function(x):
        y = x * 2
        share(y).add_(1)
        return y

    return function


DEPENDS_ON_STRIDES = {
    "reshape": write_then_read(lambda y: y.reshape(-1)),
    "flatten": write_then_read(torch.flatten),
    "ravel": write_then_read(torch.ravel),
    "the input": lambda x: x.reshape(-1).add_(1) * 2,
    "read after a write": lambda x: (x.reshape(-1), x.add_(1))[0] * 2,
    "as_strided": lambda x: x.as_strided((2, 2), (1, 2)) * 2,
}


def transposed():
    return torch.arange(6.0).view(3, 2).T


@pytest.mark.parametrize("name", DEPENDS_ON_STRIDES)
def test_an_input_must_have_the_examples_layout(name):
    function = DEPENDS_ON_STRIDES[name]
    layouts = [transposed, lambda: transposed().contiguous()]
    for same, other in (layouts, layouts[::-1]):
        model = rushlight.compile(export(Function(function), (same(),))).load()
        assert_matches(model(same()), function(same()), name)
        np.testing.assert_array_equal(model(same().numpy()), function(same()))
        for x in (other(), other().numpy()):
            with pytest.raises(rushlight.Error, match="depends on its strides"):
                model(x)


def test_a_write_through_contiguous_which_the_export_leaves_out():
    module = Function(lambda x, y: x.contiguous().add_(1) + y.add_(1))
    model = rushlight.compile(module, (torch.ones(2, 3), torch.ones(2, 3))).load()
    assert model(torch.ones(2, 3), transposed()).equal(transposed() + 3)
    with pytest.raises(rushlight.Error, match=r"args\[0\]: expected a contiguous tensor"):
        model(transposed(), torch.ones(2, 3))
    inner = Function(write_then_read(torch.Tensor.contiguous))
    with pytest.raises(rushlight.Error, match="expected a contiguous tensor"):
        rushlight.compile(inner, (torch.ones(2, 3),)).load()(transposed())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 2).reshape(-1).relu_(),
        lambda x: (x * 2).contiguous().relu_(),
        lambda x: x.reshape(-1).sum() + x.add_(1),
        write_then_read(lambda y: y.reshape(2, 3, 1)),
        write_then_read(lambda y: y.float()),
    ],
    ids=["not read again", "contiguous", "read before", "only split", "same dtype"],
)
def test_any_layout_serves_where_sharing_does_not_show(function):
    model = rushlight.compile(Function(function), (torch.ones(2, 3),)).load()
    assert_matches(model(transposed()), function(transposed()), "transposed")


@pytest.mark.parametrize("copy", [torch.Tensor.contiguous, lambda y: y.flatten(1)])
def test_a_size_of_one_that_would_share_is_refused(copy):
    function = write_then_read(lambda y: copy(y.mT))
    shapes = (({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},),)
    program = export(Function(function), (torch.ones(2, 3, 4),), dynamic_shapes=shapes)
    model = rushlight.compile(program).load()
    x = torch.randn(1, 2, 4)
    assert_matches(model(x), function(x), "a batch of one")
    with pytest.raises(rushlight.Error, match="would not copy"):
        model(torch.ones(2, 1, 4))

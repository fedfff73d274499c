"""A model is called like the module that it came from."""

import collections
import dataclasses
import enum
import math

import numpy as np
import pytest
import torch
from torch.export import Dim, export
from torch.utils import _pytree as pytree

import rushlight
from harness.compare import assert_matches
from harness.modules import Function

Pair = collections.namedtuple("Pair", ["low", "high"])
X, Y, Z = torch.arange(18.0).view(3, 2, 3)


@dataclasses.dataclass
class Batch:
    data: torch.Tensor
    bias: torch.Tensor | None


torch.export.register_dataclass(Batch)


class Keywords(torch.nn.Module):
    def forward(self, x, y, scale=1.0, mask=None):
        return (x - y) * scale + mask


def load(function, *args):
    return rushlight.compile(Function(function), args).load()


@pytest.fixture(scope="module")
def keywords():
    return rushlight.compile(export(Keywords(), (X, Y), {"mask": Z, "scale": 2.0})).load()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x + 1,),
        lambda x: [x + 1, None, (x * 2, 3, 2.5, True, "text")],
        lambda x: {"b": x + 1, "a": {"inner": [x * 2]}},
        lambda x: {0: x + 1, 7: x * 2},
        lambda x: collections.OrderedDict(b=x + 1, a=x * 2),
        lambda x: Pair(x - 1, x + 1),
        lambda x: Batch(x + 1, None),
        lambda x: x.max(1),
        lambda x: None,
    ],
)
def test_results_keep_their_structure(function):
    assert_matches(load(function, X)(Y), function(Y), "result")


def test_named_tuples_are_left_unregistered():
    load(lambda x: Pair(x - 1, x + 1), X)
    assert Pair not in pytree.SUPPORTED_SERIALIZED_TYPES


def test_a_class_that_is_not_imported_gets_a_stand_in(monkeypatch):
    program = rushlight.compile(Function(lambda x: (Pair(x - 1, x), Batch(x + 1, x * 2))), (X,))
    monkeypatch.setattr("rushlight._classes.named_by_compile", {})
    pair, batch = program.load()(Y)
    assert type(pair) is not Pair
    assert pair._fields == Pair._fields
    assert torch.equal(pair.low, Y - 1)
    assert isinstance(batch, rushlight.Record)
    assert batch.bias is batch["bias"] is batch[1] is batch[-1] is batch.to_tuple()[1]
    assert torch.equal(batch.bias, Y * 2)
    assert not hasattr(batch, "other")


def test_a_transformers_output():
    from transformers.modeling_outputs import BaseModelOutput

    model = load(lambda x: BaseModelOutput(last_hidden_state=x + 1, attentions=(x * 2,)), X)
    for value in (Y, Y.numpy()):
        result = model(value)
        assert type(result) is BaseModelOutput
        assert result.hidden_states is None
        np.testing.assert_array_equal(result.last_hidden_state, Y + 1)
        np.testing.assert_array_equal(result[1][0], Y * 2)


class Cache:
    def __init__(self, keys):
        self.keys = keys


pytree.register_pytree_node(
    Cache,
    lambda cache: ([cache.keys], ["keys"]),
    lambda items, names: Cache(*items),
    flatten_with_keys_fn=lambda cache: ([(pytree.GetAttrKey("keys"), cache.keys)], ["keys"]),
)


def test_a_class_that_is_registered_with_torch():
    result = load(lambda cache: Cache(cache.keys + 1), Cache(X))(Cache(Y))
    assert type(result) is Cache
    assert torch.equal(result.keys, Y + 1)


def test_nested_arguments():
    def function(items, named, pair, batch):
        return items[0] - items[1][0] * named["a"] + named["b"] * pair.low - pair.high * batch.data

    def arguments():
        a, b, c, d, e, f, g = (torch.randn(2, 3) for _ in range(7))
        return [a, (b,)], {"a": c, "b": d}, Pair(e, f), Batch(g, None)

    model = load(function, *arguments())
    items, named, pair, batch = arguments()
    expected = function(items, named, pair, batch)
    assert_matches(model(items, dict(reversed(named.items())), pair, batch), expected, "result")

    for wrong, message in [
        (([X], named, pair, batch), r"args\[0\]: expected a tuple or list of 2, found a list of 1"),
        (([X, X], named, pair, batch), r"args\[0\]\[1\]: expected a tuple or list of 1"),
        ((items, {"a": X}, pair, batch), r"expected the fields \['a', 'b'\], found \['a'\]"),
        ((items, X, pair, batch), "expected the fields .*, found an object of type Tensor"),
        ((items, named, pair, Batch(X, X)), r"\['bias'\]: expected None"),
    ]:
        with pytest.raises(rushlight.Error, match=message):
            model(*wrong)


def test_arguments_by_position_or_keyword(keywords):
    expected = Keywords()(Z, X, 2.0, Y)
    assert torch.equal(keywords(Z, X, scale=2.0, mask=Y), expected)
    assert torch.equal(keywords(Z, mask=Y, y=X, scale=np.float32(2)), expected)
    assert torch.equal(keywords(mask=Y, y=X, scale=2.0, x=Z), expected)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X,), {"scale": 2.0}, r"forward\(x, y, \*, mask, scale\): missing 'y', 'mask'"),
        ((X, Y), {}, "missing 'mask', 'scale'"),
        ((X, Y, 2.0, Z), {}, "expected 2 positional arguments, found 4; .* by keyword"),
        ((X, Y), {"x": X, "mask": Z, "scale": 2.0}, "'x' is given twice"),
        ((X, Y), {"mask": Z, "scale": 2.0, "self": 1}, "'self' was not in the export"),
        ((X, Y), {"mask": Z, "scale": 3.0}, "scale: expected 2.0, as it was frozen .*, found 3.0"),
        ((X, Y), {"mask": None, "scale": 2.0}, "'mask': expected a NumPy array .*, found None"),
    ],
)
def test_wrong_arguments(keywords, args, kwargs, message):
    with pytest.raises(rushlight.Error, match=message):
        keywords(*args, **kwargs)


class Level(enum.IntEnum):
    TWO = 2


@pytest.mark.parametrize(
    ("frozen", "equal", "unequal"),
    [
        (2, [np.int32(2), Level.TWO], [2.0, 3, "2", torch.tensor(2), np.array([2, 2])]),
        (True, [np.True_], [1, False]),
        (0.0, [np.float64(0)], [-0.0, 0]),
        (math.nan, [np.nan], [math.inf]),
        ("mean", [], ["sum", None]),
        (None, [], [0, X]),
    ],
)
def test_frozen_arguments_must_be_equal(frozen, equal, unequal):
    model = load(lambda x, option: x + 1, X, frozen)
    for value in [frozen, *equal]:
        assert torch.equal(model(Y, value), Y + 1)
    for value in unequal:
        with pytest.raises(rushlight.Error, match="frozen at export"):
            model(Y, value)


def test_numbers_that_vary():
    function = Function(lambda x, n: (x * n, x.shape[0] + n))
    program = export(function, (X, 5), dynamic_shapes=[({0: Dim.DYNAMIC}, Dim.DYNAMIC)])
    model = rushlight.compile(program).load()
    x = torch.randn(4, 3)
    assert_matches(model(x, 7), function(x, 7), "result")
    for wrong in (7.5, True, 2**63, None):
        with pytest.raises(rushlight.Error, match="expected a Python int"):
            model(x, wrong)

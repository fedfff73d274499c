"""Arrays and tensors, however they lie in memory."""

import gc

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.export import Dim, export

import rushlight
from harness.modules import Function

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)


def load(function, *args):
    return rushlight.compile(Function(function), args).load()


@pytest.fixture(scope="module")
def doubled():
    return load(lambda x: x * 2, torch.zeros(3, 4))


@pytest.fixture(scope="module")
def incremented():
    return load(lambda x: x.add_(1).sum(), torch.zeros(3, 4))


def unaligned():
    array = np.zeros(VALUES.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(3, 4)
    array[:] = VALUES
    return array


def record_field():
    records = np.zeros((3, 4), [("flag", "u1"), ("value", "f4")])
    records["value"] = VALUES
    return records["value"]


WRITABLE = {
    "dense": VALUES.copy,
    "column-major": lambda: np.asfortranarray(VALUES),
    "reversed": lambda: VALUES.copy()[::-1, ::-1],
    "stepped": lambda: np.arange(48, dtype=np.float32).reshape(6, 8)[::2, 1::2],
    "unaligned": unaligned,
    "tensor": lambda: torch.tensor(VALUES),
    "transposed tensor": lambda: torch.tensor(VALUES).view(4, 3).T,
    "tensor at an offset": lambda: torch.arange(40.0).view(5, 8)[2:, 3:7],
}
UNWRITABLE = {
    "read-only": lambda: np.frombuffer(VALUES.tobytes(), np.float32).reshape(3, 4),
    "broadcast": lambda: np.broadcast_to(VALUES[0], (3, 4)),
    "big-endian": lambda: VALUES.astype(">f4"),
    "record field": record_field,
    "expanded tensor": lambda: torch.arange(4.0).expand(3, 4),
    "negated tensor": lambda: (torch.tensor(VALUES) * 1j).conj().imag,
}


@pytest.mark.parametrize("layout", WRITABLE | UNWRITABLE)
def test_inputs_are_read_by_their_strides(doubled, layout):
    value = (WRITABLE | UNWRITABLE)[layout]()
    result = doubled(value)
    assert type(result) is type(value)
    assert result.tolist() == (value * 2).tolist()


@pytest.mark.parametrize("layout", WRITABLE)
def test_the_caller_sees_a_mutation(incremented, layout):
    value = WRITABLE[layout]()
    expected = value + 1
    assert incremented(value) == expected.sum()
    assert value.tolist() == expected.tolist()


@pytest.mark.parametrize("layout", UNWRITABLE)
def test_a_mutation_that_could_not_be_seen_is_refused(incremented, layout):
    with pytest.raises(rushlight.Error, match="the model writes to it, but it"):
        incremented(UNWRITABLE[layout]())


def test_autograd_notices_a_mutation(incremented):
    saved = torch.ones(3, 4)
    loss = (torch.ones(3, 4, requires_grad=True) * saved).sum()
    incremented(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_tensors_and_parameters(doubled, incremented):
    with torch.inference_mode():
        assert incremented(torch.zeros(3, 4)) == 12
    result = doubled(torch.nn.Parameter(torch.tensor(VALUES)))
    assert result.tolist() == (VALUES * 2).tolist()
    assert not result.requires_grad


@pytest.mark.parametrize(
    "name", ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
)
def test_every_dtype(name):
    x = torch.tensor([0, 1, 100]).to(getattr(torch, name))
    model = load(lambda x: x + x, x)
    torch.testing.assert_close(model(x), x + x, rtol=0, atol=0)
    np.testing.assert_array_equal(model(x.numpy()), (x + x).numpy(), strict=True)


def test_bfloat16_is_float32_to_numpy():
    x = torch.tensor([1.00390625, 1.01171875, -3.14159, 3.4e38, float("nan"), 1e-40])
    model = load(lambda x: -x, x.bfloat16())
    torch.testing.assert_close(model(x.bfloat16()), -x.bfloat16(), rtol=0, atol=0, equal_nan=True)
    np.testing.assert_array_equal(model(x.numpy()), (-x.bfloat16()).float().numpy(), strict=True)


def test_rank_0_and_empty():
    function = Function(lambda x, s: (x * s, s + 1))
    shapes = [({0: Dim("rows", min=0, max=9)}, None)]
    program = export(function, (torch.ones(3, 2), torch.tensor(1.0)), dynamic_shapes=shapes)
    model = rushlight.compile(program).load()
    for arguments in [
        (np.ones((0, 2), np.float32), np.float32(2)),
        (torch.ones(0, 2), torch.tensor(2.0)),
    ]:
        product, total = model(*arguments)
        assert (product.shape, total.shape, total.item()) == ((0, 2), (), 3)


def test_outputs_belong_to_the_caller():
    model = load(lambda x: (x * 2, x.view(-1)), torch.zeros(3, 4))
    x = VALUES.copy()
    first, same = model(x)
    model(x + 100)
    x[:] = -1
    del model
    gc.collect()
    first += 1
    np.testing.assert_array_equal(first, VALUES * 2 + 1)
    np.testing.assert_array_equal(same, VALUES.ravel())


def test_a_tensor_outlives_its_model():
    model = load(lambda x: x * 2, torch.zeros(3, 4))
    row = model(torch.tensor(VALUES))[1]
    model(torch.zeros(3, 4))
    del model
    gc.collect()
    assert row.add_(1).tolist() == (VALUES[1] * 2 + 1).tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_subclass_or_an_array_among_tensors(dtype):
    x, y = torch.tensor(VALUES).to(dtype), torch.tensor(VALUES)
    model = load(lambda x, y: (-x, y + 1), x, y)
    for arguments in [(x, y), (torch.nn.Parameter(x), y), (x, VALUES)]:
        torch.testing.assert_close(model(*arguments), (-x, y + 1), rtol=0, atol=0)


def fake_tensor():
    with FakeTensorMode():
        return torch.zeros(3, 4)


@pytest.mark.filterwarnings("ignore:Accessing the data pointer", "ignore:.*nested tensors")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: VALUES.astype(np.float64), "expected float32, found float64"),
        (lambda: VALUES.astype(np.int32), "expected float32, found int32"),
        (lambda: VALUES.astype(object), "expected float32, found object"),
        (lambda: torch.zeros(3, 4, dtype=torch.int32), "expected float32, found int32"),
        (lambda: torch.zeros(3, 4, device="meta"), "on the CPU, found one on meta"),
        (lambda: torch.zeros(3, 4).to_sparse(), "expected a dense tensor"),
        (lambda: torch.zeros(3, 4).to_mkldnn(), "expected a dense tensor"),
        (lambda: torch.nested.nested_tensor([torch.zeros(4)] * 3), "expected a dense tensor"),
        (lambda: torch._efficientzerotensor(3, 4), "holds data"),
        (lambda: torch._to_functional_tensor(torch.zeros(3, 4))[1:], "holds data"),
        (fake_tensor, "holds data"),
        (VALUES.tolist, "found a list of 3"),
        (lambda: VALUES.T, r"\[4, 3\]"),
        (lambda: np.zeros([1] * 20, np.float32), "found 20 dimensions"),
        (lambda: torch.zeros([1] * 20), "found 20 dimensions"),
    ],
)
def test_wrong_inputs(doubled, make, message):
    with pytest.raises(rushlight.Error, match=f"input 'args_0'.*{message}"):
        doubled(make())
    np.testing.assert_array_equal(doubled(VALUES), VALUES * 2)

"""`torch.library` ops, with their kernels in Python. tests/cpp/api has those in C and C++."""

import threading

import numpy as np
import pytest
import torch
import torchvision
from torch import Tensor, nn
from torch.export import Dim, export

import rushlight
from harness import Call, assert_matches
from harness.modules import Function


@torch.library.custom_op("tests::mix", mutates_args=())
def mix(
    parts: list[Tensor], mask: Tensor | None, repeats: int, gain: float, mode: str, flip: bool
) -> tuple[Tensor, Tensor]:
    total = sum(parts) * gain * (-1 if flip else 1)
    return getattr(torch, mode)(total).repeat(repeats, 1), total.argmax(1)


@mix.register_fake
def _(parts, mask, repeats, gain, mode, flip):
    rows, width = parts[0].shape
    return parts[0].new_empty(rows * repeats, width), parts[0].new_empty(rows, dtype=torch.int64)


def mix_arrays(parts, mask, repeats, gain, mode, flip):
    assert mask is None and flip is True
    total = -sum(parts) * gain
    return np.tile(getattr(np, mode)(total), (repeats, 1)), total.argmax(1)


MODULE = Call(
    nn.Linear(4, 4), lambda layer, x: mix([layer(x), x.flip(1)], None, 2, 0.5, "tanh", True)
)


@pytest.fixture(scope="module")
def exported():
    return export(MODULE, (torch.randn(3, 4),), dynamic_shapes=(({0: Dim("rows", max=9)},),))


@pytest.mark.parametrize("backend", ["cpu", "reference", "vulkan"])
def test_every_kind_of_argument(exported, backend):
    model = rushlight.compile(exported, backend=backend).load(ops={"tests::mix": mix_arrays})
    for rows in (3, 7):
        x = torch.randn(rows, 4)
        assert_matches(model(x), MODULE(x), f"{rows} rows")


def test_a_missing_kernel_is_named_at_load(exported, cli, tmp_path):
    torch.export.save(exported, tmp_path / "model.pt2")
    cli("compile", "model.pt2", "-o", "model.rush", cwd=tmp_path)
    with pytest.raises(rushlight.Error, match="custom op 'tests::mix'"):
        rushlight.load(tmp_path / "model.rush", ops={"tests::other": print})
    assert "tests::mix" in cli("inspect", tmp_path / "model.rush").stdout


def test_a_kernels_faults_fail_only_that_call(exported):
    faults = [
        (lambda **_: 1 / 0, ZeroDivisionError, "division"),
        (lambda **_: np.zeros(1), rushlight.Error, "give 2 arrays, found 1"),
        (lambda **_: (np.zeros(4), 0), rushlight.Error, r"float32 \[6, 4\], found float64 \[4\]"),
        (lambda **_: model.reset(), rushlight.Error, "cannot use the model that is calling it"),
    ]
    kernels = iter([*(fault[0] for fault in faults), mix_arrays])
    model = rushlight.compile(exported).load(
        ops={"tests::mix": lambda **args: next(kernels)(**args)}
    )
    x = torch.randn(3, 4)
    for _, kind, message in faults:
        with pytest.raises(kind, match=message):
            model(x)
    assert_matches(model(x), MODULE(x), "afterwards")


@torch.library.custom_op("tests::bump", mutates_args={"x"})
def bump(x: Tensor) -> Tensor:
    return x.add_(1) * 2


bump.register_fake(torch.empty_like)


def test_one_that_writes_to_an_argument_is_refused():
    with pytest.raises(rushlight.Error, match="tests::bump writes to an argument"):
        rushlight.compile(Function(bump), (torch.ones(3),))


def from_file(function, x, folder):
    torch.export.save(export(Function(function), (x,)), folder / "model.pt2")
    return rushlight.compile(folder / "model.pt2")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_a_kernel_that_writes_to_an_argument_fails_the_call(dtype, tmp_path):
    def unlocked(x):
        x.setflags(write=True)
        return np.add(x, 1, out=x) * 2

    x = torch.ones(3, dtype=dtype)
    program = from_file(lambda x: bump(y := x * 3) + y, x, tmp_path)
    for kernel in (unlocked, lambda x: bump(torch.from_numpy(x)).numpy()):
        with pytest.raises(rushlight.Error, match="tests::bump: its kernel wrote to an argument"):
            program.load(ops={"tests::bump": kernel})(x)


def test_a_kernel_may_return_its_argument_unless_that_could_show(tmp_path):
    x, ops = torch.tensor([1, torch.nan]), {"tests::affine": lambda x: x}
    unseen = from_file(lambda x: affine(x * 3).add_(1), x, tmp_path)
    assert_matches(unseen.load(ops=ops)(x), x * 3 + 1, "not read again")
    seen = from_file(lambda x: affine(y := x * 3).add_(1) + y, x, tmp_path)
    assert_matches(seen.load(ops={"tests::affine": lambda x: x.copy()})(x), x * 6 + 1, "a copy")
    with pytest.raises(rushlight.Error, match="returned an argument's memory"):
        seen.load(ops=ops)(x)


def test_one_of_pytorchs_own_is_refused_when_compiling():
    options = nn.LinearCrossEntropyOptions(batch_chunk_size=2, allow_retain_graph=True)
    loss = nn.LinearCrossEntropyLoss(4, 3, options=options).requires_grad_(False)
    with pytest.raises(rushlight.UnsupportedOpsError, match=r"torch_nn\._linear_cross_entropy"):
        rushlight.compile(loss, (torch.ones(4, 4), torch.tensor([0, 1, 2, 0])))


def test_verify_names_a_wrong_kernel():
    x = (torch.randn(3, 4),)
    assert rushlight.verify(MODULE, x)
    result = rushlight.verify(
        MODULE, x, ops={"tests::mix": lambda **args: mix_arrays(**args | {"gain": 0.6})}
    )
    assert not result
    assert result.layer.op == "tests.mix.default"
    assert "tests.mix.default" in str(result)


@torch.library.custom_op("tests::affine", mutates_args=())
def affine(x: Tensor, *, scale: float = 1, shift: float = 0) -> Tensor:
    return x * scale + shift


affine.register_fake(lambda x, **_: torch.empty_like(x))


def test_an_argument_that_is_left_out_moves_no_other():
    program = rushlight.compile(Function(lambda x: affine(x, shift=5)), (torch.ones(1),))
    named = program.load(ops={"tests::affine": lambda a, scale=1, shift=0: a * scale + shift})
    assert named(torch.ones(1)) == 6
    with pytest.raises(rushlight.Error, match=r"parameters \['x', 'shift'\]"):
        program.load(ops={"tests::affine": lambda a, s=1, t=0: a * s + t})(torch.ones(1))


class Delay(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.ones(3))

    def forward(self, x):
        result = self.last + x
        self.last[1:] = affine(x, scale=2)[1:]
        return result


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (Delay(), {}),
        (Function(lambda x: (x + 1, x.copy_(affine(x, scale=2)))[0]), {}),
        (nn.Sequential(nn.Linear(3, 9), Function(affine)), {"quantize": "int8-dynamic"}),
    ],
    ids=["state", "input", "quantized"],
)
def test_verify_finds_a_wrong_kernel_that_could_hide(module, options):
    x = (torch.randn(3),)
    assert rushlight.verify(module, x, **options)
    wrong = {"tests::affine": lambda x, scale=1: x * scale * 1.01}
    assert rushlight.verify(module, x, ops=wrong, **options).layer.op == "tests.affine.default"


def test_cancel_from_another_thread():
    endless = Function(lambda x: torch.while_loop(lambda x: x.sum() > 0, lambda x: (x + 1,), (x,)))
    model = rushlight.compile(endless, (torch.ones(3),)).load()
    has_ended = threading.Event()

    def keep_cancelling():
        while not has_ended.wait(0.01):
            model.cancel()

    threading.Thread(target=keep_cancelling, daemon=True).start()
    with pytest.raises(rushlight.Error, match="cancelled"):
        model(torch.ones(3))
    has_ended.set()


def test_a_kernel_for_an_op_that_is_built_in_is_not_needed_and_does_no_harm():
    module = Function(lambda x, box: torchvision.ops.roi_align(x, [box], 2))
    call = torch.randn(1, 2, 6, 6), torch.tensor([[0.0, 1, 4, 5]])
    model = rushlight.compile(module, call).load(ops={"torchvision::roi_align": pytest.fail})
    assert_matches(model(*call), module(*call), "roi_align")

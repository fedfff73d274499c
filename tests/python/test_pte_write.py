"""What we write runs on ExecuTorch's own runtime, or is refused when it is compiled."""

import pickle

import pytest
import torch
from torch import nn
from torch.export import Dim, export

import rushlight
from harness import assert_matches
from harness.executorch import Runner
from harness.modules import Function, Total
from harness.quantized import SCHEMES, Language, Network, outputs, snr, subject


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pte"


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if name != "int4-weights"])
@pytest.mark.parametrize("kind", [Network, Language])
def test_quantized(path, kind, scheme):
    case = subject(kind)
    program = rushlight.compile(
        case.program, quantize=scheme, calibration=case.calibration, report=False
    )
    program.save(path)
    runner = Runner(path)
    assert case.snr(lambda *args: runner(*args)[0]) > case.snr(program.load()) - 3
    read_back = outputs(rushlight.compile(path).load(), case.test)
    assert snr(read_back, outputs(lambda *args: runner(*args)[0], case.test)) > case.snr(
        program.load()
    )


@pytest.mark.parametrize(
    ("scheme", "share"),
    [
        ("int8", 0.3),
        ("int8-dynamic", 0.3),
        ("int8-weights", 0.3),
        ("int4", 0.17),
    ],
)
def test_quantized_weights_stay_small_and_in_xnnpack(path, scheme, share):
    x = (torch.randn(3, 256),)
    rushlight.compile(nn.Linear(256, 256), x, quantize=scheme, calibration=[x]).save(path)
    contents = path.read_bytes()
    assert len(contents) < share * 4 * 256 * 256
    assert b"aten::addmm" not in contents and b"aten::mm" not in contents


@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ({"quantize": "int4-weights"}, "int4-weights"),
        ({"quantize": "int4", "overrides": {"op:linear": "int4-weights"}}, "int4-weights"),
        ({"precision": "fp16"}, "fp16"),
        ({"overrides": {"op:linear": "bf16"}}, "bf16"),
    ],
)
def test_a_scheme_is_never_swapped_for_another(path, options, scheme):
    program = rushlight.compile(nn.Linear(64, 8), (torch.randn(3, 64),), **options)
    with pytest.raises(rushlight.Error, match=f"a .pte cannot hold {scheme}"):
        program.save(path)
    assert not path.exists()


def test_tiny_activations_are_not_rounded_to_zeros(path):
    layer, x = nn.Linear(64, 8, bias=False), torch.randn(3, 64) * 1e-5
    rushlight.compile(layer, (x,), quantize="int8", calibration=[(x,)]).save(path)
    assert snr(Runner(path)(x)[0], layer(x)) > 30


@pytest.mark.parametrize(
    ("function", "backend"),
    [
        (nn.MaxPool2d(2), "cpu"),
        (nn.MaxPool2d(2), "reference"),
        (nn.AvgPool2d(2), "cpu"),
        (torch.exp, "cpu"),
        (lambda x: (x + 1).clamp(0, 2), "cpu"),
    ],
    ids=["max pool", "portable max pool", "average pool", "exp", "clamp"],
)
@pytest.mark.parametrize("size", [6, 30])
def test_a_nan_that_could_be_lost_fails_the_call(path, function, backend, size):
    x = torch.rand(1, 2, size, size)
    rushlight.compile(Function(function), (x,), backend=backend).save(path)
    x[0, 0, 0, 0], x[0, 0, 3, 3] = torch.inf, -torch.inf
    assert_matches(Runner(path)(x), [function(x)], "infinities")
    x[0, 1, 5, 5] = torch.nan
    with pytest.raises(RuntimeError):
        Runner(path)(x)


@pytest.mark.parametrize(
    "function",
    [lambda x: x @ x + 1, lambda x: x.nan_to_num().exp(), lambda x: x.where(x > 0, 0).relu()],
    ids=["kept", "nan_to_num", "where"],
)
def test_a_nan_that_is_kept_or_replaced_passes(path, function):
    x = torch.tensor([[1, torch.nan], [2, 3]])
    rushlight.compile(Function(function), (x,)).save(path)
    assert_matches(Runner(path)(x), [function(x)], "result")


@pytest.mark.parametrize("scheme", ["int8-dynamic", "int4"])
def test_dynamic_quantization_does_not_hide_a_nan(path, scheme):
    x = torch.rand(3, 64)
    rushlight.compile(nn.Linear(64, 8), (x,), quantize=scheme).save(path)
    assert Runner(path)(x)[0].isfinite().all()
    x[1, 7] = torch.nan
    with pytest.raises(RuntimeError):
        Runner(path)(x)


def test_without_xnnpack_a_nan_passes_through(path):
    x = torch.tensor([1, torch.nan])
    rushlight.compile(Function(torch.exp), (x,), backend="reference").save(path)
    assert_matches(Runner(path)(x), [x.exp()], "result")


def test_state_and_several_methods(path):
    x, eager = torch.arange(3.0), Total()
    rushlight.compile({"add": (Total(), (x,)), "exp": (Function(torch.exp), (x,))}).save(path)
    runner = Runner(path, "add")
    for _ in range(3):
        assert_matches(runner(x), [eager(x)], "total")
    assert_matches(Runner(path, "exp")(x), [x.exp()], "exp")


def test_a_branch(path):
    module = Function(lambda x: torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x @ x, (x,)))
    x = torch.rand(3, 3)
    rushlight.compile(module, (x,)).save(path)
    runner = Runner(path)
    for given in (x, -x, x):
        assert_matches(runner(given), [module(given)], "result")


INTEGERS = torch.tensor([-1, -4, 5, 2**24 + 1, 2**55 + 1, -(2**55) - 3, 6, -6])
DOUBLES = torch.tensor([1 + 1e-12, 1e-10, -7.000000001], dtype=torch.float64)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (
            lambda x: (x % 3, x % -3, x.fmod(1000), x.div(-3, rounding_mode="trunc"), x**13),
            INTEGERS,
        ),
        (lambda x: (x.sum(), x.view(2, 4).sum(1), x[:0].sum()), INTEGERS),
        (lambda x: ((x[:2].sum() - 1) * 1e10, x.mean(), x % 3, x % -0.3), DOUBLES),
        (lambda x: (x.rsqrt(), x.log(), x.sin()), torch.tensor([0, 1e-30, 2, 1e30])),
        (lambda x: (x.sign(), x.to(torch.uint8).argmax()), torch.tensor([False, True])),
        (lambda x: (torch.linalg.inv(x),), torch.tensor([[0.5, 2], [3, 1]])),
    ],
    ids=["division", "sums", "doubles", "special", "bools", "inverse"],
)
def test_what_its_kernels_would_get_wrong(path, function, x):
    rushlight.compile(Function(function), (x,)).save(path)
    assert_matches(Runner(path)(x), list(function(x)), "result")


def test_what_only_the_cpu_has_kernels_for_is_decomposed(path):
    def forward(x, grid):
        return (
            nn.functional.interpolate(x, (7, 9), mode="bilinear"),
            nn.functional.interpolate(x, (2, 3), mode="bicubic", antialias=True),
            nn.functional.adaptive_avg_pool2d(x, (2, 4)),
            nn.functional.grid_sample(x, grid, align_corners=False),
            nn.functional.group_norm(x, 3, grid.flatten()[:3]),
            torch.fft.irfft2(torch.fft.rfft2(x) * 2),
            torch.linalg.solve(grid[..., :1, :1] + 5 * torch.eye(2), grid[..., :2, :]),
        )

    args = torch.randn(1, 3, 5, 6), torch.randn(1, 4, 4, 2)
    rushlight.compile(Function(forward), args).save(path)
    assert_matches(Runner(path)(*args), list(forward(*args)), "result")


def test_sizes_that_are_tied_are_read_back_so(path):
    module = Function(lambda a, b, c: a * (b[1:] - b[:-1]) + c.view(-1, 2).sum(1))
    calls = [(torch.randn(n), torch.randn(n + 1), torch.randn(2 * n)) for n in (4, 10, 2)]
    n = Dim("n", min=2, max=10)
    rushlight.compile(
        export(module, calls[0], dynamic_shapes=(({0: n}, {0: n + 1}, {0: 2 * n}),))
    ).save(path)
    for args in calls:
        assert_matches(rushlight.compile(path).load()(*args), module(*args), "result")


def counts_up(x):
    return torch.while_loop(lambda x: x.sum() < 9, lambda x: (x + 1,), (x,))


@pytest.mark.parametrize(
    ("function", "dynamic", "message"),
    [
        (counts_up, None, "while_loop"),
        (torch.sin, (({0: Dim("n")},),), "upper bound"),
        (torch.erfc, None, "erfc"),
    ],
)
def test_what_its_runtime_cannot_run_is_a_compile_error(path, function, dynamic, message):
    program = rushlight.compile(
        export(Function(function), (torch.ones(3),), dynamic_shapes=dynamic)
    )
    with pytest.raises(rushlight.Error, match=message):
        program.save(path)
    assert not path.exists()


def test_the_command_writes_what_python_does(cli, tmp_path, path):
    source = tmp_path / "model.pt2"
    torch.export.save(subject(Network).program, source)
    cli("compile", source, "-o", tmp_path / "native.pte")
    program = rushlight.compile(source)
    program.save(path)
    assert path.read_bytes() == (tmp_path / "native.pte").read_bytes()

    with pytest.raises(rushlight.Error, match="pickled"):
        pickle.loads(pickle.dumps(program)).save(path)
    source.write_bytes(b"")
    with pytest.raises(rushlight.Error, match="has changed since the compiler read it"):
        program.save(path)

"""Static int8 refuses the inputs that it would turn into plausible numbers, and no others."""

import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.executorch import Runner
from harness.gpu import GPU_TARGETS, assert_one_partition
from harness.quantized import snr

pytestmark = pytest.mark.usefixtures("seeded")

REFUSED = "input '{}' holds NaN"


def mlp():
    return nn.Sequential(nn.Linear(40, 24), nn.ReLU(), nn.Linear(24, 8))


def samples_of(*shapes, dtype=torch.float32):
    """The largest magnitude of each input is exactly 1."""
    return [
        tuple(with_element(torch.rand(shape, dtype=dtype), 1) for shape in shapes) for _ in range(8)
    ]


def with_element(x, value, position=-1):
    x = x.clone()
    x.view(-1)[position] = value
    return x


def int8(module, samples, **options):
    options = {"quantize": "int8", "calibration": samples, "report": False} | options
    return rushlight.compile(module.eval(), samples[0], **options)


def assert_guarded(model, x, name="input", error=rushlight.Error):
    """For a model that was calibrated on magnitudes up to 1."""
    for value in (torch.nan, torch.inf, -torch.inf, 16.25, -16.25):
        for position in (0, -1):
            with pytest.raises(error, match=name and REFUSED.format(name)):
                model(with_element(x, value, position))
    for value in (16, -16):
        assert model(with_element(x, value))[0].isfinite().all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backend": "reference"},
        {"fallback": False},
        {"observer": "minmax"},
        {"quantize": "none", "overrides": {"2": "int8"}},
        {"backend": "npu", "vendor_compiler": False},
        {"backend": "npu", "vendor_compiler": False, "fallback": False},
        GPU_TARGETS["vulkan-buffer"],
    ],
    ids=lambda options: ",".join(options) or "default",
)
def test_both_sides_of_the_limit(options):
    module, samples = mlp(), samples_of((3, 40))
    model, [x] = int8(module, samples, **options).load(), samples[0]
    assert_guarded(model, x)
    assert snr(model(x), module(x)) > 25


@pytest.mark.parametrize("target", ["vulkan-buffer", "webgpu"])
def test_a_guard_leaves_a_gpu_plan_in_one_partition(target):
    samples = samples_of((3, 40))
    program = int8(mlp(), samples, fallback=False, **GPU_TARGETS[target])
    assert_one_partition(program.inspect())
    assert_guarded(program.load(), *samples[0])


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("shape", [(40,), (2, 15, 40)])
def test_a_pte_is_guarded_on_both_runtimes(tmp_path, backend, shape):
    module, samples, path = mlp(), samples_of(shape), tmp_path / "model.pte"
    int8(module, samples, backend=backend).save(path)
    [x] = samples[0]
    assert snr(Runner(path)(x)[0], module(x)) > 25
    # ExecuTorch has no messages for checks, and a method that failed must be loaded again.
    assert_guarded(lambda x: Runner(path)(x), x, None, RuntimeError)
    assert_guarded(rushlight.compile(path).load(), x, None)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_inputs_of_other_widths(dtype):
    samples = samples_of((3, 40), dtype=dtype)
    model = int8(Call(mlp(), lambda layers, x: layers(x.float())), samples).load()
    assert_guarded(model, *samples[0], name=r"\w+")


def test_the_range_is_of_the_input_before_the_model_normalizes_it():
    module = Call(mlp(), lambda layers, x: layers(x / 255))
    samples = [(x * 255,) for (x,) in samples_of((3, 40))]
    model, [x] = int8(module, samples).load(), samples[0]
    assert snr(model(x), module(x)) > 25
    with pytest.raises(rushlight.Error, match=r"16 times its calibrated range \(.* 255\)"):
        model(x * 255)


@pytest.mark.parametrize("isa", [None, "portable"])
def test_every_element_of_a_large_input_is_seen(isa):
    """The length leaves a tail after the vectors of every instruction set."""
    samples = samples_of((15, 40))
    model, [x] = int8(mlp(), samples).load(isa=isa), samples[0]
    for position in range(x.numel()):
        for value in (torch.nan, 17, -17):
            with pytest.raises(rushlight.Error, match=REFUSED.format("input")):
                model(with_element(x, value, position))
    assert_guarded(model, x)


def test_an_empty_batch_passes():
    samples = samples_of((3, 40))
    exported = export(mlp(), samples[0], dynamic_shapes=({0: Dim("batch", min=0)},))
    model = rushlight.compile(exported, quantize="int8", calibration=samples).load()
    assert model(torch.zeros(0, 40)).shape == (0, 8)
    assert_guarded(model, torch.rand(5, 40))


class Sides(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = mlp()

    def forward(self, x, added, compared):
        return self.layers(x * (compared > 0.5)) + added


def test_only_inputs_whose_floats_reach_int8_are_guarded():
    module, samples = Sides(), samples_of((3, 40), (3, 8), (3, 40))
    model, (x, added, compared) = int8(module, samples).load(), samples[0]
    assert_guarded(lambda x: model(x, added, compared), x, "x")
    odd = (x, with_element(added, torch.nan), with_element(compared, torch.inf))
    torch.testing.assert_close(model(*odd), module(*odd), rtol=0, atol=0.02, equal_nan=True)


def test_each_method_has_its_own_range():
    small = samples_of((3, 40))
    large = [(x * 100,) for (x,) in small]
    model = rushlight.compile(
        {"small": (mlp(), small[0]), "large": (mlp(), large[0])},
        quantize="int8",
        calibration={"small": small, "large": large},
    ).load()
    assert model.method("large")(*large[0]).isfinite().all()
    assert_guarded(model.method("small"), *small[0])


class Delayed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = mlp()
        self.register_buffer("last", torch.zeros(3, 40))

    def forward(self, x):
        result = self.layers(self.last)
        self.last.copy_(x)
        return result


@pytest.mark.parametrize(
    "options", [{}, {"fallback": False, **GPU_TARGETS["vulkan-buffer"]}], ids=["cpu", "gpu"]
)
def test_a_refused_input_does_not_get_into_state(options):
    module, samples = Delayed(), samples_of((3, 40))
    model, [x] = int8(module, samples, **options).load(), samples[0]
    model(x)
    with pytest.raises(rushlight.Error, match=REFUSED.format("x")):
        model(x * 255)
    assert snr(model(x), module.layers(x)) > 25


def through_a_branch(x):
    return torch.cond(x[0, 1] > 0.5, lambda x: x * 2, lambda x: x + 1, (x,))


def through_a_loop(x):
    """The input gets to the result only on the second turn."""
    start = (torch.tensor(0), torch.zeros(3, 40), torch.zeros(3, 40))
    return torch.while_loop(
        lambda i, a, b: i < 2, lambda i, a, b: (i + 1, b.clone(), x.clone()), start
    )[1]


@pytest.mark.parametrize("function", [through_a_branch, through_a_loop])
def test_inputs_are_followed_through_regions(function):
    samples = samples_of((3, 40))
    model = int8(Call(mlp(), lambda layers, x: layers(function(x))), samples).load()
    assert_guarded(model, *samples[0], name=r"\w+")


MASKINGS = {
    "attention": lambda x, mask: F.scaled_dot_product_attention(x, x, x, mask[:, :3]),
    "softmax": lambda x, mask: (x + mask).softmax(-1) * 20,
    "relu": lambda x, mask: (x + mask).relu(),
}


@pytest.mark.parametrize(
    ("masking", "calibrated"), [("attention", 0), ("softmax", 0), ("softmax", -1e4), ("relu", -1e4)]
)
def test_a_mask_may_hold_any_fill_but_nan(masking, calibrated):
    module = Call(mlp(), lambda layers, x, mask: layers(MASKINGS[masking](x, mask)))
    zeros = torch.zeros(3, 40)
    samples = [(x, with_element(zeros, calibrated, 1)) for (x,) in samples_of((1, 3, 40))]
    model, x = int8(module, samples).load(), samples[0][0]
    for fill in (-1e4, torch.finfo().min, -torch.inf):
        mask = with_element(zeros, fill, 1)
        assert snr(model(x, mask), module(x, mask)) > 25
    for fill in (torch.nan, torch.inf):
        with pytest.raises(rushlight.Error, match=r"holds NaN or \+infinity"):
            model(x, with_element(zeros, fill, 1))


def mlp_of(function):
    return Call(mlp(), lambda layers, *inputs: layers(function(*inputs)))


def steps_of(program):
    return [step["kernel"] for step in program.inspect()["methods"][0]["steps"]]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64])
@pytest.mark.parametrize(
    "function",
    [lambda x: x.float(), lambda x: (x.int() - 1).flip(1) / 4, lambda x: x[[2, 0]].float() ** 2],
    ids=["cast", "scaled", "indexed"],
)
def test_an_integer_that_is_an_amount_is_guarded(dtype, function):
    module, x = mlp_of(function), torch.randint(2, (3, 40), dtype=dtype)
    model = int8(module, [(x,)]).load()
    assert snr(model(x), module(x)) > 25
    assert model(x * 16).isfinite().all()
    with pytest.raises(rushlight.Error, match="a value over 16 times"):
        model(x * 17)


TABLE = torch.linspace(0, 1, 4000)
INTEGER_USES = {
    "token": lambda x, n: x * TABLE.flip(0)[n],
    "position": lambda x, n: x * (n * torch.linspace(0, 3, 40)).cos(),
    "length": lambda x, n: x * (torch.arange(40) < n * 10),
    "divisor": lambda x, n: x + x / n,
    "root": lambda x, n: x + x * n.float() ** -0.5,
}


@pytest.mark.parametrize("use", INTEGER_USES)
def test_other_integers_may_have_any_size(use):
    module, n = mlp_of(INTEGER_USES[use]), torch.tensor([[1], [2], [3]])
    samples = [(x, n) for (x,) in samples_of((3, 40))]
    model, x = int8(module, samples).load(), samples[0][0]
    assert snr(model(x, n * 255), module(x, n * 255)) > 25


def test_an_integer_mask_may_be_set_only_after_calibration():
    module, mask = mlp_of(lambda x, mask: x * (1 - mask)), torch.zeros(3, 40, dtype=torch.int64)
    samples = [(x, mask) for (x,) in samples_of((3, 40))]
    call = (samples[0][0], with_element(mask, 1))
    assert snr(int8(module, samples).load()(*call), module(*call)) > 25


@pytest.mark.parametrize(
    ("name", "function", "fill", "options"),
    [
        ("div", lambda x: x / x.norm(), 0, {}),
        ("div", lambda x: x / x.norm(), 0, {"backend": "npu", "vendor_compiler": False}),
        ("div", lambda x: x / x.norm(), 0, {"fallback": False, **GPU_TARGETS["vulkan-buffer"]}),
        ("log", lambda x: x.log(), -1, {}),
        ("log", lambda x: x.log(), 0, {}),
        ("sqrt", lambda x: x.sqrt().relu(), -1, {}),
        ("pow", lambda x: x**1.5, -1, {}),
        ("log", lambda x: torch.cond(x.sum() < 999, torch.log, torch.exp, (x,)), -1, {}),
    ],
)
def test_a_nan_that_the_model_makes_fails_the_call(name, function, fill, options):
    module, samples = mlp_of(function), samples_of((3, 40))
    model, [x] = int8(module, samples, **options).load(), samples[0]
    assert snr(model(x), module(x)) > 25
    with pytest.raises(rushlight.Error, match=rf"before the {name} \(.*\.py:\d+\)"):
        model(torch.full_like(x, fill))


def test_a_nan_is_followed_through_state():
    module, samples = Call(Delayed(), lambda layers, x: layers(x.sqrt())), samples_of((3, 40))
    model, [x] = int8(module, samples).load(), samples[0]
    model(-x)
    with pytest.raises(rushlight.Error, match="before the sqrt"):
        model(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.normalize(x),
        lambda x: F.group_norm(x, 4),
        lambda x: x + F.layer_norm(x, (40,)).softmax(-1),
        lambda x: x / (x.var(-1, keepdim=True) + 1e-5).sqrt(),
        lambda x: F.mish(x) ** 3 / torch.arange(1, 41),
    ],
)
def test_an_operation_that_is_always_defined_adds_no_check(function):
    samples = samples_of((3, 40))
    checks = [
        steps_of(int8(module, samples)).count("reduce") for module in (mlp(), mlp_of(function))
    ]
    own = steps_of(rushlight.compile(mlp_of(function).eval(), samples[0])).count("reduce")
    assert checks[0] > 0
    assert checks[1] == checks[0] + own


@pytest.mark.parametrize("scheme", ["int8", "none"])
def test_a_pte_fails_on_a_nan_that_the_model_makes(tmp_path, scheme):
    module, samples, path = mlp_of(torch.log), samples_of((3, 40)), tmp_path / "model.pte"
    options = {"quantize": scheme, "calibration": samples} if scheme == "int8" else {}
    rushlight.compile(module.eval(), samples[0], **options).save(path)
    [x] = samples[0]
    assert snr(Runner(path)(x)[0], module(x)) > 25
    with pytest.raises(RuntimeError):
        Runner(path)(with_element(x, -1))


def test_a_model_may_replace_nans_itself():
    module, samples = mlp_of(lambda x: x.nan_to_num(neginf=0)), samples_of((3, 40))
    model, [x] = int8(module, samples).load(), samples[0]
    for value in (torch.nan, -torch.inf):
        odd = with_element(x, value)
        assert snr(model(odd), module(odd)) > 25
    with pytest.raises(rushlight.Error, match="a value over 16 times"):
        model(with_element(with_element(x, torch.nan, 0), 17))
    with pytest.raises(rushlight.Error, match="does not replace"):
        model(with_element(x, torch.inf))


def test_a_nan_that_a_where_lets_through_fails_the_call():
    module = mlp_of(lambda x: x.masked_fill(torch.arange(40) == 0, 0))
    samples = samples_of((3, 40))
    model, [x] = int8(module, samples).load(), samples[0]
    assert snr(model(with_element(x, torch.nan, 0)), module(x)) > 25
    with pytest.raises(rushlight.Error, match="does not replace"):
        model(with_element(x, torch.nan))


def test_calibrating_on_zeros_gives_no_wrong_result():
    zeros, x = [(torch.zeros(3, 40),)], torch.randn(3, 40)
    layer = nn.Linear(40, 8)
    program = int8(layer, zeros, report=True)
    assert [row.note for row in program.report.layers] == ["input was all zeros"]
    assert snr(program.load()(x), layer(x)) > 35
    with pytest.raises(rushlight.Error, match="magnitudes up to 0"):
        int8(mlp(), zeros).load()(x)


@pytest.mark.parametrize("scheme", ["int8-dynamic", "int8-weights", "int4"])
def test_other_schemes_take_any_input(scheme):
    module, samples = mlp(), samples_of((3, 40))
    model, [x] = int8(module, samples, quantize=scheme).load(), samples[0]
    assert snr(model(x * 255), module(x * 255)) > 13
    x = with_element(x, torch.nan)
    assert torch.equal(model(x).isnan(), module(x).isnan())


def test_a_program_that_arrives_quantized_saturates_as_it_is_written():
    from bench import recipes

    samples = samples_of((3, 40))
    quantized = recipes.with_pt2e(export(mlp(), samples[0]), samples)
    x = samples[0][0] * 255
    assert snr(rushlight.compile(quantized).load()(x), quantized.module()(x)) > 30


def test_bench_makes_up_inputs_within_a_tiny_range(cli, tmp_path):
    samples = [(x * 1e-6,) for (x,) in samples_of((3, 40))]
    int8(mlp(), samples).save(tmp_path / "model.rush")
    assert "generated" in cli("bench", tmp_path / "model.rush", "--runs", "2").stdout

"""Each scheme gives eager's results up to its own rounding, on integer kernels, in a small file."""

import functools
import re

import pytest
import torch
from torch import nn

import rushlight
from harness.case import Call
from harness.gpu import GPU_TARGETS, assert_one_partition
from harness.modules import Function
from harness.quantized import (
    SCHEMES,
    Language,
    Network,
    Subject,
    kernels,
    outputs,
    snr,
    steps,
    subject,
)
from harness.steps import assert_all_steps_tuned

# Rounding Gaussian values gives about 41 dB in 8 bits, 21 dB in groups of 4 bits, 74 dB in float16
# and 56 dB in bfloat16. Twenty such roundings in a row lose 13 dB of that, and six lose 8.
LEAST_SNR = {"int8": 28, "int4": 13, "fp16": 61, "bf16": 43}


def compiled(each, scheme, **options):
    if scheme in ("fp16", "bf16"):
        return rushlight.compile(each.program, precision=scheme, **options)
    return rushlight.compile(each.program, quantize=scheme, calibration=each.calibration, **options)


pytestmark = pytest.mark.usefixtures("seeded")


@pytest.mark.parametrize("kind", [Network, Language])
@pytest.mark.parametrize("scheme", [*SCHEMES, "fp16", "bf16"])
def test_schemes_stay_near_eager_on_every_backend(kind, scheme):
    each = subject(kind)
    least = LEAST_SNR[scheme[:4]]
    tuned = compiled(each, scheme)
    assert_all_steps_tuned(tuned.inspect())
    for program in (tuned, compiled(each, scheme, backend="reference")):
        assert least < each.snr(program.load()) < 90
    others = outputs(each.module, each.calibration[: len(each.test)])
    assert snr(others, outputs(each.module, each.test)) < least


@pytest.mark.parametrize(
    "target", ["vulkan-buffer", "webgpu", pytest.param("vulkan-texture", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("kind", [pytest.param(Network, marks=pytest.mark.full), Language])
@pytest.mark.parametrize(
    "scheme",
    [
        name if name in ("int4", "fp16") else pytest.param(name, marks=pytest.mark.full)
        for name in (*SCHEMES, "fp16", "bf16")
    ],
)
def test_schemes_stay_near_eager_on_the_gpu(kind, scheme, target):
    each = subject(kind)
    program = compiled(each, scheme, fallback=False, **GPU_TARGETS[target])
    assert_one_partition(program.inspect())
    assert LEAST_SNR[scheme[:4]] < each.snr(program.load()) < 90


@pytest.mark.parametrize("options", [{"per_channel": False}, {"observer": "minmax"}])
def test_int8_options_change_the_result_a_little(options):
    each = subject(Network)
    model = compiled(each, "int8", **options).load()
    assert each.snr(model) > LEAST_SNR["int8"] - 3
    assert not torch.equal(
        outputs(model, each.test), outputs(compiled(each, "int8").load(), each.test)
    )


def test_activations_stay_in_int8_from_the_first_layer_to_the_last():
    guard_steps = 3
    first, *middle, last = steps(compiled(subject(Network), "int8"))[guard_steps:]
    assert (first, last) == ("quantize", "integer_linear")
    # The gate, one value for each channel, is the only float in between.
    in_floats = [s for s in middle if not re.search(r"\bquantize$|^(integer_pool2d|copy)$", s)]
    assert in_floats == ["integer_conv2d+sigmoid"]


def test_integer_results_are_the_same_on_every_instruction_set():
    def block(channels, groups):
        return nn.Conv2d(channels, 24, 3, padding=1, groups=groups), nn.ReLU6()

    layers = *block(3, 1), *block(24, 24), nn.AvgPool2d(2), *block(24, 1), nn.Flatten()
    each = Subject(nn.Sequential(*layers, nn.Linear(600, 7)), lambda: (torch.randn(1, 3, 10, 10),))
    expected = outputs(compiled(each, "int8", backend="reference").load(), each.test)
    program = compiled(each, "int8")
    for isa in (None, "portable"):
        assert torch.equal(outputs(program.load(isa=isa), each.test), expected)


def test_int8_weights_are_rounded_for_each_channel_with_errors_that_cancel():
    layer, identity = nn.Linear(200, 19, bias=False), torch.eye(200)
    layer.weight.data *= torch.logspace(-3, 3, 19)[:, None]
    stored = rushlight.compile(layer, (identity,), quantize="int8-weights").load()(identity).T
    step = layer.weight.abs().amax(1, keepdim=True) / 127
    torch.testing.assert_close(stored / step, (stored / step).round(), rtol=0, atol=1e-3)
    errors = (stored - layer.weight) / step
    assert errors.abs().max() < 0.65
    assert errors.sum(1).abs().max() < 0.51


def test_dynamic_activations_have_a_scale_for_each_row():
    layer, x = (
        nn.Linear(45, 19, bias=False),
        torch.randn(2, 3, 45) * torch.logspace(-4, 4, 3)[:, None],
    )
    result = rushlight.compile(layer, (x,), quantize="int8-dynamic").load()(x)
    assert min(snr(result[:, row], layer(x)[:, row]) for row in range(3)) > 35


@pytest.mark.parametrize(
    ("width", "group_size"), [(64, 32), (70, 32), (5, 32), (100, 8), (200, 128)]
)
def test_4_bit_scales_beat_both_usual_choices(width, group_size):
    layer, identity = nn.Linear(width, 40, bias=False), torch.eye(width)
    weight = nn.init.normal_(layer.weight).detach()
    program = rushlight.compile(layer, (identity,), quantize="int4-weights", group_size=group_size)
    stored = program.load()(identity).T
    for ours, exact in zip(stored.split(group_size, 1), weight.split(group_size, 1), strict=True):
        assert max(len(row.unique()) for row in ours) <= 16
        for steps_to_largest in (7, 7.5):
            scale = exact.abs().amax(1, keepdim=True) / steps_to_largest
            assert snr(ours, exact) > snr((exact / scale).round().clamp(-8, 7) * scale, exact)


@pytest.mark.parametrize(
    ("scheme", "share"),
    [*((s, 0.16 if "4" in s else 0.27) for s in SCHEMES), ("fp16", 0.51), ("bf16", 0.51)],
)
def test_files_shrink_and_a_tied_table_is_stored_once(scheme, share):
    each = large_language()
    parameters = sum(weight.nbytes for weight in each.module.parameters())
    assert compiled(each, scheme, report=False).inspect()["file_bytes"] <= share * parameters


@functools.cache
def large_language():
    return Subject(Language(2000, 384), Language.sample)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_integer_arithmetic_is_left_alone(scheme):
    class Picks(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(6, 6), nn.Linear(4, 3)

        def forward(self, x, counts):
            return self.second(self.first(x)[:, torch.arange(4) + 0]), counts * 3 + 1, counts > 2

    counts = torch.tensor([1, 2**40 + 1])
    each = Subject(Picks(), lambda: (torch.randn(5, 6), counts))
    actual, expected = compiled(each, scheme).load()(*each.test[0]), each.module(*each.test[0])
    assert snr(actual[0], expected[0]) > LEAST_SNR[scheme[:4]]
    torch.testing.assert_close(actual[1:], expected[1:], rtol=0, atol=0)


@pytest.mark.parametrize("fill", [-1e4, -1e9, torch.finfo().min, -torch.inf])
def test_a_mask_sets_no_range(fill):
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.third = (nn.Linear(16, 16) for _ in range(3))
            self.register_buffer("mask", torch.zeros(16).index_fill(0, torch.tensor([3, 9]), fill))

        def forward(self, x):
            masked = self.first(x) + self.mask
            return self.second(masked.relu()) + self.third(masked.sigmoid())

    each = Subject(Masked(), lambda: (torch.randn(8, 16),))
    assert each.snr(compiled(each, "int8").load()) > LEAST_SNR["int8"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_zeros_give_no_nan(scheme):
    module = nn.Sequential(nn.Linear(40, 40), nn.ReLU(), nn.Linear(40, 3))
    nn.init.zeros_(module[0].weight)
    nn.init.zeros_(module[0].bias)
    each = Subject(module, lambda: (torch.zeros(2, 40),))
    model = compiled(each, scheme).load()
    for x in (torch.zeros(2, 40), torch.randn(2, 40)):
        torch.testing.assert_close(model(x), module(x))


@pytest.mark.parametrize(
    ("scheme", "weight"), [("fp16", 1e6), ("int4", torch.inf), ("int8", torch.nan)]
)
def test_a_weight_that_a_scheme_cannot_hold_stays_in_float32(scheme, weight):
    layer = nn.Linear(8, 4)
    layer.weight.data[1, 2] = weight
    each = Subject(layer, lambda: (torch.randn(2, 8),))
    program = compiled(each, scheme)
    torch.testing.assert_close(program.load()(*each.test[0]), layer(*each.test[0]), equal_nan=True)
    assert [row.note for row in program.report.layers] == ["weights out of range"]


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1e9])
@pytest.mark.parametrize("scheme", ["int8", "int4"])
def test_any_magnitude_of_weights_works(scheme, scale):
    layer = nn.Linear(64, 20, bias=False)
    layer.weight.data *= scale
    each = Subject(layer, lambda: (torch.randn(4, 64),))
    assert each.snr(compiled(each, scheme).load()) > LEAST_SNR[scheme]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_dynamic_shapes(scheme):
    sizes = ({0: torch.export.Dim.AUTO, 1: torch.export.Dim("length", max=12)},)
    each = Subject(subject(Language).module, Language.sample, sizes)
    model = compiled(each, scheme).load()
    for shape in ((1, 3), (5, 12)):
        assert each.snr(model, [Language.sample(*shape)]) > LEAST_SNR[scheme[:4]]


def test_state_and_branches():
    class Running(nn.Module):
        def __init__(self):
            super().__init__()
            self.before, self.inside = nn.Linear(16, 16), nn.Linear(16, 16)
            self.register_buffer("total", torch.zeros(4, 16))

        def forward(self, x):
            y = self.total.mul_(0.5).add_(self.before(x)).clone()
            return torch.cond(x[0, 0] > 0, self.inside, torch.neg, (y,))

    each = Subject(Running(), lambda: (torch.randn(4, 16),))
    program = compiled(each, "int8")
    assert kernels(program).count("integer_linear") == 2
    assert each.snr(program.load(), each.calibration) > LEAST_SNR["int8"]


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Conv3d(5, 6, 3, padding=1), (1, 5, 4, 5, 5)),
        (lambda: nn.ConvTranspose1d(6, 6, 5, 3, groups=2), (2, 6, 9)),
        (lambda: nn.ConvTranspose2d(6, 32, 3, 2, 1), (2, 6, 5, 4)),
        (
            lambda: nn.Sequential(
                nn.ConvTranspose2d(6, 32, 4, 2, 1), nn.ReLU(), nn.Conv2d(32, 5, 3)
            ),
            (2, 6, 5, 4),
        ),
        (lambda: nn.Conv2d(6, 12, 3, groups=6, padding=1, padding_mode="reflect"), (2, 6, 7, 7)),
    ],
)
@pytest.mark.parametrize("scheme", ["int8", "int8-dynamic"])
def test_other_convolutions(layer, shape, scheme):
    each = Subject(nn.Sequential(layer(), nn.ReLU()), lambda: (torch.randn(shape),))
    program = compiled(each, scheme)
    assert each.snr(program.load()) > LEAST_SNR["int8"]
    assert scheme != "int8" or not {"conv2d", "stem_conv2d"} & set(kernels(program))


def test_state_that_another_method_writes_sets_no_range():
    class Memory(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(16, 16)
            self.register_buffer("kept", torch.zeros(4, 16))

    memory, x = Memory(), torch.randn(4, 16)
    methods = {
        "write": (Call(memory, lambda m, x: m.kept.copy_(x).sum()), (x,)),
        "read": (Call(memory, lambda m, x: m.layer(m.kept + 0.01 * x)), (x,)),
    }
    options = {"quantize": "int8", "calibration": [(x,)], "share_state": True}
    model = rushlight.compile(methods, **options).load()
    model.method("write")(x)
    assert snr(model.method("read")(x), memory.layer(1.01 * x)) > LEAST_SNR["int8"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_half_width_models_tied_table_is_quantized_and_stored_once(dtype):
    module = nn.Sequential(nn.Embedding(500, 256), nn.Linear(256, 500, bias=False))
    module[1].weight = module[0].weight
    ids = torch.tensor([[3, 499, 0]])
    program = rushlight.compile(module.to(dtype), (ids,), quantize="int4")
    assert program.inspect()["weight_bytes"] < 0.16 * 4 * 500 * 256
    assert snr(program.load()(ids).float(), module(ids).float()) > LEAST_SNR["int4"]


@pytest.mark.parametrize(
    ("inputs", "outputs", "taps", "groups", "is_halved"),
    [(16, 16, 3, 1, True), (64, 12, 3, 1, False), (64, 64, 3, 8, False), (12, 24, 1, 1, False)],
)
def test_thin_convolutions_stay_in_float32(inputs, outputs, taps, groups, is_halved):
    module, x = nn.Conv2d(inputs, outputs, taps, groups=groups), torch.randn(1, inputs, 6, 6)
    result = rushlight.compile(module, (x,), precision="bf16").load()(x)
    assert (snr(result, module(x)) < 90) == is_halved


def test_the_table_of_a_bag_is_quantized():
    module, ids = nn.EmbeddingBag(500, 256), torch.tensor([[3, 499, 0], [7, 7, 1]])
    program = rushlight.compile(module, (ids,), quantize="int4")
    assert program.inspect()["weight_bytes"] < 0.16 * 4 * 500 * 256
    assert snr(program.load()(ids), module(ids)) > LEAST_SNR["int4"]


def test_an_activation_that_must_read_floats_still_gives_int8():
    convs = nn.ModuleList(nn.Conv2d(8, 8, 1) for _ in range(3))

    def residual(layers, x):
        y = nn.functional.leaky_relu(layers[0](x))
        return layers[2](layers[1](y) + y)

    each = Subject(Call(convs, residual), lambda: (torch.randn(1, 8, 6, 6),))
    program = compiled(each, "int8")
    assert kernels(program).count("quantize") == 1
    assert each.snr(program.load()) > LEAST_SNR["int8"]


def test_a_model_without_weights_is_unchanged():
    x = torch.randn(3, 4)
    program = rushlight.compile(Function(torch.tanh), (x,), quantize="int8")
    torch.testing.assert_close(program.load()(x), x.tanh())
    assert "No layer" in str(program.report)


@pytest.mark.parametrize(
    ("options", "rounds"),
    [
        ({"precision": "bf16"}, True),
        ({"precision": "fp16"}, False),
        ({"precision": "bf16", "overrides": {"inner.0": None}}, False),
    ],
)
def test_attention_rounds_only_between_bfloat16_layers(options, rounds):
    def forward(m, x):
        return nn.functional.scaled_dot_product_attention(m[0](x), x, m[1](x))

    # These layers are exact in every precision, so any error is attention's own.
    layers = nn.ModuleList(nn.Linear(16, 16, bias=False) for _ in range(2))
    for layer in layers:
        nn.init.eye_(layer.weight)
    module, x = Call(layers, forward), torch.randn(1, 2, 20, 16).bfloat16().float()
    model = rushlight.compile(torch.export.export(module, (x,)), **options).load()
    error = (torch.as_tensor(model(x)) - module(x)).abs().max()
    in_int16 = (1e-5, 1e-3)
    bands = {"avx512bf16": (1e-4, 2e-2), "avx2": in_int16, "avxvnni": in_int16} if rounds else {}
    least, most = bands.get(model.isa, (0, 1e-5))
    assert least <= error < most


@pytest.mark.parametrize(
    ("taps", "stride", "padding"), [(3, 2, 0), (5, 1, 2), (2, 3, 1), (1, 1, 0)]
)
def test_quiet_frames_survive_beside_loud_ones(taps, stride, padding):
    layer = nn.Conv1d(12, 20, taps, stride, padding, bias=False)
    options = {"overrides": {"op:conv": "int8-dynamic"}, "min_snr": 0}
    sizes = ({0: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC},)
    model = rushlight.compile(
        layer, (torch.randn(2, 12, 40),), dynamic_shapes=sizes, **options
    ).load()
    x = torch.randn(3, 12, 67)
    x[..., :20] *= 1000
    for part in (slice(None, 5), slice(-10, None)):
        assert 30 < snr(model(x)[..., part], layer(x)[..., part]) < 60

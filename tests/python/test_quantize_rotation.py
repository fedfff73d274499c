"""Dynamic int8 mixes a row's channels before rounding them, so that outliers set no range."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.gpu import GPU_TARGETS
from harness.quantized import Subject, kernels, snr


def normal(layer):
    nn.init.normal_(layer.weight, std=0.1)
    return layer.requires_grad_(False)


def spiky(rows, width):
    """Each row has one outlier, in no fixed channel of the first 64, so no factors would help."""
    return torch.randn(rows, width) + 100 * F.one_hot(torch.randint(64, (rows,)), width)


def unrotated(layer, x):
    """With exact weights, and one range for each row of x."""
    step = (x.amax(-1, keepdim=True) - x.amin(-1, keepdim=True)) / 255
    return layer((x / step).round() * step)


def dynamic(model, *inputs, **options):
    return rushlight.compile(model, inputs, quantize="int8-dynamic", **options)


@pytest.mark.parametrize("width", [256, 270])
def test_an_outlier_costs_the_other_channels_little(width):
    torch.manual_seed(0)
    layer, x = normal(nn.Linear(width, 24)), spiky(50, width)
    found = snr(dynamic(layer, x).load()(x), layer(x))
    assert found > snr(unrotated(layer, x), layer(x)) + 3


@pytest.mark.parametrize("target", ["vulkan-buffer", "webgpu"])
def test_a_gpu_rotates_too(target):
    torch.manual_seed(0)
    layer, x = normal(nn.Linear(268, 24)), spiky(50, 268)
    model = dynamic(layer, x, fallback=False, **GPU_TARGETS[target]).load()
    assert snr(model(x), layer(x)) > snr(unrotated(layer, x), layer(x)) + 3


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Conv1d(64, 24, 3, 2, 1), (2, 64, 21)),
        (lambda: nn.Conv1d(80, 24, 3, 2, 1), (2, 80, 21)),
        (lambda: nn.Conv2d(200, 24, 1), (2, 200, 5, 7)),
    ],
)
def test_a_convolution_has_a_range_for_each_window(make, shape):
    torch.manual_seed(0)
    layer = normal(make())
    loudness = torch.logspace(-4, 0, shape[-1])
    layer.bias = None
    each = Subject(layer, lambda: (torch.randn(shape) * loudness,))
    [x] = each.test[0]
    for calibration in (None, each.calibration):
        model = dynamic(layer, x, calibration=calibration).load()
        assert snr(model(x)[..., 0], layer(x)[..., 0]) > 30


def test_samples_balance_the_channels_with_no_step_of_their_own():
    torch.manual_seed(0)
    sizes = torch.logspace(0, -3, 64)
    layers = nn.ModuleList(normal(nn.Linear(64, 40)) for _ in range(3))
    for layer in layers:
        layer.weight /= sizes
    model = Call(layers, lambda m, x: m[0](x) * m[1](x) * m[2](x))
    each = Subject(model, lambda: (torch.randn(30, 64) * sizes,))
    program = dynamic(model, *each.test[0], calibration=each.calibration)
    assert each.snr(program.load()) > 32
    assert sorted(kernels(program)) == ["integer_linear"] * 3 + ["quantize_rows"]


def test_weights_that_fit_their_levels_are_left_alone():
    torch.manual_seed(0)
    layer = nn.Linear(64, 24).requires_grad_(False)
    layer.weight.copy_(torch.randint(-1, 2, (24, 64)))
    x = torch.randn(50, 64)
    assert snr(dynamic(layer, x).load()(x), unrotated(layer, x)) > 80


def test_a_weight_with_two_readers_is_stored_once(tmp_path):
    torch.manual_seed(0)
    layer, x = normal(nn.Linear(256, 256)), torch.randn(5, 256)
    model = Call(layer, lambda m, x: m(m(x).relu()))
    program = dynamic(model, x, calibration=[(x,)])
    assert snr(program.load()(x), model(x)) > 30
    program.save(tmp_path / "model.rush")
    assert (tmp_path / "model.rush").stat().st_size < 1.5 * layer.weight.numel()

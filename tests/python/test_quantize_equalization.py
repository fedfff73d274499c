"""What calibration data does for 8-bit layers besides giving them ranges."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.quantized import Subject, kernels, steps

#: Under one scale, most of these channels would round to nothing.
SIZES = torch.logspace(0, -3, 16)


def between(middle, reader=None):
    """A layer with uneven channels, `middle`, and a layer that needs all of them alike."""
    torch.manual_seed(0)
    first = nn.Conv2d(8, 16, 1, bias=False)
    last = reader() if reader else nn.Conv2d(16, 16, 3, groups=16, bias=False)
    first.weight.data *= SIZES[:, None, None, None]
    is_depthwise = last.weight.shape[1] == 1
    last.weight.data.movedim(0 if is_depthwise else 1, -1).div_(SIZES)
    layers = nn.ModuleList([first, last, nn.Conv2d(8, 16, 1, bias=False)])
    layers[2].weight.data *= SIZES[:, None, None, None]
    model = Call(layers, lambda m, x: m[1](middle(m[0](x), lambda: m[2](x), x)))
    return Subject(model, lambda: (torch.randn(2, 8, 12, 12),))


def compiled(each, scheme="int8", **options):
    options |= {"calibration": each.calibration, "min_snr": 0}
    return rushlight.compile(each.program, quantize=scheme, **options)


MIDDLES = {
    "relu": lambda y, other, x: y.relu(),
    "hardswish": lambda y, other, x: F.hardswish(y),
    "pool": lambda y, other, x: F.avg_pool2d(F.max_pool2d(y.relu(), 2), 2),
    "residual": lambda y, other, x: (y + other()).relu(),
    "gate": lambda y, other, x: y.relu() * x.mean((1, 2, 3), keepdim=True).sigmoid(),
    "views": lambda y, other, x: y.transpose(2, 3)[:, :, 1:].reshape(2, 16, 6, 22),
    "shuffle": lambda y, other, x: y.flip(1).flip(1) * 1.5 + 0.001 * SIZES[:, None, None],
}


@pytest.mark.parametrize("middle", MIDDLES)
@pytest.mark.parametrize("reader", [None, lambda: nn.Conv2d(16, 12, 1, bias=False)])
def test_small_channels_survive(middle, reader):
    each = between(MIDDLES[middle], reader)
    assert each.snr(compiled(each).load()) > 25
    assert each.snr(compiled(each, per_channel=False).load()) < 10


def test_factors_that_fold_leave_no_step():
    found = steps(compiled(between(MIDDLES["residual"])))
    assert not [step for step in found if "mul" in step]


def test_a_reader_that_takes_no_factors_gets_the_true_values():
    torch.manual_seed(0)
    first, last = nn.Linear(8, 16, bias=False), nn.Linear(16, 16, bias=False)
    first.weight.data *= SIZES[:, None]
    last.weight.data /= SIZES

    def forward(m, x):
        y = m[0](x)
        return torch.cat([m[1](y), torch.sin(y / SIZES)], -1)

    each = Subject(Call(nn.ModuleList([first, last]), forward), lambda: (torch.randn(40, 8),))
    for scheme in ("int8", "int8-dynamic"):
        program = compiled(each, scheme)
        assert kernels(program).count("integer_linear") == 2
        assert each.snr(program.load()) > 25


def test_a_channel_that_was_silent_is_not_saturated():
    torch.manual_seed(0)
    layer = nn.Linear(64, 16)
    # Each sample has a few features, and most features are in none or in one.
    samples = [
        (F.one_hot(torch.randint(64, (2,)), 64).sum(0, True) + 0.01 * torch.rand(1, 64),)
        for _ in range(8)
    ]
    program = rushlight.compile(layer, samples[0], quantize="int8", calibration=samples, min_snr=0)
    for x in torch.eye(64).split(1):
        assert (program.load()(x) - layer(x)).norm() < 0.1 * layer(x).norm()


def test_the_bias_takes_back_the_mean_error_of_the_weights():
    torch.manual_seed(0)
    layer, mean = nn.Linear(200, 50), 30 * torch.randn(200)
    each = Subject(layer, lambda: (mean + torch.randn(500, 200),))
    [x] = each.test[0]
    shift = (compiled(each).load()(x) - layer(x)).mean(0)
    uncorrected = (
        rushlight.compile(each.program, quantize="int8-weights").load()(x) - layer(x)
    ).mean(0)
    assert shift.norm() < 0.2 * uncorrected.norm()


def test_the_bias_takes_back_the_error_of_a_constant_input():
    torch.manual_seed(0)
    layer = nn.Linear(2, 8)
    nn.init.ones_(layer.weight)

    def sample():
        """Its steps are 1, and its second feature lies 0.4 from one."""
        return (torch.stack([torch.arange(256.0), torch.full((256,), 100.4)], 1),)

    each = Subject(layer, sample)
    [x] = sample()
    model = compiled(each, observer="minmax", per_channel=False).load()
    assert (model(x) - layer(x)).abs().max() < 0.01


def test_a_gate_gives_each_side_its_own_factors():
    torch.manual_seed(0)
    first, last = nn.Conv2d(8, 16, 1, bias=False), nn.Conv2d(16, 12, 1, bias=False)
    first.weight.data *= SIZES[:, None, None, None]

    def forward(m, x):
        """The channels are uneven before the gate, and even after it."""
        y = m[0](x).relu()
        gate = m[2](x.mean((2, 3), keepdim=True)).sigmoid() / SIZES[:, None, None]
        return m[1](y * gate)

    model = Call(nn.ModuleList([first, last, nn.Conv2d(8, 16, 1)]), forward)
    each = Subject(model, lambda: (torch.randn(2, 8, 12, 12),))
    assert each.snr(compiled(each).load()) > 25


def test_a_range_that_few_values_gave_has_room_for_larger_ones():
    torch.manual_seed(0)
    layer = nn.Linear(32, 8, bias=False)
    samples = [(torch.randn(1, 32),) for _ in range(16)]
    x = 1.5 * torch.cat([sample[0] for sample in samples])

    def error(observer):
        options = {"calibration": samples, "observer": observer, "per_channel": False}
        model = rushlight.compile(layer, samples[0], quantize="int8", **options).load()
        return max((model(row) - layer(row)).norm() / layer(row).norm() for row in x.split(1))

    assert error("histogram") < 0.05 < error("minmax")


@pytest.mark.parametrize("first", ["int8", "none"])
def test_the_bias_takes_back_only_the_rounding_that_precedes_it(first):
    layers = nn.ModuleList([nn.Conv2d(2, 2, 1), nn.Conv2d(2, 1, 1)])
    layers[0].weight.data = torch.eye(2).view(2, 2, 1, 1)
    layers[0].bias.data = torch.tensor([0, 0.4])
    layers[1].weight.data = torch.tensor([0.0, 1]).view(1, 2, 1, 1)

    # In steps of 1 the first layer's 0.4 becomes 0, and the pool has a finer scale of its own.
    def sample():
        x = torch.zeros(1, 2, 16, 16)
        x[0, 0, 0, :2] = torch.tensor([255, torch.randint(256, ())])
        return (x,)

    each = Subject(Call(layers, lambda m, x: m[1](F.avg_pool2d(m[0](x), 16))), sample)
    (x,) = sample()
    options = {"observer": "minmax", "per_channel": False, "overrides": {"*.0": first}}
    assert abs(compiled(each, **options).load()(x) - each.module(x)) < 0.01

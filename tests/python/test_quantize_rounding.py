"""With calibration data, weights are rounded for the least error in their layer's output."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.quantized import Subject, snr


def rows():
    """Nearly all within 4 of their 64 dimensions."""
    basis = torch.randn(4, 64, generator=torch.Generator().manual_seed(1))
    return (torch.randn(50, 4) @ basis + 0.1 * torch.randn(50, 64),)


def images():
    """Smooth, with 8 channels that are mixtures of 2."""
    basis = torch.randn(8, 2, 1, 1, generator=torch.Generator().manual_seed(1))
    return (F.conv2d(F.interpolate(torch.randn(2, 2, 4, 4), (21, 26), mode="bicubic"), basis),)


def compiled(each, scheme, calibration):
    # An override covers the first layers too.
    overrides = {"op:linear": scheme, "op:conv": scheme}
    return rushlight.compile(
        each.program, quantize=scheme, overrides=overrides, calibration=calibration, min_snr=0
    )


def gain(each, scheme, calibration):
    """In dB, over rounding with no data."""
    with_data, without = (compiled(each, scheme, data).load() for data in (calibration, None))
    return each.snr(with_data) - each.snr(without)


@pytest.mark.parametrize("scheme", ["int8-weights", "int4-weights", "int4"])
def test_a_linear_layer_gains_on_other_inputs(scheme):
    torch.manual_seed(0)
    each = Subject(nn.Linear(64, 40), rows)
    assert gain(each, scheme, each.calibration) > 6


@pytest.mark.parametrize(
    "options",
    [{}, {"groups": 2}, {"stride": (2, 1), "padding": (1, 2)}, {"dilation": (1, 2), "padding": 2}],
    ids=str,
)
def test_a_convolution_gains_on_other_inputs(options):
    torch.manual_seed(0)
    layer = nn.Conv2d(8, 12, (3, 5), **options)
    # One large weight in each filter, on the last channel, makes the others coarse.
    layer.weight.data[:, -1, 0, 0] = 2
    mask = torch.ones(layer.groups, 8 // layer.groups).index_fill(1, torch.tensor(-1), 0)
    each = Subject(layer, lambda: (images()[0] * mask.view(8, 1, 1),))
    assert gain(each, "int8-dynamic", each.calibration) > 3


def test_too_few_rows_leave_the_weights_as_they_are_with_none():
    torch.manual_seed(0)
    each = Subject(nn.Linear(64, 40), rows)
    assert gain(each, "int4-weights", each.calibration[:1]) == 0


def test_a_shared_weight_is_fitted_to_neither_of_its_readers():
    torch.manual_seed(0)
    model = Call(nn.Linear(64, 40), lambda layer, x, y: layer(x) + layer(y))
    each = Subject(model, lambda: (*rows(), torch.randn(50, 64)))
    assert gain(each, "int4-weights", each.calibration) == 0


def test_layers_that_read_one_input_both_gain():
    torch.manual_seed(0)
    layers = nn.ModuleList([nn.Linear(64, 40), nn.Linear(64, 40)])
    each = Subject(Call(layers, lambda m, x: m[0](x) * m[1](x)), rows)
    assert gain(each, "int4-weights", each.calibration) > 6


def test_the_same_data_gives_the_same_file(tmp_path):
    torch.manual_seed(0)
    each = Subject(nn.Linear(64, 40), rows)
    files = [tmp_path / name for name in ("first.rush", "second.rush")]
    for file in files:
        compiled(each, "int4", each.calibration).save(file)
    assert files[0].read_bytes() == files[1].read_bytes()


class Stack(nn.Module):
    """Its moments take over 256 MB, so it is fitted in stages. It also keeps a state."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(nn.Linear(1024, 8) for _ in range(68))
        self.up = nn.Parameter(torch.randn(8, 1024) / 8)
        self.register_buffer("last", torch.zeros(1024))

    def forward(self, x):
        x, results = x + self.last, []
        for layer in self.down:
            results.append(layer(x))
            x = x + (results[-1][..., None] * self.up).amax(1).tanh() / 50
        self.last.copy_(x[0] / 10)
        return torch.cat(results[-4:], 1)


@pytest.mark.full
def test_the_last_stage_of_a_large_model_is_fitted_to_its_own_inputs():
    torch.manual_seed(0)
    module, basis = Stack(), torch.randn(4, 1024)
    samples = [(torch.randn(size, 4) @ basis,) for size in (600, 700, 50)]
    options = {"dynamic_shapes": ({0: torch.export.Dim.DYNAMIC},), "validation": samples[2:]}
    plain, fitted = (
        rushlight.compile(
            module, samples[0], quantize="int4-weights", calibration=data, report=False, **options
        )
        for data in (None, samples[:2])
    )
    assert fitted.report.outputs[0].snr > plain.report.outputs[0].snr + 6


def test_a_small_noisy_layer_gets_8_bits():
    torch.manual_seed(0)
    each = Subject(nn.Sequential(nn.Linear(64, 512), nn.Linear(512, 64), nn.Linear(64, 16)), rows)
    program = rushlight.compile(each.program, quantize="int4", calibration=each.calibration)
    schemes = {layer.module: (layer.scheme, layer.note) for layer in program.report.layers}
    assert schemes == {
        "0": ("int4", ""),
        "1": ("int4", ""),
        "2": ("int8-dynamic", "gains most from 8 bits"),
    }


def test_validation_data_is_what_the_outputs_are_judged_on():
    torch.manual_seed(0)
    each = Subject(nn.Linear(64, 40), rows)
    unlike = (torch.randn(50, 64),)
    program = rushlight.compile(
        each.program, quantize="int4", calibration=each.calibration, validation=[unlike]
    )
    expected = snr(program.load()(*unlike), each.program.module()(*unlike).detach())
    assert (program.report.samples, program.report.outputs[0].snr) == (
        1,
        pytest.approx(expected, abs=0.1),
    )
    with pytest.raises(rushlight.Error, match="validation sample 0"):
        rushlight.compile(each.program, quantize="int4", validation=[(unlike[0] / 0,)])


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "reference"])
def test_a_tied_table_is_rotated_with_its_head_and_stored_once(backend):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Embedding(4100, 128), nn.Linear(128, 4100, bias=False))
    module[1].weight = module[0].weight
    ids = torch.tensor([[3, 4099, 0]])
    program = rushlight.compile(
        module, (ids,), quantize="int4", backend=backend, min_snr=0, report=False
    )
    assert any(
        step["kernel"].startswith("linear") for step in program.inspect()["methods"][0]["steps"]
    )
    assert program.inspect()["weight_bytes"] < (1.2 if backend == "reference" else 0.7) * 4100 * 128
    assert snr(program.load()(ids), module(ids).detach()) > 17

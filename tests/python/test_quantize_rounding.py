"""With calibration data, weights are rounded for the least error in their layer's output."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.quantized import Subject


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

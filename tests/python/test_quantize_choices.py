"""Overrides, the report, and the search for a least signal-to-noise ratio."""

import functools
import pickle

import pytest
import torch
from torch import nn

import rushlight
from harness.case import Call
from harness.quantized import Language, Network, Subject, kernels, snr, subject


def schemes_of(program):
    return {layer.module: layer.scheme for layer in program.report.layers}


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        ({"head": None}, {"head": "fp32"}),
        ({"feed": "int4", "feed.2": "fp16"}, {"feed.0": "int4", "feed.2": "fp16"}),
        ({"*e?": "none"}, {"key": "fp32", "feed.0": "fp32", "feed.2": "fp32"}),
        ({nn.Embedding: None}, {"table": "fp32", "positions": "fp32"}),
        ({"type:Sequential": "int4-weights"}, {"feed.0": "int4-weights", "feed.2": "int4-weights"}),
        ({"op:embedding": "int4"}, {"table": "int4", "positions": "int4"}),
        (
            {"table": "bf16", "type:torch.nn.Embedding": "fp16", "op:embedding": None},
            {"table": "bf16", "positions": "fp16"},
        ),
    ],
)
def test_overrides_by_name_class_and_op(overrides, changed):
    each = subject(Language)
    program = rushlight.compile(each.program, quantize="int8-dynamic", overrides=overrides)
    assert {k: v for k, v in schemes_of(program).items() if v != "int8-dynamic"} == changed
    assert each.snr(program.load()) > 13


@pytest.mark.parametrize(
    ("overrides", "op"), [({}, "linear"), ({"op:conv": "int8-dynamic"}, "conv")]
)
def test_4_bits_reach_a_convolution_of_one_tap_over_a_sequence(overrides, op):
    torch.manual_seed(0)
    module, x = (
        nn.Sequential(nn.Conv1d(64, 48, 1), nn.Conv1d(48, 8, 1, stride=2)),
        torch.randn(2, 64, 9),
    )
    program = rushlight.compile(module, (x,), quantize="int4", overrides=overrides)
    assert {layer.module: layer.op for layer in program.report.layers} == {"0": op, "1": "conv"}
    assert schemes_of(program)["0"] == overrides.get("op:conv", "int4")
    assert 20 < snr(program.load()(x), module(x).detach()) < 60


def test_an_override_alone_quantizes_only_its_layers():
    program = rushlight.compile(subject(Language).program, overrides={"query": "int4"})
    assert (kernels(program).count("dynamic_linear"), kernels(program).count("linear")) == (1, 5)


@pytest.mark.parametrize(
    ("overrides", "first"), [({}, "fp32"), ({"op:conv": "int8-dynamic"}, "int8-dynamic")]
)
def test_dynamic_int8_spares_the_first_convolutions_unless_told(overrides, first):
    module = nn.Sequential(nn.Conv2d(3, 8, 1), nn.Conv2d(8, 64, 3), nn.Conv2d(64, 2, 1))
    options = {"quantize": "int8-dynamic", "overrides": overrides}
    program = rushlight.compile(module, (torch.randn(1, 3, 5, 5),), **options)
    assert schemes_of(program) == {"0": first, "1": "int8-dynamic", "2": "int8-dynamic"}


def test_an_op_between_layers_can_stay_in_floats():
    each = subject(Network)
    options = {"quantize": "int8", "calibration": each.calibration}
    program = rushlight.compile(each.program, overrides={"op:pool": None}, **options)
    assert {"pool2d", "reduce"} & set(kernels(program))
    assert each.snr(program.load()) > 28


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"hed": None}}, "'hed' matches no module.*table, "),
        ({"overrides": {"fee": None}}, "'fee' matches no module"),
        ({"overrides": {nn.Conv2d: None}}, "Conv2d' matches no module.*Embedding"),
        ({"overrides": {"op:matmul": None}}, "expected one of op:linear"),
        ({"overrides": {"head": "int3"}}, "override 'head': expected .*found 'int3'"),
        ({"overrides": {3: None}}, "expected a module's name or class"),
        ({"overrides": ["head"]}, "expected a dict"),
        ({"quantize": "fp16"}, "quantize: expected 'none', 'int8'.*found 'fp16'"),
        ({"quantize": 8}, "quantize: expected a name"),
        ({"precision": "int8"}, "precision: expected"),
        ({"group_size": 12}, "multiple of 8.*found 12"),
        ({"group_size": 0}, "found 0"),
        ({"group_size": 32.0}, "expected an integer"),
        ({"observer": "best"}, "'histogram' or 'minmax'"),
        ({"min_snr": float("nan")}, "finite"),
        ({"min_snr": 20, "quantize": None}, "nothing is to be quantized"),
        ({"max_kl": 0}, "positive number of nats"),
        ({"max_kl": 1, "min_snr": 20}, "one or the other"),
        ({"optimize": False}, "optimizing turned off"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.compile(subject(Language).program, **{"quantize": "int4", **options})


class Fragile(nn.Sequential):
    """Layer 2 has one weight in each row so large that the others round to nothing."""

    def __init__(self):
        super().__init__(*(nn.Linear(32, 32, bias=False) for _ in range(5)))
        for layer in self:
            nn.init.orthogonal_(layer.weight)
        self[1].weight.data[0] = 0
        self[2].weight.data[:, 0] = 100


@functools.cache
def fragile():
    torch.manual_seed(0)
    return Subject(Fragile(), lambda: (torch.randn(16, 32),))


@pytest.mark.parametrize("scheme", ["int8-weights", "int4"])
def test_the_report_gives_what_a_user_would_measure(scheme):
    each = fragile()
    program = rushlight.compile(
        each.program, quantize=scheme, calibration=each.calibration, min_snr=0
    )
    report = pickle.loads(pickle.dumps(program)).report
    [output] = report.outputs
    assert report.samples == len(each.calibration)
    assert output.snr == pytest.approx(each.snr(program.load(), each.calibration), abs=0.01)
    ratios = [layer.snr for layer in report.layers]
    assert ratios == sorted(ratios)
    assert report.layers[0].module == "2"
    assert f"{output.snr:.1f} dB" in str(report)

    options = {"overrides": {"0": scheme}, "calibration": each.calibration, "min_snr": 0}
    alone = rushlight.compile(each.program, **options)
    [layer] = [layer for layer in report.layers if layer.module == "0"]
    assert layer.snr == pytest.approx(each.snr(alone.load(), each.calibration), abs=0.01)


def test_without_calibration_the_report_uses_the_example():
    layer, x = nn.Linear(32, 8), torch.randn(4, 32)
    program = rushlight.compile(layer, (x,), quantize="int4")
    assert program.report.outputs[0].snr == pytest.approx(
        snr(program.load()(x), layer(x)), abs=0.01
    )
    brief = rushlight.compile(layer, (x,), quantize="int4", report=False).report
    assert (len(brief.outputs), [each.snr for each in brief.layers]) == (1, [None])
    assert rushlight.compile(layer, (x,)).report is None


def test_a_mask_in_the_output_is_not_signal():
    layer, x = nn.Linear(32, 8), torch.randn(40, 32)
    masked = Call(layer, lambda inner, x: inner(x) - 10000.0 * (torch.arange(8) < 2))
    plain, found = (rushlight.compile(m, (x,), quantize="int4").report for m in (layer, masked))
    assert found.outputs[0].snr == pytest.approx(plain.outputs[0].snr, abs=3)


def test_an_invalid_example_only_leaves_the_report_empty():
    program = rushlight.compile(nn.Embedding(4, 8), (torch.tensor([9]),), quantize="int4")
    assert (program.report.samples, program.report.layers[0].scheme) == (0, "int4")


@pytest.mark.parametrize(
    ("scheme", "figure", "kept"),
    [("int8", -10, {}), ("int8", 25, {"2": "fp32"}), ("int4", 12, {"2": "fp32"})],
)
def test_min_snr_keeps_the_fewest_layers(scheme, figure, kept):
    each = fragile()
    options = {"quantize": scheme, "calibration": each.calibration, "min_snr": figure}
    options["per_channel"] = scheme != "int8"  # Equalization would mend the layer.
    program = rushlight.compile(each.program, **options)
    assert {k: v for k, v in schemes_of(program).items() if v != scheme} == kept
    assert each.snr(program.load(), each.calibration) >= figure


def test_min_snr_gives_a_4_bit_layer_8_bits_if_that_is_enough():
    each = fragile()
    program = rushlight.compile(each.program, quantize="int4-weights", min_snr=25)
    assert list(schemes_of(program).values()).count("int8-weights") == 4
    assert each.snr(program.load()) >= 24


def test_min_snr_says_when_it_cannot():
    with pytest.raises(rushlight.Error, match=r"cannot reach a min SNR of 90 dB.*alone \d+\.\d dB"):
        rushlight.compile(fragile().program, quantize="int8-dynamic", min_snr=90)

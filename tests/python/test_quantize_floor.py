"""What a quantized model's outputs are held to, and how `auto` chooses schemes."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.quantized import snr


def orthogonal_stack(count=4, width=64):
    torch.manual_seed(0)
    layers = nn.Sequential(*(nn.Linear(width, width, bias=False) for _ in range(count)))
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    return layers.requires_grad_(False)


def with_a_wrecking_layer():
    """In any scheme, one of layer 2's weights drowns the others. That one reads a zero."""
    layers = orthogonal_stack()
    layers[1].weight[0] = 0
    layers[2].weight[:, 0] = 1e8
    return layers


def kept(program):
    return {layer.module for layer in program.report.layers if layer.note == "kept for min SNR"}


@pytest.mark.parametrize("report", [True, False])
@pytest.mark.parametrize("scheme", ["int8-dynamic", "int8-weights"])
def test_by_default_a_wrecking_layer_is_kept_and_named(scheme, report):
    model, x = with_a_wrecking_layer(), torch.randn(30, 64)
    with pytest.warns(UserWarning, match=r"1 of 4 layers stay more precise than asked: 2 \(fp32\)"):
        program = rushlight.compile(model, (x,), quantize=scheme, report=report)
    assert kept(program) == {"2"}
    assert snr(program.load()(x), model(x)) >= 15


def test_a_floor_of_zero_holds_no_layer_back():
    model, x = with_a_wrecking_layer(), torch.randn(30, 64)
    with warnings.catch_warnings(action="error", category=UserWarning):
        program = rushlight.compile(model, (x,), quantize="int8-dynamic", min_snr=0)
    assert not kept(program)
    assert snr(program.load()(x), model(x)) < 3


def test_a_model_that_no_layer_of_can_be_quantized_is_refused():
    x = torch.randn(30, 64)
    x[:, 0] = 0
    with pytest.raises(rushlight.Error, match="cannot reach a min SNR of 15 dB"):
        rushlight.compile(with_a_wrecking_layer()[2], (x,), quantize="int8-weights")


def test_a_model_that_cannot_be_measured_is_said_to_be_unchecked():
    with pytest.warns(UserWarning, match="was not checked"):
        rushlight.compile(nn.Embedding(4, 8), (torch.tensor([9]),), quantize="int4")


@pytest.mark.parametrize(
    ("decide", "ranked_dim"),
    [
        (lambda logits: logits.argmax(-1), 1),
        (lambda logits: logits.argmin(0), 0),
        (lambda logits: logits > 0, None),
        (lambda logits: (10 * logits).long(), None),
        (lambda logits: torch.arange(64.0)[logits.topk(3).indices], 1),
    ],
)
def test_what_is_decided_by_floats_is_judged_by_them(decide, ranked_dim):
    layers, x = with_a_wrecking_layer(), torch.randn(30, 64)
    model = Call(layers, lambda inner, x: decide(inner(x)))
    program = rushlight.compile(model, (x,), quantize="int8-dynamic", min_snr=15)
    plain = rushlight.compile(layers, (x,), quantize="int8-dynamic", min_snr=15)
    assert kept(program) == {"inner.2"}
    mean = 0 if ranked_dim is None else layers(x).mean(ranked_dim, keepdim=True)
    expected = snr(plain.load()(x) - mean, layers(x) - mean)
    assert program.report.outputs[0].snr == pytest.approx(expected, abs=0.01)


FIRST = torch.arange(64) == 0


@pytest.mark.parametrize(
    "finish",
    [
        lambda logits: logits.log_softmax(1),
        lambda logits: logits.log_softmax(0),
        lambda logits: logits.log_softmax(1).argmax(1),
        lambda logits: (logits + 10).argmax(1),
        lambda logits: logits.masked_fill(FIRST, -1000),
        lambda logits: logits.masked_fill(FIRST, -1000).log_softmax(1),
    ],
)
def test_an_offset_or_a_mask_is_not_signal(finish):
    layers, x = with_a_wrecking_layer(), 0.3 * torch.randn(30, 64)
    model = Call(layers, lambda inner, x: finish(inner(x)))
    assert kept(rushlight.compile(model, (x,), quantize="int8-dynamic", min_snr=15)) == {"inner.2"}


def test_results_that_are_all_nan_check_nothing():
    model, x = Call(orthogonal_stack(), lambda inner, x: inner(x) * x.sqrt()), -torch.rand(30, 64)
    with pytest.warns(UserWarning, match="was not checked"):
        rushlight.compile(model, (x,), quantize="int8-dynamic")
    with pytest.raises(rushlight.Error, match="gives only NaN"):
        rushlight.compile(model, (x,), quantize="int8-dynamic", calibration=[(x,)])


def test_layers_after_a_choice_are_judged_too():
    def forward(layers, x):
        return layers[1:](x.gather(1, layers[0](x).argsort(1)[:, :1] * 0 + torch.arange(64)))

    model = Call(with_a_wrecking_layer(), forward)
    program = rushlight.compile(model, (torch.randn(30, 64),), quantize="int8-weights", min_snr=15)
    assert kept(program) == {"inner.2"}


def test_layers_are_ranked_by_the_outputs_and_not_by_their_own_results():
    """The first layer is wrecked but hardly counts. The second is sound, but half of it cancels."""
    faint, exact = with_a_wrecking_layer()[2], orthogonal_stack(1)[0]
    layers = nn.ModuleList([faint, exact])
    model = Call(layers, lambda m, x: 1e-3 * m[0](x) + m[1](x) - 0.9 * (exact.weight @ x.T).T)
    x = torch.randn(30, 64)
    x[:, 0] = 0
    report = rushlight.compile(model, (x,), quantize="int8-weights", min_snr=0).report
    assert [layer.module for layer in report.layers] == ["inner.1", "inner.0"]


def test_logits_are_held_to_a_divergence():
    model, x = orthogonal_stack(), 4 * torch.randn(30, 64)

    def divergence(program):
        found, wanted = (y.log_softmax(-1) for y in (program.load()(x), model(x)))
        return F.kl_div(found, wanted, reduction="batchmean", log_target=True).item()

    loose = rushlight.compile(model, (x,), quantize="int4", max_kl=1)
    assert not kept(loose)
    assert loose.report.outputs[0].kl == pytest.approx(divergence(loose), rel=1e-3)
    with pytest.warns(UserWarning, match="more precise"):
        tight = rushlight.compile(model, (x,), quantize="int4", max_kl=divergence(loose) / 2)
    assert divergence(tight) <= divergence(loose) / 2
    assert "int4" in {layer.scheme for layer in tight.report.layers}


def schemes(model, x, **options):
    program = rushlight.compile(model, (x,), quantize="auto", **options)
    assert snr(program.load()(x), model(x)) >= options.get("min_snr", 15)
    return [layer.scheme for layer in sorted(program.report.layers, key=lambda each: each.module)]


def test_auto_goes_by_the_rows_and_by_the_data():
    model = orthogonal_stack(2, 256)
    one, many = torch.randn(1, 256), torch.randn(200, 256)
    assert schemes(model, one) == ["int4"] * 2
    assert schemes(model, many) == ["int8-dynamic"] * 2
    assert schemes(model, many, calibration=[(many,)]) == ["int8"] * 2
    assert schemes(model, many, overrides={"0": "int4"}) == ["int4", "int8-dynamic"]


def test_auto_does_not_leave_int8_for_a_depthwise_layer():
    torch.manual_seed(0)
    layers = nn.Conv2d(32, 64, 1), nn.Conv2d(64, 64, 3, groups=64), nn.Conv2d(64, 32, 1)
    x = torch.randn(1, 32, 28, 28)
    assert schemes(nn.Sequential(*layers), x, calibration=[(x,)]) == ["int8"] * 3


def test_auto_gives_up_no_more_speed_than_the_floor_needs():
    model, x = orthogonal_stack(4, 256), torch.randn(1, 256)
    counts = [schemes(model, x, min_snr=figure).count("int4") for figure in (10, 17.5, 30)]
    assert counts[0] == 4 > counts[1] > counts[2] == 0
    assert "fp32" not in schemes(model, x, min_snr=30)
    found = schemes(with_a_wrecking_layer(), torch.randn(200, 64))
    assert found == ["int8-dynamic", "int8-dynamic", "fp32", "int8-dynamic"]


@pytest.mark.parametrize("mask_type", [torch.bool, torch.float32])
def test_an_output_that_an_exact_integer_indexes_is_judged_itself(mask_type):
    """The first token is so large that it alone is accurate."""

    def last_token(layer, x, mask):
        return layer(x)[torch.arange(4), mask.to(mask_type).sum(1).long() - 1]

    model, x = Call(orthogonal_stack(1), last_token), torch.randn(4, 16, 64)
    x[:, 0] *= 300
    inputs = x, (torch.arange(16) < 12).repeat(4, 1)
    options = {"calibration": [inputs], "observer": "minmax", "min_snr": 0}
    program = rushlight.compile(model, inputs, quantize="int8", **options)
    found = snr(program.load()(*inputs), model(*inputs))
    assert found < 10
    assert program.report.outputs[0].snr == pytest.approx(found, abs=0.1)


def test_an_input_that_is_written_is_judged():
    def write(layers, x, out):
        out.copy_(layers(x))
        return x.sum()

    layers, x, out = with_a_wrecking_layer(), torch.randn(30, 64), torch.zeros(30, 64)
    exported = torch.export.export(Call(layers, write), (x, out))
    program = rushlight.compile(exported, quantize="int8-dynamic", min_snr=15)
    out.zero_()
    program.load()(x, out)
    assert snr(out, layers(x)) >= 15


def test_layers_that_only_write_state_are_judged():
    def remember(layers, x):
        layers.memory.copy_(layers(x))

    layers, x = with_a_wrecking_layer(), torch.randn(30, 64)
    layers.register_buffer("memory", torch.zeros(30, 64))
    methods = {
        "write": torch.export.export(Call(layers, remember), (x,)),
        "read": torch.export.export(Call(layers, lambda inner, x: inner.memory - x), (x,)),
    }
    program = rushlight.compile(methods, share_state=True, quantize="int8-dynamic", min_snr=15)
    model = program.load()
    model.method("write")(x)
    assert snr(model.method("read")(torch.zeros_like(x)), layers(x)) >= 15


def test_each_method_must_be_measured():
    x = torch.randn(30, 64)
    methods = {
        "look_up": torch.export.export(nn.Embedding(4, 64), (torch.tensor([9, 1]),)),
        "stack": torch.export.export(with_a_wrecking_layer(), (x,)),
    }
    with pytest.raises(rushlight.Error, match="give method 'look_up' calibration data"):
        rushlight.compile(methods, quantize="int8-dynamic", min_snr=15)
    with pytest.warns(UserWarning, match="not checked, because method 'look_up'"):
        assert kept(rushlight.compile(methods, quantize="int8-dynamic")) == {"2"}


@pytest.mark.parametrize("make", [torch.zeros, torch.ones, lambda *s: 0 * torch.randn(s)])
def test_a_blank_example_is_said_to_show_little(make):
    with pytest.warns(UserWarning, match="checked only on the blank inputs"):
        rushlight.compile(orthogonal_stack(), (make(30, 64),), quantize="int8-dynamic")


@pytest.mark.parametrize("copies", [1, 8])
def test_nothing_is_fitted_to_one_row(copies):
    model, x = with_a_wrecking_layer(), torch.randn(1, 64)
    program = rushlight.compile(
        model, (x,), quantize="int8", calibration=[(x,)] * copies, min_snr=0
    )
    assert program.report.outputs[0].snr < 3


def test_many_samples_need_little_headroom():
    model, rows = orthogonal_stack(), torch.randn(2100, 1, 64)

    def figure(observer):
        options = {"calibration": [(x,) for x in rows[100:]], "observer": observer}
        run = rushlight.compile(model, (rows[0],), quantize="int8", **options).load()
        return snr(torch.stack([run(x) for x in rows[:100]]), model(rows[:100]))

    assert figure("histogram") > figure("minmax") - 1.5


def test_the_default_floor_allows_for_what_was_fitted_to_the_samples():
    torch.manual_seed(0)
    model = Call(nn.ModuleList(orthogonal_stack(2)), lambda m, x, y: m[0](x) + m[1](y) / 100)
    # One unread outlier makes the steps so coarse that the result has a little over 15 dB.
    x, y = torch.randn(2, 200, 64)
    x[:, 0] = 130
    next(model.parameters())[:, 0] = 0
    options = {"quantize": "int8", "calibration": [(x, y)], "per_channel": False}
    given = rushlight.compile(model, (x, y), min_snr=15, **options)
    assert not kept(given)
    assert 15 < snr(given.load()(x, y), model(x, y)) < 18
    with pytest.warns(UserWarning, match="1 of 2 layers"):
        assert len(kept(rushlight.compile(model, (x, y), **options))) == 1


def test_auto_takes_no_noise_for_a_negligible_gain():
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Embedding(50, 256), nn.Linear(256, 256), nn.Linear(256, 256))
    model = Call(layers, lambda m, ids: m[2](m[1](m[0](ids)).mean(0, keepdim=True)))
    # Alone, the last layer would get 4 bits, as it has one row.
    assert schemes(model, torch.randint(50, (2000,))) == ["int8-weights", *["int8-dynamic"] * 2]


def test_a_late_layer_whose_inputs_differ_finds_its_ranges_on_each_call():
    torch.manual_seed(0)
    layers = nn.Conv2d(8, 192, 1, bias=False), nn.Conv2d(192, 16, 1, bias=False)
    model = nn.Sequential(layers[0], nn.ReLU(), layers[1]).requires_grad_(False)

    def found(side, spread, **options):
        samples = [(torch.randn(1, 8, side, side) * spread**-i,) for i in range(8)]
        options |= {"quantize": "int8", "calibration": samples}
        report = rushlight.compile(model, samples[0], **options).report
        return next((each.scheme, each.note) for each in report.layers if each.module == "2")

    assert found(7, 1.5) == ("int8-dynamic", "input's range varies")
    assert found(7, 1) == found(14, 1.5) == found(7, 1.5, min_snr=0) == ("int8", "")
    assert found(7, 1.5, overrides={"2": "int8"}) == ("int8", "")

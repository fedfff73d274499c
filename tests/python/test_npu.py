"""The NPU route, as far as LiteRT and Arm's Vela can judge it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rushlight
from harness import Call
from harness.modules import Function
from harness.npu import MODELS, LiteRt, for_npu, partitions_of, steps_apart, steps_of
from harness.quantized import snr

VELA = Path(sys.executable).with_name("vela")
IMAGE = (1, 6, 9, 9)


pytestmark = pytest.mark.usefixtures("seeded")


def each_model(*names):
    slow = {"mobilenet_v2", "resnet18"}
    return [pytest.param(name, marks=pytest.mark.full if name in slow else ()) for name in names]


def compile_whole(cli, folder, module, shape, *flags):
    """Writes model.tflite and model.rush, and gives one of the samples."""
    samples = torch.randn(4, *shape)
    torch.export.save(
        torch.export.export(module.eval(), (samples[0].clone(),)), folder / "model.pt2"
    )
    np.savez(folder / "samples.npz", samples.flatten(0, 1).numpy())
    common = [
        "compile",
        "model.pt2",
        "--backend",
        "npu",
        "-q",
        "int8",
        "--calibration",
        "samples.npz",
        "--no-report",
    ]
    cli(*common, *flags, "-o", "model.tflite", cwd=folder)
    cli(*common, *flags, "-o", "model.rush", "--npu-trace", "--no-vendor-compiler", cwd=folder)
    return samples[0]


def check_against_litert(cli, folder, module, shape, least_snr):
    x = compile_whole(cli, folder, module, shape)
    apart = steps_apart(folder / "model.tflite", folder / "model.rush", x)
    assert apart
    assert [(name, steps) for name, steps in apart if steps > 1] == []
    assert snr(LiteRt((folder / "model.tflite").read_bytes())(x), module(x)) > least_snr
    assert snr(rushlight.load(folder / "model.rush")(x), module(x)) > least_snr


@pytest.mark.parametrize("name", each_model(*MODELS))
def test_litert_agrees_op_by_op(cli, tmp_path, name):
    check_against_litert(cli, tmp_path, *MODELS[name](), least_snr=10)
    assert (
        rushlight.load(tmp_path / "model.rush", device="none").inspect()["methods"][0]["partitions"]
        == 1
    )


def then(function):
    return Call(nn.Conv2d(6, 6, 1), lambda conv, x: function(conv(x)))


OPS = {
    "padded_conv": lambda: nn.Conv2d(6, 5, (3, 2), (2, 1), (2, 0), (1, 2)),
    "grouped_conv": lambda: nn.Conv2d(6, 4, 3, groups=2),
    "multiplier": lambda: nn.Conv2d(6, 12, 3, padding=1, groups=6),
    "conv1d": lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(6, 4, 5, 2, 2), nn.BatchNorm1d(4)),
    "linear": lambda: nn.Sequential(nn.Linear(9, 7), nn.ReLU6()),
    "pools": lambda: then(lambda x: F.avg_pool2d(F.max_pool2d(x, 3, 2, 1), 3, 1, 1)),
    "mean": lambda: then(lambda x: x.mean(1)),
    "gate": lambda: then(lambda x: x * x.mean((2, 3), True).sigmoid()),
    "arithmetic": lambda: then(lambda x: (x.tanh() - x.abs()) / 3 + torch.maximum(x, -x * 2)),
    "activations": lambda: then(lambda x: F.leaky_relu(F.hardswish(x), 0.2).exp()),
    "split_and_join": lambda: then(lambda x: torch.cat([*x.split(4, 1)[::-1], x.sigmoid()], 1)),
    "pad_and_permute": lambda: then(lambda x: F.pad(x, (1, 2)).permute(0, 3, 1, 2).softmax(-1)),
}


@pytest.mark.parametrize("name", OPS)
def test_each_op_agrees_with_litert(cli, tmp_path, name):
    check_against_litert(cli, tmp_path, OPS[name](), IMAGE, least_snr=20)


@pytest.mark.parametrize(
    "target", ["ethos-u55-128", pytest.param("ethos-u65-256", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("name", each_model("mobilenet_v2", "resnet18", "ds_cnn"))
def test_vela_leaves_nothing_on_the_cpu(cli, tmp_path, name, target):
    module, shape = MODELS[name]()
    compile_whole(cli, tmp_path, module, shape, "--target", target)
    command = [VELA, "model.tflite", "--accelerator-config", target]
    summary = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert re.search(r"CPU operators = 0 ", summary), summary

    # Random weights are near the floor, which would keep some layers off the NPU.
    program = for_npu(module, shape, target=target, vendor_compiler=True, min_snr=0)
    [partition] = partitions_of(program)
    convolutions = sum(isinstance(layer, nn.Conv2d) for layer in module.modules())
    assert re.match(rf"vela partition \(.*\b{convolutions} conv", partition)


def test_known_outputs_make_a_gru_one_partition():
    module, shape = MODELS["gru"]()
    assert len(partitions_of(for_npu(module, shape))) == 1
    assert len(partitions_of(for_npu(module, shape, keep_known_outputs=True))) > 1


def test_transposes_are_only_at_the_borders():
    [partition] = partitions_of(for_npu(*MODELS["ds_cnn"]()))
    assert "transpose" not in partition


def mixed():
    return nn.Sequential(nn.Conv2d(6, 8, 3), Function(lambda x: x.cumsum(2)), nn.Conv2d(8, 4, 3))


def test_the_rest_runs_on_the_cpu_and_the_npu_is_simulated(cli, tmp_path):
    module, x = mixed(), torch.randn(IMAGE)
    program = for_npu(module, IMAGE, calibration=[(x,)])
    assert len(partitions_of(program)) == 2
    assert all(step["reason"] for step in steps_of(program) if step["backend"] != "npu")
    model = program.load()
    assert snr(model(x), module(x)) > 25
    assert "the NPU (imxrt700) is simulated" in model.fallback_reason

    program.save(tmp_path / "m.rush")
    np.save(tmp_path / "x.npy", x.numpy())
    assert "is simulated" in cli("run", "m.rush", "-i", "x.npy", cwd=tmp_path).stderr
    shown = cli("inspect", tmp_path / "m.rush").stdout
    assert "is simulated" in shown
    assert "2 NPU partitions" in shown


def test_a_model_that_does_not_fit_is_told_why(tmp_path):
    with pytest.raises(
        rushlight.Error, match=r"does not fit imxrt700 as a whole:\n  scan \(module 1, "
    ):
        for_npu(mixed(), IMAGE).save(tmp_path / "model.tflite")
    assert list(tmp_path.iterdir()) == []


WIPED_OUT = {
    "softmax": lambda x: x.softmax(-1),
    "sigmoid": lambda x: (x - 8).sigmoid(),
    "tanh": lambda x: (x / 300).tanh(),
}


@pytest.mark.parametrize("name", WIPED_OUT)
def test_what_a_fixed_scale_would_wipe_out_stays_in_floats(tmp_path, name):
    module = Call(nn.Linear(8, 1000), lambda layer, x: WIPED_OUT[name](layer(x)))
    x = torch.randn(1, 8)
    program = for_npu(module, x.shape, calibration=[(x,)])
    [partition] = partitions_of(program)
    assert name not in partition
    assert snr(program.load()(x), module(x)) > 25
    message = f"A {name} stays in floats if TFLite's fixed steps"
    with pytest.raises(rushlight.Error, match=message):
        program.save(tmp_path / "model.tflite")
    with pytest.raises(rushlight.Error, match=message):
        for_npu(module, x.shape, fallback=False)


def test_a_wide_softmax_with_a_peak_is_on_the_npu():
    module = nn.Sequential(nn.Linear(8, 1000), nn.Softmax(-1))
    module[0].bias.data[3] = 9
    assert partitions_of(for_npu(module, (1, 8))) == ["tflite partition (1 linear, 1 softmax)"]


def test_activations_below_the_smallest_scale_stay_in_floats():
    module, x = nn.Sequential(nn.Linear(8, 8, bias=False), nn.Linear(8, 4)), torch.randn(4, 8)
    module[0].weight.data *= 1e-5
    module[1].weight.data *= 1e5
    with pytest.warns(UserWarning, match="no part of the model runs on"):
        program = for_npu(module, x.shape, calibration=[(x,)])
    assert snr(program.load()(x), module(x)) > 25


def test_a_tflite_never_drops_an_input(tmp_path):
    program = for_npu(Call(nn.Linear(4, 2), lambda layer, x, y: layer(y)), (1, 4), (1, 4))
    with pytest.raises(rushlight.Error, match="it ignores an input"):
        program.save(tmp_path / "model.tflite")


def test_without_its_simulation_a_file_needs_a_driver():
    with pytest.raises(rushlight.Error, match=r"no plan for the CPU|driver"):
        for_npu(mixed(), IMAGE, simulation=False).load()


def test_options_that_do_not_go_together(tmp_path):
    source = (mixed(), (torch.randn(IMAGE),))
    with pytest.raises(rushlight.Error, match="an NPU computes in int8"):
        rushlight.compile(source, backend="npu")
    with pytest.raises(rushlight.Error, match="expected backend 'npu'"):
        rushlight.compile(source, target="imxrt700")
    with pytest.raises(rushlight.Error, match="'ethos-u65-256', found 'u99'"):
        rushlight.compile(source, backend="npu", target="u99")
    with pytest.raises(rushlight.Error, match=r"expected 'npu' for a \.tflite"):
        rushlight.compile(source).save(tmp_path / "model.tflite")


#: A stand-in with the names that ExecuTorch uses of NXP's SDK. It proves only our side of the call.
MOCK_SDK = """
import os, time, types
def convert(model, context):
    assert bytes(model[4:8]) == b"TFL3" and context.targetOpts == "imxrt700"
    {action}
neutron_library_utils = types.SimpleNamespace(isNeutronTarget=lambda name: True)
neutron_converter = types.SimpleNamespace(
    CompilationContext=lambda: types.SimpleNamespace(compilationOpts=types.SimpleNamespace()),
    getNeutronTarget=str, convertModel=convert)
"""


@pytest.mark.parametrize(
    ("action", "timeout", "message"),
    [
        ("raise ValueError('no room')", 60, r"(?s)exited with .*ValueError: no room"),
        ("os.abort()", 60, "signal"),
        ("time.sleep(600)", 0.5, "did not finish within 0.5 s"),
        ("return model", 60, "operators that it left on the CPU: Conv"),
        ("return b'nonsense'", 60, "could not compile a partition for imxrt700"),
    ],
)
def test_a_failure_of_the_vendors_compiler(tmp_path, monkeypatch, action, timeout, message):
    (tmp_path / "eiq_neutron_sdk.py").write_text(MOCK_SDK.format(action=action))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(rushlight.Error, match=message):
        for_npu(nn.Conv2d(6, 4, 1), IMAGE, vendor_compiler=True, vendor_timeout=timeout)


def test_the_absence_of_the_vendors_compiler():
    with pytest.warns(UserWarning, match="Neutron converter is not installed"):
        program = for_npu(nn.Conv2d(6, 4, 1), IMAGE, vendor_compiler=True)
    assert partitions_of(program) == ["tflite partition (1 conv)"]

"""Plug-ins: a tiny one in C that can misbehave, and the example that runs on OpenVINO."""

import functools
import gc
import importlib.util
import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import rushlight
from bench.options import ROOT
from harness.npu import MODELS, steps_of

BUILD = ROOT / "build/dev"
C_FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Builds the tiny plug-in with some of its macros set."""
    folder, numbers = tmp_path_factory.mktemp("plugins"), itertools.count()

    @functools.cache
    def build(*macros):
        path = folder / f"tiny{next(numbers)}.so"
        source = ROOT / "tests/data/tiny_plugin.c"
        defined = [f"-D{macro}" for macro in macros]
        command = ["cc", *C_FLAGS, *defined, "-shared", "-fPIC", source, "-o", path, "-lm"]
        subprocess.run(command, check=True)
        return str(path)

    return build


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 8, (3, 2), stride=(2, 1), padding=(1, 0))
        self.grouped = nn.Conv2d(8, 8, 3, padding=(1, 2), dilation=(1, 2), groups=2)
        self.kept = nn.Conv2d(8, 16, 1)
        self.fc = nn.Linear(16, 5)

    def forward(self, image):
        x = self.first(image).relu()
        x = x + nn.functional.relu6(self.grouped(x))
        return self.fc(self.kept(x).mean((2, 3)))


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """A folder with m.pt2 and x.npy, that input, and eager's output."""
    torch.manual_seed(0)
    module, x = Net().eval(), torch.randn(2, 3, 9, 7)
    folder = tmp_path_factory.mktemp("net")
    torch.export.save(torch.export.export(module, (x,)), folder / "m.pt2")
    np.save(folder / "x.npy", x.numpy())
    return folder, x, module(x).detach()


@pytest.fixture(scope="module")
def program(net, tiny):
    return rushlight.compile(net[0] / "m.pt2", backend=tiny())


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Gives the calls that the tiny plug-in has had."""
    log = tmp_path / "calls.log"
    log.touch()
    monkeypatch.setenv("TINY_LOG", str(log))
    return lambda: log.read_text().split()


def partitions_of(program):
    return [step["kernel"] for step in steps_of(program) if step["backend"] == "plugin"]


def reasons_of(program):
    return {step.get("reason") for step in steps_of(program)}


def test_the_cpu_runs_what_lies_between_two_partitions(net, tiny, program, calls):
    _, x, expected = net
    assert partitions_of(program) == [
        "tiny-1 partition (1 add, 2 conv)",
        "tiny-1 partition (1 linear)",
    ]
    assert "tiny declines conv: it is kept" in reasons_of(program)
    model = program.load(plugins=[tiny('NAME="other"'), Path(tiny())])
    assert model.fallback_reason is None
    for _ in range(2):
        torch.testing.assert_close(model(x), expected)
    del model
    gc.collect()
    assert calls() == ["init", "execute"] * 2 + ["execute"] * 2 + ["destroy"] * 2


@pytest.mark.parametrize("scheme", ["int8", "int8-weights"])
def test_quantized_layers(net, tiny, scheme):
    folder, x, expected = net
    options = {"calibration": [(x,)]} if scheme == "int8" else {}
    program = rushlight.compile(folder / "m.pt2", backend=tiny(), quantize=scheme, **options)
    steps = [step for step in steps_of(program) if step["backend"] == "plugin"]
    assert "2 conv" in steps[0]["kernel"]
    assert steps[0]["result"].startswith("int8" if scheme == "int8" else "float32")
    found = program.load(plugins=[tiny()])(x)
    assert 0 < (found - expected).norm() < expected.norm() / 30
    # Both round the same numbers, so they are at most a step of the output apart.
    step = (expected.max() - expected.min()) / 255 if scheme == "int8" else 0
    assert (found - program.load()(x)).abs().max() <= 1.1 * step + 1e-5


def test_a_partition_is_split_where_it_would_need_a_layer_that_is_declined(tiny, seeded):
    # The linear layer reads the width, and the convolution leaves the channels last.
    module, x = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Linear(6, 2)).eval(), torch.randn(1, 3, 5, 6)
    program = rushlight.compile(module, (x,), backend=tiny())
    assert partitions_of(program) == ["tiny-1 partition (1 conv)", "tiny-1 partition (1 linear)"]
    torch.testing.assert_close(program.load(plugins=[tiny()])(x), module(x))


def test_sizes_that_vary_stay_on_the_cpu(tiny, seeded):
    module, x = nn.Linear(4, 3), torch.randn(5, 4)
    shapes = ({0: torch.export.Dim("batch")},)
    with pytest.warns(UserWarning, match="no part of the model runs on tiny"):
        program = rushlight.compile(module, (x[:2],), dynamic_shapes=shapes, backend=tiny())
    assert "its sizes vary, and a plug-in takes only fixed ones" in reasons_of(program)
    torch.testing.assert_close(program.load()(x), module(x))


@pytest.mark.parametrize(
    ("width", "reason"), [(32, "a negative scale"), (256, "more than one scale")]
)
def test_weights_that_cannot_be_shown_stay_on_the_cpu(tiny, seeded, width, reason):
    module, x = nn.Linear(width, 64), torch.randn(2, width)
    with pytest.warns(UserWarning, match="no part of the model runs on tiny"):
        program = rushlight.compile(module, (x,), backend=tiny(), quantize="int4-weights")
    assert reason in steps_of(program)[0]["reason"]
    assert (program.load()(x) - module(x)).norm() < module(x).norm() / 8


def test_without_fallback_all_must_be_claimed(net, tiny):
    with pytest.raises(rushlight.Error, match=r"(?s)fallback is off.*kept.*it is kept"):
        rushlight.compile(net[0] / "m.pt2", backend=tiny(), fallback=False)
    whole = rushlight.compile(nn.Linear(4, 3), (torch.ones(2, 4),), backend=tiny(), fallback=False)
    assert partitions_of(whole) == ["tiny-1 partition (1 linear)"]


def test_a_plugin_that_is_not_in_use_is_simulated(net, tiny, program, calls):
    _, x, expected = net
    for options, reason in [
        ({}, "its library is not in use"),
        ({"plugins": [tiny('NAME="other"')]}, "its library is not in use"),
        ({"plugins": [tiny()], "device": "cpu"}, "its library is not in use"),
        ({"plugins": [tiny('FORMAT="tiny-2"')]}, "format 'tiny-2', and the file's are 'tiny-1'"),
    ]:
        model = program.load(**options)
        assert model.fallback_reason.startswith("the plug-in (tiny) is simulated")
        assert reason in model.fallback_reason
        torch.testing.assert_close(model(x), expected)
    assert calls() == []


def test_without_a_simulation_the_plugin_is_needed(net, tiny, tmp_path):
    folder, x, expected = net
    rushlight.compile(folder / "m.pt2", backend=tiny(), simulation=False).save(tmp_path / "m.rush")
    assert Path(tiny()).name.encode() not in (tmp_path / "m.rush").read_bytes()
    for device in (None, "cpu"):
        with pytest.raises(rushlight.Error, match=r"the plug-in \(tiny\) is needed.*--plugin"):
            rushlight.load(tmp_path / "m.rush", device=device)
    torch.testing.assert_close(rushlight.load(tmp_path / "m.rush", plugins=[tiny()])(x), expected)


@pytest.mark.parametrize(
    ("library", "message"),
    [
        ("absent.so", "absent.so: expected a shared library.*No such file"),
        # The system's folders are not searched.
        ("libm.so", r"\./libm.so: .*No such file"),
        (str(ROOT / "README.md"), "expected a shared library that exports rushlight_get_plugin"),
        (("rushlight_get_plugin=other",), "expected a shared library that exports rushlight_get"),
        (("VERSION=2",), "built for version 2 of rushlight/plugin.h; expected version 1"),
        (("CHANGE=size=16",), "expected `size` to be sizeof.*found 16"),
        (('NAME="a:b"',), "expected a name and a format"),
        (("CHANGE=claim=NULL,plugin.execute=NULL",), "lacks (claim or compile|init, execute)"),
    ],
)
def test_a_library_that_is_no_use(net, tiny, program, library, message):
    path = library if isinstance(library, str) else tiny(*library)
    with pytest.raises(rushlight.Error, match=message):
        rushlight.compile(net[0] / "m.pt2", backend=path)
    with pytest.raises(rushlight.Error, match=message):
        program.load(plugins=[path])


def test_wrong_lists_of_plugins(tiny, program):
    with pytest.raises(rushlight.Error, match="plugins: expected a list of paths"):
        program.load(plugins=tiny())
    with pytest.raises(rushlight.Error, match="has the name of an earlier one, 'tiny'"):
        program.load(plugins=[tiny(), tiny('FORMAT="tiny-2"')])


def test_a_failure_when_compiling(net, tiny):
    with pytest.raises(rushlight.Error, match=r"'tiny' failed to compile .*first.*is on fire"):
        rushlight.compile(net[0] / "m.pt2", backend=tiny('FAILS_IN="compile"'))


@pytest.mark.parametrize(
    ("stage", "verb", "expected"),
    [
        ("init", "initialize", ["init", "init"]),
        ("execute", "run", ["init", "execute", "execute", "destroy"]),
    ],
)
def test_a_failure_when_running(net, tiny, program, calls, stage, verb, expected):
    model = program.load(plugins=[tiny(f'FAILS_IN="{stage}"')])
    for _ in range(2):
        with pytest.raises(rushlight.Error, match=f"'tiny' failed to {verb} .*on fire.*first"):
            model(net[1])
    del model
    gc.collect()
    assert calls() == expected


def test_a_damaged_payload_never_reaches_the_plugin(net, tiny, program, calls, tmp_path):
    program.save(tmp_path / "m.rush")
    contents = bytearray((tmp_path / "m.rush").read_bytes())
    weight = torch.export.load(net[0] / "m.pt2").state_dict["first.weight"]
    contents[contents.index(weight.detach().numpy().tobytes())] ^= 1
    (tmp_path / "m.rush").write_bytes(contents)
    with pytest.raises(rushlight.Error, match="checksum"):
        rushlight.load(tmp_path / "m.rush", plugins=[tiny()])(net[1])
    assert calls() == []


def test_the_commands(cli, net, tiny, calls, tmp_path):
    folder, _, expected = net
    library = Path(tiny())
    rush, output = tmp_path / "m.rush", tmp_path / "y.npz"

    def run(*arguments):
        before = calls().count("execute")
        result = cli("run", *arguments, "-i", folder / "x.npy", "-o", output, cwd=library.parent)
        torch.testing.assert_close(torch.from_numpy(np.load(output)["output_0"]), expected)
        return calls().count("execute") - before, "is simulated" in result.stderr

    cli("compile", folder / "m.pt2", "-o", rush, "--backend", library)
    assert "2 plug-in partitions" in cli("inspect", rush).stdout
    assert run(folder / "m.pt2", "--backend", library.name) == (2, False)
    assert run(rush) == (0, True)
    assert run(rush, "--plugin", library.name) == (2, False)
    assert "No such file" in cli("run", rush, "--plugin", "absent.so", status=1).stderr


def test_verify_runs_the_plugin(cli, net, tiny):
    model = net[0] / "m.pt2"
    cli("verify", model, "--backend", tiny())
    cli("verify", model, "--backend", tiny(), "-q", "int8", "--calibration", net[0] / "x.npy")
    assert "first" in cli("verify", model, "--backend", tiny("ERROR=1"), status=1).stderr


C_APP = """
#include <rushlight/rushlight.h>
#include <stdio.h>
int main(int count, const char** words) {
  rushlight_options options = {.size = sizeof options, .plugins = words + 2};
  rushlight_model* model;
  options.plugin_count = count - 2;
  puts(rushlight_open(words[1], &options, &model) ? rushlight_last_error() : "opened");
  rushlight_close(model);
}
"""


def test_the_c_api(net, tiny, tmp_path):
    rushlight.compile(net[0] / "m.pt2", backend=tiny(), simulation=False).save(tmp_path / "m.rush")
    (tmp_path / "app.c").write_text(C_APP)
    linked = [BUILD / "lib/librushlight.so", f"-Wl,-rpath,{BUILD}/lib"]
    output_of = functools.partial(subprocess.check_output, cwd=tmp_path, text=True)
    output_of(["cc", *C_FLAGS, "app.c", *linked])
    assert output_of(["./a.out", "m.rush", tiny()]) == "opened\n"
    assert "the plug-in (tiny) is needed" in output_of(["./a.out", "m.rush"])


@pytest.fixture(scope="module")
def openvino(tmp_path_factory):
    """The example, built from a copy of its folder against an installed Rushlight."""
    folder = tmp_path_factory.mktemp("openvino")
    package = Path(importlib.util.find_spec("openvino").origin).parent
    for command in (
        ["cmake", "--install", BUILD, "--prefix", "sdk", "--component", "runtime"],
        ["cp", "-r", ROOT / "examples/plugin", "source"],
        ["cmake", "-S", "source", "-B", "build", f"-DOpenVINO_DIR={package}/cmake"],
        ["cmake", "--build", "build"],
    ):
        environment = os.environ | {"CMAKE_PREFIX_PATH": str(folder / "sdk")}
        subprocess.run(command, cwd=folder, env=environment, check=True)
    return str(folder / "build/openvino_plugin.so")


def check_on_openvino(module, x, library):
    # With no simulation in the file, only OpenVINO can have computed the partitions.
    program = rushlight.compile(module.eval(), (x,), backend=library, simulation=False)
    model = program.load(plugins=[library])
    for each in (x, torch.randn_like(x)):
        torch.testing.assert_close(model(each), module(each), rtol=1e-4, atol=1e-4)
    return program


@pytest.mark.full
def test_mobilenet_v2_on_openvino(openvino, seeded):
    module, shape = MODELS["mobilenet_v2"]()
    program = check_on_openvino(module, torch.randn(shape), openvino)
    features, classifier = partitions_of(program)
    assert "52 conv" in features
    assert "1 linear" in classifier
    kernels = [step["kernel"] for step in steps_of(program)]
    between = steps_of(program)[kernels.index(features) + 1 : kernels.index(classifier)]
    assert any(step["backend"] == "cpu" and "declines mean" in step["reason"] for step in between)


@pytest.mark.full
def test_the_program_runs_openvino(cli, net, openvino):
    # Unlike Python, the program replaces the allocator.
    cli("verify", net[0] / "m.pt2", "--backend", openvino)


class EveryLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 6, 3, padding=(2, 1), dilation=(2, 1), groups=2)

    def forward(self, x):
        f = nn.functional
        x = f.hardswish(self.conv(x))
        high = f.max_pool2d(x, (3, 2), 2, (1, 0), ceil_mode=True).clamp(max=0.5)
        mean = f.avg_pool2d(x, 3, 2, 1) - f.avg_pool2d(x, 3, 2, 1, count_include_pad=False).tanh()
        x = torch.cat([f.pad(mean[:, 1:4, 1:], (1, 2), value=0.5), x[:, :2, :4, :7].sigmoid()], 1)
        rows = x.flatten(2)
        return (rows @ (rows * 0.5).transpose(1, 2)).softmax(-1), high


@pytest.mark.full
def test_each_of_the_examples_layers(openvino, seeded):
    program = check_on_openvino(EveryLayer(), torch.randn(2, 4, 9, 8), openvino)
    [partition] = partitions_of(program)
    for op in ("average pool", "max pool", "clamp", "concat", "matmul", "pad", "slice", "softmax"):
        assert op in partition

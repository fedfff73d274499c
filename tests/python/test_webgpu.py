"""The native WebGPU backend, and files with two plans. test_cases.py holds it to eager."""

import json
import os

import pytest
import torch
from torch import nn
from torch.export import Dim

import rushlight
from harness import assert_matches
from harness.gpu import GPU_BACKENDS
from harness.modules import Function


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(256, 256)
        self.register_buffer("calls", torch.tensor([10.0]))

    def forward(self, x):
        self.calls += 1
        return self.layer(x).relu() + self.calls


@pytest.fixture(scope="module")
def files(tmp_path_factory, cli):
    """A folder with a Counter in model.pt2, and a file named for each of its backends."""
    folder = tmp_path_factory.mktemp("webgpu")
    source = folder / "model.pt2"
    torch.export.save(torch.export.export(Counter(), (torch.randn(256, 256),)), source)
    for backend in ("webgpu", "webgpu,cpu", "vulkan,cpu"):
        cli("compile", source, "-o", folder / f"{backend}.rush", "--backend", backend)
    return folder


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_both_plans_run_and_share_their_weights(files, cli, backend):
    first = json.loads(cli("devices", "--backend", backend, "--json").stdout)[0]
    x = torch.randn(256, 256)
    for device, name in ((0, first["name"]), ("cpu", None)):
        eager = torch.export.load(files / "model.pt2").module()
        model = rushlight.load(files / f"{backend},cpu.rush", device=device)
        assert model.device == name
        for call in range(2):
            assert_matches(model(x), eager(x), f"call {call} on {device}")
    report = json.loads(cli("inspect", files / f"{backend},cpu.rush", "--json").stdout)
    assert report["cpu_plan"]
    assert report["weight_bytes"] == 4 * (256 * 256 + 256 + 1)


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ("RUSHLIGHT_WEBGPU_LIBRARY", "wgpu-native is not installed"),
        ("VK_DRIVER_FILES", "WebGPU has no adapter"),
    ],
)
def test_without_webgpu_only_a_cpu_plan_runs(files, cli, variable, cause):
    def bench(name, *more, **options):
        bare = {**os.environ, variable: str(files / "missing")}
        return cli("bench", files / name, "--runs", 1, *more, env=bare, **options).stderr

    assert cause in bench("webgpu.rush", status=1)
    assert f"note: using the plan for the CPU: {cause}" in bench("webgpu,cpu.rush")
    assert cause in bench("webgpu,cpu.rush", "--device", 0, status=1)
    assert "compile with --backend webgpu,cpu" in bench("webgpu.rush", "--device", "cpu", status=1)


def test_bench_times_steps_by_the_gpus_clock(files, cli):
    run = cli("bench", files / "webgpu.rush", "--runs", 2, "--profile", "--json")
    report = json.loads(run.stdout)
    assert report["device"]["submissions"] == 1
    assert {step["backend"] for step in report["profile"]["steps"]} == {"webgpu"}
    assert all(step["ms"] > 0 for step in report["profile"]["steps"])


@pytest.mark.parametrize("backend", ["cpu,webgpu", "webgpu,vulkan", "webgpu,", "webgpu,cpu,cpu"])
def test_a_wrong_list_of_backends_is_refused(files, backend):
    with pytest.raises(rushlight.Error, match="expected a GPU's and then the CPU's"):
        rushlight.compile(files / "model.pt2", backend=backend)


def _checked(number):
    torch._check(number >= 0)
    torch._check(number <= 2)
    return number


INTEGERS = {
    "literal": lambda x, at: 2,
    "arithmetic_on_fixed_sizes": lambda x, at: x.shape[1] // 2 - at.shape[0],
    "read_from_a_constant": lambda x, at: _checked(torch.tensor(1).item()) + 1,
    "size": lambda x, at: x.shape[0] - 1,
    "arithmetic_on_a_size": lambda x, at: x.shape[0] // 2 + 1,
    "read_from_an_input": lambda x, at: _checked(at.item()),
    "arithmetic_on_both": lambda x, at: x.shape[0] - 1 - _checked(at.item()),
}


@pytest.mark.parametrize("backend", GPU_BACKENDS)
@pytest.mark.parametrize("kind", INTEGERS)
def test_select_and_slice_follow_each_kind_of_integer(kind, backend):
    def forward(x, at):
        i, y = INTEGERS[kind](x, at), x * 2
        return y.select(0, i) + 1, y[i:] + 1, y[: i + 1] - 1

    shapes = (({0: Dim.DYNAMIC}, None),)
    example = torch.randn(8, 6), torch.tensor([1])
    exported = torch.export.export(Function(forward), example, dynamic_shapes=shapes)
    model = rushlight.compile(exported, backend=backend, fallback=False).load()
    for rows, at in ((8, 1), (8, 2), (21, 2), (6, 0), (8, 1)):
        inputs = torch.randn(rows, 6), torch.tensor([at])
        assert_matches(model(*inputs), forward(*inputs), f"{rows} rows, at {at}")

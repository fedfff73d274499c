"""The Vulkan backend as its users meet it. test_cases.py and test_zoo.py hold it to eager."""

import json
import os

import numpy as np
import pytest
import torch
from torch import nn

import rushlight
from harness import Call, assert_matches
from harness.gpu import reasons
from harness.modules import Function


@pytest.fixture(scope="module")
def files(tmp_path_factory, cli):
    """A folder with small.pt2, which is x.relu() + 1, compiled to gpu.rush and to cpu.rush."""
    folder = tmp_path_factory.mktemp("gpu")
    x = torch.linspace(-1, 1, 8)
    np.save(folder / "x.npy", x.numpy())
    source = folder / "small.pt2"
    torch.export.save(torch.export.export(Function(lambda x: x.relu() + 1), (x,)), source)
    cli("compile", source, "-o", folder / "gpu.rush", "--backend", "vulkan", "--no-fallback")
    cli("compile", source, "-o", folder / "cpu.rush")
    return folder


def running(files, name, *more):
    return "run", files / name, "--input", files / "x.npy", *more


def test_a_device_is_chosen_by_number_or_by_name(files, cli):
    first = json.loads(cli("devices", "--json").stdout)[0]
    assert first["name"] in cli("devices").stdout
    for choice in (0, first["name"][:5].upper()):
        cli(*running(files, "gpu.rush", "--device", choice))
        assert rushlight.load(files / "gpu.rush", device=choice).device == first["name"]
    for choice in (99, "abacus"):
        message = cli(*running(files, "gpu.rush", "--device", choice), status=1).stderr
        assert f"there is no device '{choice}'; expected one of: 0 {first['name']}" in message
    assert rushlight.load(files / "cpu.rush").device is None


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        ("RUSHLIGHT_VULKAN_LIBRARY", "Vulkan is not installed"),
        ("VK_DRIVER_FILES", "no driver for Vulkan 1.1 is installed"),
    ],
)
def test_without_vulkan_only_the_gpu_is_refused(files, cli, variable, cause):
    bare = {**os.environ, variable: str(files / "missing")}
    del bare["RUSHLIGHT_VULKAN_VALIDATE"]
    assert cause in cli(*running(files, "gpu.rush"), status=1, env=bare).stderr
    assert cause in cli("devices", status=1, env=bare).stderr
    cli(*running(files, "cpu.rush"), env=bare)
    cli("compile", files / "small.pt2", "-o", files / "new.rush", "--backend", "vulkan", env=bare)
    assert (
        "1 step on vulkan, 1 GPU partition" in cli("inspect", files / "gpu.rush", env=bare).stdout
    )


def test_the_same_options_give_the_same_bytes(files):
    rushlight.compile(files / "small.pt2", backend="vulkan", fallback=False).save(files / "2.rush")
    assert (files / "2.rush").read_bytes() == (files / "gpu.rush").read_bytes()


def test_bench_counts_what_the_gpu_does_and_times_its_steps(files, cli):
    report = json.loads(cli("bench", files / "gpu.rush", "--runs", 2, "--profile", "--json").stdout)
    counts = {"submissions": 1, "dispatches": 1, "uploaded_bytes": 32, "downloaded_bytes": 32}
    assert counts.items() <= report["device"].items()
    [step] = report["profile"]["steps"]
    assert (step["backend"], step["calls"]) == ("vulkan", 1)
    assert step["ms"] > 0


def test_pipelines_are_cached_on_disk_and_a_damaged_cache_is_replaced(files, cli, tmp_path):
    cached = {**os.environ, "RUSHLIGHT_CACHE_DIR": str(tmp_path / "new")}
    cli(*running(files, "gpu.rush"), env=cached)
    [cache] = (tmp_path / "new").iterdir()
    written = cache.stat()
    cli(*running(files, "gpu.rush"), env=cached)
    assert cache.stat().st_ino == written.st_ino
    cache.write_bytes(b"x" * written.st_size)
    cli(*running(files, "gpu.rush"), env=cached)
    assert cache.read_bytes() != b"x" * written.st_size
    cli(*running(files, "gpu.rush"), env={**os.environ, "RUSHLIGHT_CACHE_DIR": str(cache / "no")})


def test_inspect_says_why_steps_stay_behind(files, cli):
    assert "too little work" in cli("inspect", files / "small.pt2", "--backend", "vulkan").stdout

    def forward(layers, x):
        return layers[1](layers[0](x).sort().values).sum().sin().double().cos()

    model = Call(nn.ModuleList(nn.Linear(256, 256) for _ in range(2)), forward)
    x = torch.randn(256, 256)
    exported = torch.export.export(model, (x,))
    program = rushlight.compile(exported, backend="vulkan")
    assert program.inspect()["methods"][0]["partitions"] == 2
    assert reasons(program.inspect()) == {
        "the GPU has no kernel for sort",
        "it computes in float64, which the GPU's kernels do not have",
    }
    with pytest.raises(rushlight.Error, match=r"test_gpu.py:\d+\): the GPU has no kernel for sort"):
        rushlight.compile(exported, backend="vulkan", fallback=False)


def test_int64_keeps_all_its_bits():
    def forward(a, b):
        return a * b + 2**40, a // b, (a + b).float(), a.cumsum(0), a.argmax()

    a, b = torch.tensor([2**31, -(2**45) - 1, 2**62, 7]), torch.tensor([3, 2**33, -5, 2**32])
    program = rushlight.compile(Function(forward), (a, b), backend="vulkan", fallback=False)
    assert_matches(program.load()(a, b), forward(a, b), "large integers")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "vulkan", "gpu_storage": "tape"}, "expected 'auto', 'buffer' or 'texture'"),
        ({"gpu_storage": "texture"}, "expected a GPU backend such as 'vulkan', found 'cpu'"),
    ],
)
def test_a_wrong_storage_is_refused(files, options, message):
    with pytest.raises(rushlight.Error, match=message):
        rushlight.compile(files / "small.pt2", **options)

"""The benchmarks run and report what they should. Nothing here depends on a timing."""

import functools
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rushlight
from bench import models, operators, tables
from bench.fingerprint import fingerprint
from bench.machine import Limits
from bench.measure import Measurement
from bench.operator_cases import CASES
from bench.results import Entry, Results, Row
from bench.runtimes import RUNTIMES

ROOT = Path(__file__).parents[2]


def run(module, folder, options):
    command = [sys.executable, "-m", module, "--cache", folder, "--output", folder]
    subprocess.run([*command, *options.split()], cwd=ROOT, check=True)


def row(*milliseconds, **fields):
    runs = [Measurement([ms / 1e3], 1, 1, 1, 0) for ms in milliseconds]
    entries = [Entry(1, 1, False, 1, {1: run}) for run in runs]
    names = ("rushlight", "executorch", "onnxruntime", "openvino")
    return Row(10**9, 10**6, dict(zip(names, entries, strict=False)), **fields)


def plain_lines(report):
    return [" ".join(line.replace("|", " ").split()) for line in report.splitlines()]


def report_of(**rows):
    return plain_lines(tables.markdown(Results("", {}, {1: Limits(200e9, 800e9, 10e9)}, rows)))


def test_ratios_means_and_shares():
    lines = report_of(a=row(10, 20, 40), b=row(10, 80, 10))
    assert "a 10.0 ±0% (50%) 20.0 ±0% (25%) 40.0 ±0% (12%) 2.00x 4.00x 2.00x" in lines
    assert "Geometric mean 4.00x 2.00x 1.41x" in lines
    assert "Worst 2.00x (a) 1.00x (b) 1.00x (b)" in lines

    quantized = row(5, 20, scheme="int8", refusals={"onnxruntime": "no"})
    lines = report_of(a=row(10, 20, 40), c=quantized)
    assert "c 5.00 ±0% (25%) 20.0 ±0% (6%) 4.00x 4.00x" in lines
    assert "Geometric mean 2.83x 4.00x (1 of 2) 2.83x" in lines
    assert "ONNX Runtime does not take c: no" in lines


def test_groups_are_reported_apart_against_the_fastest_peer():
    lines = report_of(
        a=row(10, 50, 50, 20),
        b=row(10, 50, 5, 50, group="held-out"),
        c=row(10, 90, 90, 90, group="bf16", scheme="bf16"),
        d=row(10, 40, 40, 40, group="int8", scheme="int8"),
        e=row(10, 10, 10, 10, group="int8-held-out", scheme="int8"),
    )
    latency = lines[: lines.index("## Error below float32, as a share of the largest output")]
    titles = [line[4:].partition(",")[0] for line in latency if line.startswith("### ")]
    means = [line.split()[-1] for line in latency if line.startswith("Geometric mean")]
    assert dict(zip(titles, means, strict=True)) == {
        "The classic rows": "2.00x",
        "The held-out rows": "0.500x",
        "The bf16 rows": "9.00x",
        "The int8 rows": "4.00x",
        "The int8-held-out rows": "1.00x",
        "All float32 rows": "1.00x",
        "All int8 rows": "2.00x",
    }


def test_a_key_follows_only_the_code_that_a_model_uses(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = (
        "WIDTH = 3\n"
        "class Layer: size = WIDTH\n"
        "def first(depth): return [Layer()] * depth\n"
        "def second(): return 5\n"
    )

    def key(name, text, depth=1):
        (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        return fingerprint(functools.partial(importlib.import_module(name).first, depth))

    original = key("keyed_original", source)
    assert key("keyed_other_model", source.replace("5", "6")) == original
    assert key("keyed_constant", source.replace("3", "4")) != original
    assert key("keyed_layer", source.replace("size", "length")) != original
    assert key("keyed_argument", source, depth=2) != original


def test_each_model_has_a_key_of_its_own():
    assert len(set(map(fingerprint, models.MODELS.values()))) == len(models.MODELS)


def test_the_sweep_measures_a_case_and_keeps_its_export(tmp_path, monkeypatch):
    case = CASES["sorting/sort_axis1/small"]
    first = operators.measure("sorting", case, tmp_path, turns=1)
    monkeypatch.delattr(torch.export, "export")
    second = operators.measure("sorting", case, tmp_path, turns=1)
    assert second.arena == first.arena
    assert second.ratio == pytest.approx(second.seconds / second.eager_seconds)


@pytest.mark.parametrize(
    ("family", "spoil"),
    [
        ("elementwise", lambda x: x + 1e-2),
        ("elementwise", lambda x: x * torch.nan),
        ("cast", lambda x: x + 1e-6),
        ("random", lambda x: 1.2 * x),
        ("random", torch.Tensor.double),
    ],
)
def test_the_sweep_notices_a_wrong_result(family, spoil):
    expected = torch.randn(100_000, generator=torch.Generator().manual_seed(0))
    operators.check(family, expected.clone(), expected)
    with pytest.raises(AssertionError):
        operators.check(family, spoil(expected), expected)


def test_the_sweeps_summary():
    found = {"a/x": (0.5, 1), "a/y": (1.5, 1), "a/z": (36, 12), "b/x": (3, 2)}
    results = {name: operators.Result(r * 1e-6, 1e-6, r, a) for name, (r, a) in found.items()}
    lines = plain_lines(operators.summary(results))
    assert "a 3 3.00 36.0 66.7% 33.3% 12.0" in lines
    assert "All 4 3.00 36.0 75.0% 50.0% 12.0" in lines
    assert [line.split()[0] for line in lines if "/" in line] == ["a/z", "b/x", "a/y", "a/x", "a/z"]


@pytest.mark.full
def test_benchmark_reuses_only_the_peers_files(tmp_path):
    for cached in (False, True):
        run("bench", tmp_path, "--models mobilenet_v2 --threads 2 --turns 1")
        row = json.loads((tmp_path / "results.json").read_text())["by_model"]["mobilenet_v2"]
        reused = {name: entry["compile_cached"] for name, entry in row["by_runtime"].items()}
        assert reused == {name: cached and name != "rushlight" for name in RUNTIMES}
    # torchvision documents 0.30 billion multiply-adds.
    assert row["flops"] == pytest.approx(2 * 0.30e9, rel=0.01)
    assert (tmp_path / "latency.png").read_bytes().startswith(b"\x89PNG")


def test_live_bytes_of_a_chain(tmp_path):
    widths = [64, 256, 1024, 512, 16]
    module = torch.nn.Sequential(*map(torch.nn.Linear, widths, widths[1:]))
    rushlight.compile(module, (torch.randn(3, 64),)).save(tmp_path / "chain.rush")
    command = ROOT / "build/dev/bin/rushlight_live_bytes", tmp_path / "chain.rush"
    assert int(subprocess.check_output(command)) == 3 * (1024 + 512) * 4


@pytest.mark.full
def test_overheads_benchmark(tmp_path):
    run("bench.overheads", tmp_path, "--models mobilenet_v2 --seconds 1")
    assert (tmp_path / "overheads.md").read_text().count("| mobilenet_v2 ") == 3


@pytest.mark.full
def test_web_benchmark(tmp_path, capfd):
    run("bench.web", tmp_path, "--models mobilenet_v2 --turns 1")
    assert "| mobilenet_v2 |" in capfd.readouterr().out


@pytest.mark.full
def test_scaling_benchmark(tmp_path):
    run("bench.scaling", tmp_path, "--nodes 100 1000 --no-heap")
    times = json.loads((tmp_path / "scaling.json").read_text())["times"]
    assert [[run["nodes"] for run in runs] for runs in times.values()] == [[100, 1000]] * 3

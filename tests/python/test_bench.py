"""The benchmarks run and report what they should. Nothing here depends on a timing."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rushlight
from bench import tables
from bench.machine import Limits
from bench.measure import Measurement
from bench.results import Entry, Results, Row
from bench.runtimes import RUNTIMES

ROOT = Path(__file__).parents[2]


def run(module, folder, options):
    command = [sys.executable, "-m", module, "--cache", folder, "--output", folder]
    subprocess.run([*command, *options.split()], cwd=ROOT, check=True)


def test_ratios_means_and_shares():
    def row(*milliseconds):
        runs = [Measurement([ms / 1e3], 1, 1, 1, 0) for ms in milliseconds]
        entries = [Entry(1, 1, False, 1, {1: run}) for run in runs]
        names = ("rushlight", "executorch", "onnxruntime")
        return Row(10**9, 10**6, dict(zip(names, entries, strict=False)))

    limits = {1: Limits(200e9, 800e9, 10e9)}
    report = tables.markdown(Results("", {}, limits, {"a": row(10, 20, 40), "b": row(10, 80, 10)}))
    lines = [" ".join(line.replace("|", " ").split()) for line in report.splitlines()]
    assert "a 10.0 ±0% (50%) 20.0 ±0% (25%) 40.0 ±0% (12%) 2.00x 4.00x 2.00x" in lines
    assert "Geometric mean 4.00x 2.00x 1.41x" in lines

    quantized = dataclasses.replace(row(5, 20), is_quantized=True, refusals={"onnxruntime": "no"})
    report = tables.markdown(Results("", {}, limits, {"a": row(10, 20, 40), "c": quantized}))
    lines = [" ".join(line.replace("|", " ").split()) for line in report.splitlines()]
    assert "c 5.00 ±0% (25%) 20.0 ±0% (6%) 4.00x 4.00x" in lines
    assert "Geometric mean 2.83x 4.00x (1 of 2) 2.83x" in lines
    assert "ONNX Runtime does not take c: no" in lines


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

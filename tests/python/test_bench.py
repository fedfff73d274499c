"""The benchmarks run and report what they should. Nothing here depends on a timing."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench import tables
from bench.machine import Limits
from bench.measure import Measurement
from bench.results import Entry, Results, Row

ROOT = Path(__file__).parents[2]


def run(module, folder, options):
    command = [sys.executable, "-m", module, "--cache", folder, "--output", folder]
    subprocess.run([*command, *options.split()], cwd=ROOT, check=True)


def test_ratios_means_and_shares():
    def row(*milliseconds):
        runs = [Measurement([ms / 1e3], 1, 1, 1, 0) for ms in milliseconds]
        entries = [Entry(1, 1, False, 1, {1: run}) for run in runs]
        names = ("rushlight", "executorch", "onnxruntime")
        return Row(10**9, 10**6, dict(zip(names, entries, strict=True)))

    limits = {1: Limits({"narrow": 100e9, "wide": 200e9}, 10e9)}
    report = tables.markdown(Results("", {}, limits, {"a": row(10, 20, 40), "b": row(10, 80, 10)}))
    lines = [" ".join(line.replace("|", " ").split()) for line in report.splitlines()]
    assert "a 10.0 ±0% (50%) 20.0 ±0% (25%) 40.0 ±0% (12%) 2.00x 4.00x 2.00x" in lines
    assert "Geometric mean 4.00x 2.00x 1.41x" in lines


@pytest.mark.full
def test_benchmark_reuses_only_the_peers_files(tmp_path):
    for cached in (False, True):
        run("bench", tmp_path, "--models mobilenet_v2 --threads 2 --turns 1")
        row = json.loads((tmp_path / "results.json").read_text())["by_model"]["mobilenet_v2"]
        reused = {name: entry["compile_cached"] for name, entry in row["by_runtime"].items()}
        assert reused == {"rushlight": False, "executorch": cached, "onnxruntime": cached}
    # torchvision documents 0.30 billion multiply-adds.
    assert row["flops"] == pytest.approx(2 * 0.30e9, rel=0.01)
    assert (tmp_path / "latency.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.full
def test_scaling_benchmark(tmp_path):
    run("bench.scaling", tmp_path, "--nodes 100 1000 --no-heap")
    times = json.loads((tmp_path / "scaling.json").read_text())["times"]
    assert [[run["nodes"] for run in runs] for runs in times.values()] == [[100, 1000]] * 3

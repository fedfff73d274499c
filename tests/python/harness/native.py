"""Drives the native `rushlight` program, which conftest.py puts on PATH."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import rushlight


def command(*arguments: object) -> str:
    """Returns what a successful `rushlight ARGUMENTS` printed."""
    result = subprocess.run(["rushlight", *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run(file: Path, inputs: Sequence[np.ndarray], *options: object) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        flags = []
        for index, array in enumerate(inputs):
            flags += ["--input", f"{folder}/{index}.npy"]
            np.save(flags[-1], array)
        command("run", file, *flags, "--output", f"{folder}/outputs.npz", *options)
        with np.load(f"{folder}/outputs.npz") as outputs:
            return [outputs[f"output_{index}"] for index in range(len(outputs))]


def steps(source: Path | rushlight.Program) -> list[dict[str, str]]:
    """The steps of all methods, as `inspect --json` lists them."""
    if isinstance(source, rushlight.Program):
        with tempfile.NamedTemporaryFile(suffix=".rush") as file:
            source.save(file.name)
            return steps(Path(file.name))
    methods = json.loads(command("inspect", source, "--json"))["methods"]
    return [step for method in methods for step in method["steps"]]


def assert_all_steps_tuned(source: Path | rushlight.Program) -> None:
    all_steps = steps(source)
    assert all_steps, "the program has no steps"
    slow = [f"{s['kernel']} ({s['source']})" for s in all_steps if s["backend"] == "reference"]
    assert not slow, f"steps on reference kernels: {', '.join(slow)}"

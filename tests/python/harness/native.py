"""Drives the native `rushlight` program, which conftest.py puts on PATH."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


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


def inspect(file: Path) -> dict[str, Any]:
    return json.loads(command("inspect", file, "--json"))

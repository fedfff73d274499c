"""Drives the native `rushlight` program, which conftest.py puts on PATH."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def verifying_ir(arguments: Sequence[object], folder: Path | str = ".") -> list[str]:
    """The arguments as text, with `--verify-ir` if they compile a model."""

    def is_source(word: str) -> bool:
        if not word.endswith((".pt2", ".pte")) or not os.path.isfile(Path(folder, word)):
            return False
        with Path(folder, word).open("rb") as file:
            head = file.read(6)
        return head.startswith(b"PK") or head.endswith(b"ET")

    name, *rest = [*map(str, arguments)] or [""]
    is_given_source = name in ("run", "bench", "inspect", "verify") and any(map(is_source, rest))
    if name == "compile" or is_given_source:
        return [name, "--verify-ir", *rest]
    return [*map(str, arguments)]


def command(*arguments: object) -> str:
    """Returns what a successful `rushlight ARGUMENTS` printed."""
    result = subprocess.run(["rushlight", *verifying_ir(arguments)], capture_output=True, text=True)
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

"""`pip install` gives a package and a native program that work away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from harness.modules import Total

ROOT = Path(__file__).resolve().parents[2]

SCRIPT = """
import importlib.metadata, importlib.resources, importlib.util, numpy, rushlight
assert importlib.util.find_spec("torch") is None
assert (importlib.resources.files(rushlight) / "py.typed").is_file()
assert importlib.metadata.version("rushlight") == rushlight.__version__
print(rushlight.load("total.rush")(numpy.arange(3, dtype="float32")).tolist())
"""


@pytest.mark.full
@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["folder", "git"])
def test_pip_install(source, tmp_path):
    scripts = tmp_path / "venv/bin"
    environment = os.environ | {"PATH": f"{scripts}:{os.defpath}", "PYTHONPATH": ""}

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run(sys.executable, "-m", "venv", scripts.parent)
    run("pip", "install", source)
    assert (scripts / "rushlight").read_bytes().startswith(b"\x7fELF")

    assert "--quantize" in run("rushlight-export", "--help")

    torch.export.save(torch.export.export(Total(), (torch.ones(3),)), tmp_path / "total.pt2")
    run("rushlight", "compile", "total.pt2", "-o", "total.rush")
    assert run("python", "-c", SCRIPT) == "[1.0, 2.0, 3.0]\n"

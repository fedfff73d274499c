"""Points the tests, and the processes that they start, at the dev build (`make dev`)."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from bench.options import USER_CACHE

BUILD = Path(__file__).resolve().parents[2] / "build/dev"

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")
os.environ["RUSHLIGHT_VULKAN_VALIDATE"] = "1"
os.environ["RUSHLIGHT_WEBGPU_DEFAULT_LIMITS"] = "1"
os.environ.setdefault("RUSHLIGHT_WEBGPU_LIBRARY", str(USER_CACHE / "wgpu-27/lib/libwgpu_native.so"))
os.environ["RUSHLIGHT_CACHE_DIR"] = ""
os.environ["PATH"] = f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}"

pytest.register_assert_rewrite("harness.speech")
pytest_plugins = ["harness.web_fixtures"]


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks all of torch and transformers.


@pytest.fixture(scope="session", autouse=True)
def verified_ir():
    """Adds `verify_ir=True` to whatever compiles in this process."""
    from rushlight import _options

    plain = _options.native_options
    with mock.patch.object(_options, "native_options", lambda x: plain({"verify_ir": True, **x})):
        yield


@pytest.fixture
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def cli():
    """Runs the native program and checks its exit status: `cli("run", path, status=1).stderr`."""

    from harness.native import verifying_ir

    def run(*arguments, status=0, **options):
        command = [BUILD / "bin/rushlight", *verifying_ir(arguments, options.get("cwd") or ".")]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run

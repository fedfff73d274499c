"""PyTorch's OpInfo samples give no wrong result, and most of them run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(["--slice", "60"], id="slice"),
        pytest.param([], id="all", marks=pytest.mark.full),
    ],
)
def test_samples_match_eager_or_are_refused_by_name(arguments):
    # Importing the database changes torch's global settings, so it gets a process of its own.
    path = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    result = subprocess.run(
        [sys.executable, "-m", "opinfo", *arguments],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr

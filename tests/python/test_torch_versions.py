"""Files saved by older releases of torch give the results that eager gave."""

from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from harness import BACKENDS, assert_matches

FIXTURES = Path(__file__).parents[1] / "data/pt2-versions"
VERSIONS = ("2.6", "2.7", "2.8", "2.9", "2.10", "2.12", "2.13", "2.14", "2.15")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("version", VERSIONS)
def test_matches_eager_at_each_batch_size(version, backend):
    model = rushlight.compile(FIXTURES / f"torch-{version}.pt2", backend=backend).load()
    inputs, expected = np.load(FIXTURES / "inputs.npz"), np.load(FIXTURES / "expected.npz")
    for batch in ("batch1", "batch2", "batch5"):
        output = torch.from_numpy(model(inputs[batch]))
        assert_matches(output, torch.from_numpy(expected[batch]), batch)

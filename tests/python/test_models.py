"""The benchmark's full-size models match eager, through the native program and through Python."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch

import rushlight
from bench import models
from bench.accuracy import check_output
from harness import assert_all_steps_tuned, native
from harness.gpu import GPU_TARGETS, assert_one_partition

NAMES = [
    pytest.param(name, marks=() if name == "mobilenet_v2" else pytest.mark.full)
    for name in models.CLASSIC
]


class Saved(NamedTuple):
    workload: models.Workload
    archive: Path
    expected: np.ndarray
    other: np.ndarray


@pytest.fixture(scope="module", params=NAMES)
def saved(request, tmp_path_factory):
    workload = models.build(request.param)
    archive = tmp_path_factory.mktemp(request.param) / "model.pt2"
    torch.export.save(workload.export(), archive)
    yield Saved(workload, archive, *workload.eager_outputs())
    shutil.rmtree(archive.parent)  # pytest would keep gigabytes from each of its last runs.


def test_native_program_matches_eager(saved):
    file = saved.archive.with_suffix(".rush")
    native.command("compile", saved.archive, "-o", file)
    assert_all_steps_tuned(native.inspect(file))
    for threads in (1, 2):
        inputs = [tensor.numpy() for tensor in saved.workload.inputs]
        [output] = native.run(file, inputs, "--threads", threads)
        check_output(output, saved.expected, saved.other)


def test_python_matches_eager(saved):
    program = rushlight.compile(saved.archive)
    assert_all_steps_tuned(program.inspect())
    model = program.load()
    check_output(model(*saved.workload.inputs).numpy(), saved.expected, saved.other)
    check_output(model(*saved.workload.other_inputs).numpy(), saved.other, saved.expected)


@pytest.mark.full
@pytest.mark.parametrize("target", GPU_TARGETS)
def test_the_gpu_runs_it_as_one_partition(saved, target):
    program = rushlight.compile(saved.archive, **GPU_TARGETS[target])
    assert_one_partition(program.inspect())
    check_output(program.load()(*saved.workload.inputs).numpy(), saved.expected, saved.other)

"""Real architectures, from ExecuTorch's compiler to our runtime, and from ours to theirs."""

import functools
import itertools

import pytest

import rushlight
from harness import assert_all_steps_tuned, cases_in, trial_of
from harness.executorch import (
    LOWERINGS,
    Refused,
    Runner,
    assert_calls_match,
    bounded_export,
    lowered_file,
)
from zoo import speech, text, vision

ZOO = cases_in(speech, text, vision)

#: What ExecuTorch's own compiler fails on. PyTorch cannot decompose the first three.
NOT_LOWERED = {
    *itertools.product(("gpt2", "llama_static", "qwen3_static"), LOWERINGS),
    ("detr", "vulkan"),
}

BY_DEFAULT = {("distilbert", "portable"), ("distilbert", "xnnpack"), ("distilbert", "vulkan")}
BY_DEFAULT |= {(name, "cpu") for name in ("distilbert", "llama_static", "mobilenet_v3")}


def each_with(kinds):
    return [
        pytest.param(
            build,
            kind,
            id=f"{build.name}-{kind}",
            marks=() if (build.name, kind) in BY_DEFAULT else pytest.mark.full,
        )
        for build in ZOO
        for kind in kinds
    ]


@functools.lru_cache(maxsize=1)
def export_of(build):
    return bounded_export(build())


@pytest.mark.parametrize(("build", "lowering"), each_with(LOWERINGS))
def test_its_files_match_eager_here(build, lowering):
    lower = functools.partial(lowered_file, build.name, lowering, lambda: export_of(build))
    if (build.name, lowering) in NOT_LOWERED:
        with pytest.raises(Refused):
            lower()
        return
    program = rushlight.compile(lower())
    assert_calls_match(trial_of(build), program.load(), lowering)
    assert_all_steps_tuned(program.inspect())


@pytest.mark.parametrize(("build", "backend"), each_with(("cpu", "reference")))
def test_our_files_match_eager_there(build, backend, tmp_path):
    path = tmp_path / "model.pte"
    rushlight.compile(export_of(build), backend=backend).save(path)
    assert (b"XnnpackBackend" in path.read_bytes()) == (backend == "cpu")
    assert_calls_match(trial_of(build), Runner(path), "on ExecuTorch")
    assert_calls_match(trial_of(build), rushlight.compile(path).load(), "read back")

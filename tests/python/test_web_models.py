"""WebAssembly, and a browser's WebGPU, match eager."""

import pytest
import torch
from torch import nn

import rushlight
from bench import models
from bench.accuracy import check_output
from harness import assert_matches, cases_in, trial_of
from harness.gpu import assert_one_partition, is_sampled
from harness.quantized import SCHEMES, Language, Network
from test_cases import TOPICS
from zoo import speech, text, vision

CASES = cases_in(*TOPICS, speech, text, vision)


def check_case(engine, trial, program, backend):
    with engine.load(program, backend) as model:
        trial.check_calls(model, f"in JavaScript on {backend}")
        model.reset()
        trial.check_calls(model, f"in JavaScript on {backend} after reset()")


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(
            build,
            id=build.name,
            marks=() if is_sampled(build.name, "default", "node") else pytest.mark.full,
        )
        for build in CASES
    ],
)
def test_cases_match_eager_in_node(node, build):
    trial = trial_of(build)
    check_case(node, trial, rushlight.compile(trial.default), "cpu")


@pytest.mark.full
@pytest.mark.parametrize("build", CASES, ids=lambda build: build.name)
def test_cases_match_eager_on_a_browsers_gpu(page, build):
    trial = trial_of(build)
    program = trial.compile_for_gpu("default", backend="webgpu")
    has_gpu_steps = any(method["partitions"] for method in program.inspect()["methods"])
    check_case(page, trial, program, "webgpu" if has_gpu_steps else "cpu")


@pytest.mark.parametrize("kind", [Network, Language])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_quantized_models_match_the_reference_kernels(node, kind, scheme):
    torch.manual_seed(0)
    exported, sample = torch.export.export(kind().eval(), kind.sample()), kind.sample()
    options = {"quantize": scheme, "calibration": [sample], "report": False}
    expected = rushlight.compile(exported, backend="reference", **options).load()(*sample)
    with node.load(rushlight.compile(exported, **options), "cpu") as model:
        # A value on the edge between two steps may round either way.
        assert (model(*sample) - expected).norm() < 0.01 * expected.norm()


@pytest.mark.full
@pytest.mark.parametrize("name", ["mobilenet_v2", "bert_base_dynamic"])
def test_full_size_models_match_eager_in_a_browser(page, name):
    workload = models.build(name)
    program = rushlight.compile(workload.export(), backend="webgpu,cpu")
    assert_one_partition(program.inspect())
    calls = [workload.resized["16"], workload] if workload.resized else [workload]
    for backend in ("webgpu", "cpu"):
        with page.load(program, backend) as model:
            for call in calls:
                check_output(model(*call.inputs).numpy(), *call.eager_outputs())


@pytest.mark.full
@pytest.mark.parametrize("storage", ["buffer", "texture"])
@torch.no_grad()
def test_a_4_bit_model_matches_eager_in_a_browser(page, storage):
    """Its weights are 4-bit values times a scale already, so quantizing loses nothing."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(256, 200), nn.GELU(), nn.Linear(200, 96))
    for layer in module[::2]:
        levels = torch.randint(-8, 8, layer.weight.shape)
        levels[:, ::32], levels[:, 1::32] = -8, 7
        layer.weight.copy_(levels * 2.0 ** torch.randint(-8, -4, (len(levels), 1)))
    rows = ({0: torch.export.Dim("rows", min=1, max=64)},)
    exported = torch.export.export(module, (torch.randn(8, 256),), dynamic_shapes=rows)
    options = {"quantize": "int4-weights", "fallback": False, "gpu_storage": storage}
    program = rushlight.compile(exported, backend="webgpu,cpu", **options)
    assert program.inspect()["weight_bytes"] < 0.2 * sum(w.nbytes for w in module.parameters())
    for backend in ("webgpu", "cpu"):
        with page.load(program, backend) as model:
            for x in (torch.randn(count, 256) for count in (8, 1, 33)):
                assert_matches(model(x), module(x), backend)

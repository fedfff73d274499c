"""Real architectures match eager at several sizes, and run on tuned kernels alone."""

import random

import pytest
import torch

import rushlight
from harness import assert_all_steps_tuned, cases_in, each_variant, trial_of
from harness.gpu import GPU_TARGETS, assert_one_partition
from harness.quantized import SCHEMES, outputs, rounded_to_4_bits, snr
from zoo import speech, text, vision

ZOO = cases_in(speech, text, vision)

# Exporting is what takes the time, and decomposing takes twice as long again.
_names = random.Random(0).sample(sorted(build.name for build in ZOO), 12)
DEFAULT_SLICE = {"default": _names, "decomposed": _names[:4]}


@each_variant(ZOO, by_default=lambda name, form: name in DEFAULT_SLICE[form])
def test_matches_eager(build, form, backend):
    trial = trial_of(build)
    program = trial.check(form, backend)
    trial.check_that_inputs_matter()
    if backend == "cpu":
        assert_all_steps_tuned(program.inspect())
    if backend in GPU_TARGETS:
        assert_one_partition(program.inspect())


@pytest.mark.full
@pytest.mark.parametrize("name", ["gpt2", "t5", "llama_static", "whisper_decoder", "wav2vec2"])
def test_quantized_stays_near_eager(name):
    [build] = (build for build in ZOO if build.name == name)
    trial = trial_of(build)
    calls = trial.case.inputs
    expected = torch.cat([outcome.outputs.flatten() for outcome in trial.expected])
    plain = snr(outputs(rounded_to_4_bits(build().model), calls), expected)
    for scheme in SCHEMES:
        program = rushlight.compile(
            trial.default, quantize=scheme, calibration=calls, report=False, min_snr=0
        )
        # In 8 bits, each layer adds noise at about -40 dB.
        found = snr(outputs(program.load(), calls), expected)
        assert found > (plain if "4" in scheme else 20), scheme

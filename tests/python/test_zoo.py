"""Real architectures match eager at several sizes, and run on tuned kernels alone."""

import random

from harness import assert_all_steps_tuned, cases_in, each_variant, trial_of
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

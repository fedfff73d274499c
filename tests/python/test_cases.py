"""Every case under cases/ matches eager, as exported and decomposed, on every backend."""

import importlib
import pkgutil

import cases
from harness import cases_in, each_variant, trial_of

TOPICS = [
    importlib.import_module(topic.name) for topic in pkgutil.iter_modules(cases.__path__, "cases.")
]


@each_variant(cases_in(*TOPICS))
def test_matches_eager(build, form, backend):
    trial_of(build).check(form, backend)

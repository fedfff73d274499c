"""Holds Rushlight to eager PyTorch.

A suite is a list of functions that each build a `Case`:

    @case
    def doubled() -> Case:
        return Case(Double(), [(torch.randn(3),), (torch.randn(3),)])

    @each_variant(cases_in(some_module))
    def test_matches_eager(build, form, backend):
        trial_of(build).check(form, backend)

A single case needs only `Trial(case).check("default", "cpu")`.
"""

from harness.case import Call, Case, case, cases_in, row_calls
from harness.compare import assert_matches, matches
from harness.steps import assert_all_steps_tuned
from harness.trial import BACKENDS, FORMS, Trial, each_variant, trial_of

__all__ = [
    "BACKENDS",
    "FORMS",
    "Call",
    "Case",
    "Trial",
    "assert_all_steps_tuned",
    "assert_matches",
    "case",
    "cases_in",
    "each_variant",
    "matches",
    "row_calls",
    "trial_of",
]

"""Seeded random programs, as Python source."""

import random

from random_graphs.draft import Draft, UnsuitableError, load_case
from random_graphs.steps import STEPS


def source_of(seed: int) -> str:
    """A module that defines `build() -> Case`, ready to be cut down and kept under cases/."""
    rng = random.Random(seed)
    draft = Draft(rng)
    # Each seed favours its own few kinds of step, which then meet more often than in an even mix.
    weights = [weight * rng.choice((0.3, 1, 4)) for weight in STEPS.values()]
    remaining = rng.randint(6, 28)
    while remaining:
        [step] = rng.choices(list(STEPS), weights)
        try:
            draft.attempt(step)
            remaining -= 1
        except UnsuitableError:
            continue
    return draft.source()


__all__ = ["load_case", "source_of"]

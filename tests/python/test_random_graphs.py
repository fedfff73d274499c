"""Random programs give the same results in eager, unoptimised on `reference`, and on `cpu`.

A failure prints the program's source. RUSHLIGHT_SEEDS=START:STOP tries other seeds.
"""

import os

import pytest

from harness import Trial
from random_graphs import load_case, source_of

if chosen := os.environ.get("RUSHLIGHT_SEEDS"):
    SEEDS = range(*map(int, chosen.split(":")))
else:
    SEEDS = [*range(25), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(25, 400))]


@pytest.mark.parametrize("seed", SEEDS)
def test_eager_reference_and_cpu_agree(seed):
    source = source_of(seed)
    print(source)
    trial = Trial(load_case(source))
    trial.check("default", "reference", optimize=False)
    trial.check("default", "cpu")


def test_a_seed_always_gives_the_same_program():
    assert source_of(3) == source_of(3) != source_of(4)

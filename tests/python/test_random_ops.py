"""Random ops have the right distributions, and draw afresh until the model is reset."""

import math

import pytest
import torch
import torch.nn.functional as F

import rushlight
from harness import BACKENDS, assert_all_steps_tuned
from harness.modules import Function

COUNT = 20_000
#: Two samples of COUNT from one distribution have a larger Kolmogorov-Smirnov distance than this
#: once in a million times.
MAX_DISTANCE = math.sqrt(math.log(2e6) / COUNT)
WEIGHTS = [0.5, 0.0, 3.0, 1.5]

#: Each takes a vector of COUNT ones.
DRAWS = {
    "rand": lambda x: torch.rand(COUNT),
    "rand in bfloat16": lambda x: torch.rand_like(x, dtype=torch.bfloat16),
    "difference of two": lambda x: torch.rand(COUNT) - torch.rand(COUNT),
    "product of neighbours": lambda x: torch.rand(COUNT, 2).prod(1),
    "randn": torch.randn_like,
    "uniform": lambda x: x.clone().uniform_(-3, 5),
    "normal": lambda x: torch.normal(x * 2, x * 3),
    "normal in place": lambda x: x.clone().normal_(-1, 0.5),
    "exponential": lambda x: x.clone().exponential_(4),
    "randint": lambda x: torch.randint(-3, 4, (COUNT,)),
    "randperm": lambda x: torch.randperm(COUNT) - torch.arange(COUNT),
    "bernoulli": lambda x: torch.bernoulli(x * 0.3),
    "bernoulli in place": lambda x: x.clone().bernoulli_(0.8),
    "dropout": lambda x: F.dropout(x, 0.75),
    "dropout in place": lambda x: F.dropout(x.clone(), 0.75, inplace=True),
    "channel dropout": lambda x: F.dropout1d(x.expand(1, 3, COUNT).mT, 0.75).sum(2)[0],
    "native_dropout": lambda x: torch.native_dropout(x, 0.75, True)[0],
    "rrelu": lambda x: F.rrelu(-x, training=True),
    "with replacement": lambda x: torch.tensor(WEIGHTS).multinomial(COUNT, replacement=True),
    "without replacement": lambda x: (x[:, None] * torch.tensor(WEIGHTS)).multinomial(2)[:, 1],
}


def distance(a, b):
    a, b = a.double().sort().values, b.double().sort().values
    points = torch.cat([a, b])
    below = [torch.searchsorted(x, points, right=True) / len(x) for x in (a, b)]
    return (below[0] - below[1]).abs().max().item()


def load(function, example, **options):
    return rushlight.compile(Function(function), (example,), **options).load()


@pytest.mark.parametrize("backend", BACKENDS)
def test_distributions_match_eager(backend):
    ones = torch.ones(COUNT)
    model = load(lambda x: {name: draw(x) for name, draw in DRAWS.items()}, ones, backend=backend)
    torch.manual_seed(0)
    for name, found in model(ones).items():
        expected = DRAWS[name](ones)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), name
        assert distance(found, expected) < MAX_DISTANCE, name


def test_each_call_draws_afresh_until_reset():
    x = torch.zeros(50)
    program = rushlight.compile(Function(lambda x: torch.randperm(50) + x), (x,))
    assert_all_steps_tuned(program.inspect())
    model = program.load()
    first, second = model(x), model(x)
    assert first.sort().values.tolist() == second.sort().values.tolist() == list(range(50))
    assert not first.equal(second)
    model.reset()
    assert model(x).equal(first)


def test_a_loop_draws_afresh_in_each_turn():
    def draws(x):
        def turn(i, rows):
            return i + 1, torch.cat([rows[1:], torch.rand(1, 4)])

        return torch.while_loop(lambda i, _: i < 3, turn, (torch.tensor(0), x))[1]

    assert load(draws, torch.zeros(3, 4))(torch.zeros(3, 4)).unique().numel() == 12


def test_an_unused_draw_leaves_nothing():
    def with_draw(x):
        torch.rand(3)
        return x + 1

    reports = [
        rushlight.compile(Function(f), (torch.ones(3),)).inspect()
        for f in (with_draw, lambda x: x + 1)
    ]
    assert len(reports[0]["methods"][0]["steps"]) == 1
    assert reports[0]["state_bytes"] == reports[1]["state_bytes"] == 0


def test_invalid_weights_fail_the_call():
    model = load(lambda x: x.multinomial(1), torch.ones(3))
    for weights in ([0.0, 0, 0], [1.0, -1, 1], [1.0, math.nan, 1]):
        with pytest.raises(rushlight.Error, match="expected finite weights"):
            model(torch.tensor(weights))


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_each_load_draws_its_own_numbers_unless_it_has_a_seed(backend):
    x = torch.zeros(16)
    noise = Function(lambda x: x + torch.rand_like(x))
    program = rushlight.compile(noise, (x,), backend=backend, fallback=False)

    def draws(model):
        return {tuple(model(x).tolist()) for _ in range(3)}

    assert not draws(program.load()) & draws(program.load())
    seven = draws(model := program.load(seed=7))
    assert seven == draws(program.load(seed=7))
    assert not seven & draws(program.load(seed=8))
    model.reset()
    assert seven == draws(model)
    with pytest.raises(rushlight.Error, match="seed: expected an integer"):
        program.load(seed=1.5)


@pytest.mark.parametrize("backend", [*BACKENDS, "vulkan"])
def test_a_seed_gives_the_outputs_of_split_mix(backend):
    def finalized(state):
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state = (state ^ state >> shift) * factor % 2**64
        return state ^ state >> 31

    def output(seed, position):
        return finalized((seed + (position + 1) * 0x9E3779B97F4A7C15) % 2**64)

    def uniform(draw):
        start = output(0, finalized(7) + draw)
        return torch.tensor([output(start, i) >> 40 for i in range(len(x))]).double() / 2**24

    x = torch.zeros(300)
    noise = Function(lambda x: (torch.rand_like(x), torch.randn_like(x)))
    flat, bell = rushlight.compile(noise, (x,), backend=backend, fallback=False).load(seed=7)(x)
    assert flat.equal(uniform(0).float())
    normal = (-2 * (-uniform(1)).log1p()).sqrt() * (2 * math.pi * uniform(2)).cos()
    torch.testing.assert_close(bell, normal.float())


def test_the_program_takes_a_seed(cli, tmp_path):
    path = tmp_path / "noise.pt2"
    torch.export.save(torch.export.export(Function(torch.randn_like), (torch.zeros(4),)), path)
    seeds = [[], [], ["--seed", 7], ["--seed", 7], ["--seed", 8]]
    texts = [cli("run", path, *flags).stdout for flags in seeds]
    assert [texts.index(text) for text in texts] == [0, 1, 2, 2, 4]
    assert "agrees" in cli("verify", path).stdout

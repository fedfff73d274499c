"""What indexing costs, and that no index gets past its dimension."""

import pytest
import torch

import rushlight
from cases import ordering, scatter
from harness import BACKENDS, FORMS, Case, Trial, assert_all_steps_tuned, trial_of
from harness.modules import Function

CACHE_WRITES = [
    scatter.cache_written_by_index_copy,
    scatter.cache_written_by_assignment,
    scatter.cache_written_by_batch_and_position,
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("build", CACHE_WRITES, ids=lambda build: build.name)
def test_a_cache_is_written_in_place(build, form):
    trial = trial_of(build)
    [method] = rushlight.compile(getattr(trial, form)).inspect()["methods"]
    assert [step["kernel"] for step in method["steps"]].count("scatter") == 1
    assert method["arena_bytes"] < trial.case.model.cache.nbytes / 8


def test_several_indices_do_not_move_the_tensor():
    x, i = torch.randn(100, 3, 100), torch.tensor([1, 2])
    report = rushlight.compile(Function(lambda x, i: x[i, :, i]), (x, i)).inspect()
    assert report["methods"][0]["arena_bytes"] + report["weight_bytes"] < x.nbytes / 100


def test_routing_runs_on_tuned_kernels():
    program = rushlight.compile(trial_of(ordering.routing_to_experts).default)
    assert_all_steps_tuned(program.inspect())


def assign(x, key):
    x = x.clone()
    x[key] = 1
    return x


#: Each indexes a dimension of 3 in a tensor [4, 3, 5], and says whether -1 is allowed.
USES = {
    "index": (lambda x, i: x[:, i], True),
    "second of two indices": (lambda x, i: x[i * 0, i], True),
    "first of two indices": (lambda x, i: x[:, i, i * 0], True),
    "assignment": (lambda x, i: assign(x, (i * 0, i)), True),
    "index_fill": (lambda x, i: x.index_fill(1, i, 2), True),
    "index_copy": (lambda x, i: x.index_copy(1, i, x[:, :1]), False),
    "index_add": (lambda x, i: x.index_add(1, i, x[:, :1]), False),
    "scatter": (lambda x, i: x.scatter(1, i.view(1, 1, 1), 2), False),
    "one_hot": (lambda x, i: torch.nn.functional.one_hot(i, 3), False),
}


@pytest.mark.parametrize(("use", "wraps"), USES.values(), ids=USES)
def test_an_index_out_of_bounds_fails_the_call(use, wraps):
    x = torch.randn(4, 3, 5)
    exported = torch.export.export(Function(use), (x, torch.tensor([0])))
    for backend in BACKENDS:
        model = rushlight.compile(exported, backend=backend).load()
        for index in (3, -4) if wraps else (3, -1):
            with pytest.raises(rushlight.Error, match=rf"index {index} is out of .* size 3"):
                model(x, torch.tensor([index]))
        last = torch.tensor([-1 if wraps else 2])
        assert model(x, last).equal(use(x, last))


def test_narrow_integers_fold_on_tuned_kernels():
    def forward(x):
        return x.cumsum(1, dtype=x.dtype), x.prod(0, dtype=x.dtype), x.amax(1), x.argmin(0)

    x = torch.randint(-128, 128, (4, 9), dtype=torch.int8)
    trial = Trial(Case(Function(forward), [(x,)]))
    assert_all_steps_tuned(trial.check("default", "cpu").inspect())

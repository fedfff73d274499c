"""Training mode is pointed out if, and only if, it changes what a model computes."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional

import rushlight
from harness import Call
from harness.modules import Function

X = torch.randn(2, 4, 3, 4)


def on_rows(layer):
    return Call(layer, lambda layer, x: layer(x[0])[0])


def in_mode(function):
    """Calls `function(x, training)`."""
    return Call(nn.Identity(), lambda inner, x: function(x, inner.training))


MATTERS = {
    "dropout": lambda: nn.Dropout(),
    "in place": lambda: Call(nn.Dropout(inplace=True), lambda drop, x: drop(x + 1)),
    "channels": lambda: nn.Dropout2d(),
    "alpha": lambda: nn.AlphaDropout(),
    "functional": lambda: in_mode(lambda x, training: functional.dropout2d(x, 0.5, training)),
    "attention": lambda: Call(nn.MultiheadAttention(4, 2, 0.5), lambda f, x: f(x[0], x[0], x[0])),
    "fused attention": lambda: in_mode(
        lambda x, training: functional.scaled_dot_product_attention(x, x, x, None, 0.5 * training)
    ),
    "batch norm": lambda: nn.BatchNorm2d(4),
    "instance norm": lambda: nn.InstanceNorm2d(4, track_running_stats=True),
    "rrelu": lambda: nn.RReLU(),
}
INDIFFERENT = {
    "linear": lambda: nn.Linear(4, 2),
    "no dropout": lambda: nn.Sequential(nn.Dropout(0), nn.Dropout2d(0)),
    "one layer": lambda: on_rows(nn.GRU(4, 2, dropout=0.5)),
    "no statistics": lambda: nn.BatchNorm2d(4, track_running_stats=False),
    "instance norm": lambda: nn.InstanceNorm2d(4),
    "sampling": lambda: Function(lambda x: torch.bernoulli(x.sigmoid())),
}


def notes_on(*source):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rushlight.compile(*source)
    return [str(each.message) for each in caught if "training mode" in str(each.message)]


@pytest.mark.parametrize("name", MATTERS)
def test_it_is_pointed_out(name):
    module = MATTERS[name]()
    program = torch.export.export(module, (X,))
    assert len(notes_on(module, (X,))) == 1
    assert len(notes_on(program)) == 1
    if name != "rrelu":  # The compiler lacks what that decomposes into.
        assert len(notes_on(program.run_decompositions())) == 1
    assert not notes_on(torch.export.export(module.eval(), (X,)))


@pytest.mark.filterwarnings("ignore:dropout option", "ignore:The tensor attributes")
@pytest.mark.parametrize("name", INDIFFERENT)
def test_it_is_passed_over_where_it_changes_nothing(name):
    module = INDIFFERENT[name]()
    assert not notes_on(module, (X,))
    assert not notes_on(torch.export.export(module, (X,)))


@pytest.mark.filterwarnings("ignore:The tensor attributes")
def test_dropout_between_recurrent_layers():
    module = on_rows(nn.GRU(4, 2, 2, dropout=0.5))
    assert notes_on(module, (X,))
    assert not notes_on(module.eval(), (X,))


def test_only_the_module_shows_a_branch_on_its_mode():
    module = nn.Sequential(in_mode(lambda x, training: x * 2 if training else x)).eval()
    assert not notes_on(module, (X,))
    module[0].train()
    assert notes_on(module, (X,))
    assert module[0].inner.training and not module.training


def test_dropout_that_eval_leaves_on_is_not_training():
    assert not notes_on(Function(functional.dropout).eval(), (X,))


@pytest.mark.parametrize("command", ["compile -o m.rush", "run", "inspect", "verify"])
def test_the_program_names_the_module(command, cli, tmp_path):
    module = nn.Sequential(nn.Linear(4, 4), nn.Dropout())
    for is_training in (True, False):
        torch.export.save(torch.export.export(module.train(is_training), (X,)), tmp_path / "m.pt2")
        said = cli(*command.split(), "m.pt2", cwd=tmp_path).stderr
        assert ("training mode: dropout is active in module 1" in said) == is_training

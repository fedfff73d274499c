"""Operators that the compiler lacks are replaced by PyTorch's decompositions of them.

The operators here are the tests' own, so that they stay unknown however much the compiler learns.
"""

import copy
import inspect
from unittest import mock

import pytest
import torch
from torch._decomp import decomposition_table
from torch.export import Dim, export

import rushlight
from harness.compare import assert_matches
from harness.modules import Function
from rushlight._decompose import Decomposer

# In a namespace of its own, one that has no rule would compile as a custom op.
library = torch.library.Library("torchao", "FRAGMENT")
ops = torch.ops.torchao
RULES = {}


def define(schema, function, rule=None):
    """An opaque operator. With `rule`, one that has a registered decomposition."""
    name = library.define(schema)
    library.impl(name, function, "CompositeExplicitAutograd")
    if rule:
        RULES[getattr(ops, name).default] = rule


def define_composite(schema, function):
    library.impl(library.define(schema), function, "CompositeImplicitAutograd")


def mean_and_rest(x):
    mean = x.sum(0) / x.shape[0]
    return mean, x - mean


def add_rows(x):
    return sum(x[i] for i in range(x.shape[0]))


define("opaque(Tensor x) -> Tensor", torch.sin)
define("also_opaque(Tensor x) -> Tensor", torch.cos)
define("centre(Tensor x) -> (Tensor, Tensor)", mean_and_rest, mean_and_rest)
define("nested(Tensor x) -> Tensor", lambda x: ops.centre(x)[1] * 2, lambda x: ops.centre(x)[1] * 2)
define("hides_opaque(Tensor x) -> Tensor", lambda x: x.sin() + 1, lambda x: ops.opaque(x) + 1)
define("circular(Tensor x) -> Tensor", torch.sin, lambda x: ops.circular(x))
define("duplicate(Tensor x) -> Tensor", torch.clone, lambda x: x)
define("add_rows(Tensor x) -> Tensor", lambda x: x.sum(0), add_rows)
define("weigh(Tensor x) -> Tensor", torch.clone, lambda x: x * torch.tensor([1.0, 2.0, 3.0]))
define("scale(Tensor x, SymInt n) -> Tensor", lambda x, n: x * n, lambda x, n: x * n)
define("scale_(Tensor(a!) x, SymInt n) -> Tensor(a!)", lambda x, n: x.mul_(n))
define_composite("tail(Tensor(a) x) -> Tensor(a)", lambda x: x[:, 1:])

ROWS = ({0: Dim("rows", min=2, max=64)},)


def compile_with_rules(program):
    """The rules are not there during an export, which would use them to work out shapes."""
    with mock.patch.dict(decomposition_table, RULES):
        return rushlight.compile(program)


def check(function, expected=None, dynamic=ROWS):
    program = export(Function(function), (torch.randn(4, 3),), dynamic_shapes=dynamic and [dynamic])
    model = compile_with_rules(program).load()
    for rows in (4, 2, 9) if dynamic else (4,):
        x = torch.randn(rows, 3)
        theirs = x.clone()
        assert_matches((model(x), x), ((expected or function)(theirs), theirs), f"{rows} rows")


def test_several_results_keep_dynamic_sizes():
    check(lambda x: ops.centre(x.relu()))


def test_an_argument_named_like_a_builtin():
    class Model(torch.nn.Module):
        def forward(self, input):
            return ops.centre(input)

    x = torch.randn(4, 3)
    assert_matches(compile_with_rules(export(Model(), (x,))).load()(x), mean_and_rest(x), "input")


def test_an_unused_result():
    check(lambda x: ops.centre(x)[0])


def test_a_rule_that_needs_another():
    check(lambda x: ops.nested(x) + ops.nested(x * x))


def test_a_symbolic_argument():
    check(lambda x: ops.scale(x, x.shape[0] + 1))


def test_an_in_place_op_uses_the_rule_of_its_functional_twin():
    check(lambda x: ops.scale_(x[:, 1:], 3) + 1)


def test_a_view_stays_a_view():
    check(lambda x: ops.tail(x).add_(1).sum() + x)


def test_a_copy_stays_a_copy_though_its_rule_returns_the_operand():
    check(lambda x: ops.duplicate(x).add_(1) + x)


def test_a_rule_with_a_tensor_literal():
    check(ops.weigh, expected=lambda x: x * torch.tensor([1.0, 2.0, 3.0]))


def test_a_rule_inside_a_subgraph():
    def function(x):
        with torch.set_grad_enabled(False):
            y = ops.nested(x)
        return y + x

    check(function)


def test_a_rule_that_fixes_a_size_serves_only_where_it_is_static():
    check(ops.add_rows, dynamic=None)
    with pytest.raises(rushlight.Error, match=r"add_rows.* holds only for some dynamic sizes"):
        check(ops.add_rows)


def test_a_circular_rule_ends():
    with pytest.raises(rushlight.UnsupportedOpsError) as caught:
        check(ops.circular, dynamic=None)
    assert caught.value.ops == ("torchao.circular.default",)


class Inner(torch.nn.Module):
    def forward(self, x):
        return ops.hides_opaque(x)


class Outer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x):
        return ops.also_opaque(ops.nested(self.inner(x)))


def test_what_remains_is_listed_with_module_and_line():
    with pytest.raises(rushlight.UnsupportedOpsError) as caught:
        compile_with_rules(export(Outer(), (torch.randn(4, 3),)))
    assert set(caught.value.ops) == {"torchao.opaque.default", "torchao.also_opaque.default"}
    message = str(caught.value)
    for module in (Inner, Outer):
        line = inspect.getsourcelines(module.forward)[1] + 1
        assert f"test_api_decompose.py:{line}" in message
    assert "module inner" in message
    assert "decomposition of torchao.hides_opaque.default" in message


def test_the_callers_program_is_untouched():
    function = Function(lambda x: ops.nested(x) + ops.add_rows(x))
    program = export(function, (torch.randn(4, 3),), dynamic_shapes=[ROWS])
    (rows, _) = next(iter(program.graph.nodes)).meta["val"].shape

    def snapshot():
        return str(program), program.example_inputs, str(rows), list(rows.node.shape_env.guards)

    before = snapshot()
    with pytest.raises(rushlight.Error):
        compile_with_rules(program)
    assert snapshot() == before


aten = torch.ops.aten


@pytest.mark.parametrize(
    ("op", "function"),
    [
        (aten.linear.default, lambda x: torch.nn.functional.linear(x, x)),
        (aten.logaddexp.default, lambda x: torch.logaddexp(x, x * 2)),
        (aten.var_mean.dim, lambda x: torch.var_mean(x, 0)),
        (aten.mish_.default, lambda x: torch.nn.functional.mish(x + 1, inplace=True)),
        (aten.unfold.default, lambda x: x[:, 1:].unfold(1, 1, 1) + 0),
        (aten.chunk.default, lambda x: x.chunk(3, 1)[1].mul_(2) + x),
        (aten.pad.default, lambda x: torch.nn.functional.pad(x, (1, 1), "circular")),
        (aten.conv_transpose1d.default, lambda x: torch.conv_transpose1d(x.T, torch.ones(3, 1, 2))),
        (aten.argwhere.default, lambda x: torch.argwhere(x > 0) + 1),
    ],
    ids=lambda value: "" if inspect.isfunction(value) else str(value),
)
def test_rules_for_pytorchs_own_ops(op, function):
    """The rewritten graph is run by PyTorch, as the compiler may know these ops itself."""
    program = export(Function(function), (torch.randn(4, 3),), dynamic_shapes=[ROWS])
    module = copy.deepcopy(program.graph_module)
    assert Decomposer(module).decompose([str(op)])
    assert not module.graph.find_nodes(op="call_function", target=op)
    module.recompile()
    for rows in (4, 7):
        x = torch.randn(rows, 3)
        expected = torch.utils._pytree.tree_leaves(function(x.clone()))
        assert_matches(list(module(x)), expected, f"{rows} rows")

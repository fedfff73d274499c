"""Branches and loops."""

import torch
from torch import nn
from torch._higher_order_ops.associative_scan import associative_scan
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim

from harness import Call, Case, case, row_calls
from harness.modules import Function

ROWS = ({0: Dim("rows", min=1, max=9)},)


@case
def cond_picks_a_layer_by_data():
    """Each branch has weights of its own and gives two results."""

    def forward(layers, x):
        return torch.cond(
            x.sum() > 0,
            lambda x: (layers[0](x).relu(), x.sum(1)),
            lambda x: (layers[1](x.cos()), x.amax(1)),
            (x,),
        )

    calls = [(torch.rand(rows, 3) * sign,) for rows, sign in ((4, 1), (9, -1), (1, 1), (2, -1))]
    return Case(Call(nn.ModuleList(nn.Linear(3, 5) for _ in range(2)), forward), calls, (ROWS,))


@case
def cond_on_a_size_inside_a_cond_on_data():
    def inner(x):
        return torch.cond(x.shape[0] > 4, torch.sin, lambda x: x * x.shape[0], (x,))

    model = Function(lambda x: torch.cond(x[0, 0] > 0.5, inner, torch.neg, (x,)) + 1)
    calls = [(torch.full((rows, 2), v),) for rows, v in ((3, 1.0), (7, 2.0), (7, 0.25), (4, 3.0))]
    return Case(model, calls, (ROWS,))


@case
def cond_branches_differ_in_size():
    model = Function(lambda x: torch.cond(x.sum() > 0, lambda x: x[:2] * 2, torch.exp, (x,)) + 1)
    return Case(model, [(torch.rand(5, 3) * sign,) for sign in (1, -1, 1)])


@case
def cond_skips_the_branch_that_would_fail():
    def forward(table, i):
        return torch.cond((i < 4).all(), lambda t, i: t[i], lambda t, i: t[:1] * 0, (table, i))

    return Case(Function(forward), [(torch.randn(4, 2), torch.tensor([i])) for i in (3, 70, 0)])


@case
def while_loop_runs_none_some_or_many_times():
    def forward(layer, x, limit):
        return torch.while_loop(
            lambda i, _x: i < limit,
            lambda i, x: (i + 1, layer(x).tanh()),
            (torch.tensor(0), x),
        )

    calls = [(torch.randn(rows, 3), torch.tensor(n)) for rows, n in ((2, 3), (9, 0), (1, 6))]
    return Case(Call(nn.Linear(3, 3), forward), calls, ((ROWS[0], None),))


@case
def while_loop_swaps_what_it_carries():
    """Each new value is computed from the old ones, never from another new one."""

    def forward(a, b):
        return torch.while_loop(lambda a, _b: a.sum() < 50, lambda a, b: (b.clone(), a + b), (a, b))

    return Case(Function(forward), [(torch.rand(3), torch.rand(3)) for _ in range(2)])


@case
def while_loop_selects_by_its_counter():
    def forward(x):
        def body(i, total):
            row = i.item()
            torch._check(row >= 0)
            torch._check(row < x.shape[0])
            return i + 1, total * 0.5 + x.select(0, row)

        start = (torch.tensor(0), torch.zeros(3))
        return torch.while_loop(lambda i, _total: i < x.shape[0], body, start)[1]

    return Case(Function(forward), row_calls(3, 4, 9, 2), (ROWS,))


@case
def map_over_a_dynamic_number_of_rows():
    def forward(xs, shift):
        return map_rows(lambda x, shift: (x.softmax(0) + shift, x.sum()), xs, shift)

    calls = [(torch.randn(rows, 3), torch.randn(3)) for rows in (4, 9, 1)]
    return Case(Function(forward), calls, ((ROWS[0], None),))


@case
def scan_carries_a_recurrence():
    def forward(layer, xs):
        def step(h, x):
            h = (layer(h) + x).tanh()
            return h, h * 2

        start = torch.zeros(3)
        return scan(step, start, xs), scan(step, start, xs, reverse=True)

    return Case(
        Call(nn.Linear(3, 3).requires_grad_(False), forward), row_calls(3, 5, 9, 2), (ROWS,)
    )


@case
def no_grad_block_writes_through_to_its_operand():
    def forward(x):
        y = x * 2
        with torch.no_grad():
            y[0].add_(1)
            z = y.t()
        return y, z + 1

    return Case(Function(forward), row_calls(3, 2, 2))


@case
def associative_scans_in_both_directions():
    def recur(left, right):
        return left[0] * right[0], left[1] * right[0] + right[1]

    def forward(gate, x):
        # On a CPU, eager has only the generic mode, which an export would unroll.
        mode = "pointwise" if torch.compiler.is_exporting() else "generic"
        return (
            associative_scan(recur, (gate.sigmoid(), x), 0, combine_mode=mode),
            associative_scan(lambda a, b: a + b, x, 1, reverse=True, combine_mode=mode),
        )

    calls = [(torch.randn(rows, 4), torch.randn(rows, 4)) for rows in (6, 9, 1)]
    return Case(Function(forward), calls, (ROWS * 2,))


@case
def associative_scan_unrolled_into_vmaps():
    """The tree for six rows has a level with nothing to combine."""
    model = Function(lambda x: associative_scan(torch.matmul, x, 0, combine_mode="generic"))
    return Case(model, [(torch.randn(6, 2, 2),)])


@case
def nested_vmaps_over_other_dimensions():
    def forward(layer, x, y):
        def pair(a, b):
            return layer(a) @ b, a.cumsum(0)

        return torch.vmap(torch.vmap(pair, (0, 1)))(x, y)

    calls = [(torch.randn(rows, 2, 3), torch.randn(rows, 4, 2)) for rows in (5, 9)]
    return Case(Call(nn.Linear(3, 4), forward), calls, (ROWS * 2,))

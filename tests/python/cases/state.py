"""Writes to buffers, inputs and views, where it matters what shares memory."""

import torch
from torch import nn

from harness import Call, Case, case, row_calls
from harness.modules import Function


def holding(**tensors):
    module = nn.Module()
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor)
    return module


@case
def ring_buffer_shifts_onto_itself():
    def forward(m, x):
        oldest = m.ring[0].clone()
        m.ring[:-1] = m.ring[1:].clone()
        m.ring[-1] = x[0]
        return oldest, m.ring.sum(0)

    return Case(Call(holding(ring=torch.randn(3, 2)), forward), row_calls(2, 1, 1, 1, 1, 1))


@case
def two_buffers_swap():
    def forward(m, x):
        old = m.a.clone()
        m.a.copy_(m.b)
        m.b.copy_(old + x[0])
        return m.a - m.b

    return Case(Call(holding(a=torch.randn(2), b=torch.randn(2)), forward), row_calls(2, 1, 1, 1))


@case
def buffer_that_is_a_view_of_another():
    def forward(m, x):
        m.column.add_(x[0])
        return m.whole * 1

    whole = torch.randn(3, 4)
    model = Call(holding(whole=whole, column=whole[:, 1]), forward)
    return Case(model, row_calls(3, 1, 1, 1), decomposable=False)


@case
def transposed_buffer_is_state():
    model = Call(holding(grid=torch.randn(2, 3).t()), lambda m, x: m.grid.mul_(x).sum(0))
    return Case(model, row_calls(2, 3, 3, 3))


@case
def reshape_shares_memory_only_when_it_can():
    def forward(x):
        y = x + 1
        y.reshape(-1)[0] = 10
        y.t().reshape(-1)[1] = 20
        y.contiguous()[0, 2] = 30
        y.t().contiguous()[0, 1] = 40
        y.to(torch.float32)[1, 1] = 50
        y.to(torch.float64)[1, 2] = 60
        y.to(torch.float32, copy=True)[1, 2] = 70
        return y

    return Case(Function(forward), row_calls(3, 2, 2))


@case
def earlier_views_see_later_writes():
    def forward(x):
        y = x.clone()
        row, diagonal, wide = y[1], y.diagonal(), y[:, :1].expand(3, 5)
        before = row * 1
        diagonal.mul_(3)
        y.t()[0].sub_(row[1])
        return before, row, diagonal, wide + 0

    return Case(Function(forward), row_calls(3, 3, 3))


@case
def writes_convert_to_the_targets_dtype():
    def forward(x, counts):
        narrow = counts.to(torch.int8)
        narrow.add_(counts * 100)
        counts[1:] = x[1:] * 3
        x.mul_(torch.full((3,), 1 / 3, dtype=torch.float64))
        return narrow

    return Case(Function(forward), [(torch.randn(3), torch.tensor([1, 2, 3])) for _ in range(2)])


@case
def mutated_input_is_not_row_major():
    calls = [(torch.randn(2, 3),), (torch.randn(3, 2).t(),)]
    return Case(Function(lambda x: x[:, 1:].neg_().sum()), calls)

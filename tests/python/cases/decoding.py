"""What a language model's attention is made of, and near misses that must not be taken for it."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F

from harness import Call, Case, case
from harness.modules import Function


@case
def masks_that_compare_positions() -> Case:
    def attend(q: Tensor, k: Tensor) -> list[Tensor]:
        queries, keys = torch.arange(q.shape[2])[:, None], torch.arange(k.shape[2])
        lead = k.shape[2] - q.shape[2]
        masks = [
            keys <= queries + lead,
            keys < queries - 1,  # The first queries see nothing.
            queries + 2 > keys,
            keys - lead <= torch.arange(q.shape[2] + 3)[3:, None],
            keys >= queries,
            keys <= torch.arange(2 * q.shape[2])[::2, None],
            keys <= queries + torch.arange(2)[:, None, None],
            (keys <= 2)[None],
        ]
        return [F.scaled_dot_product_attention(q, k, k, mask) for mask in masks]

    calls = [
        (torch.randn(1, 2, s, 8), torch.randn(1, 2, t, 8)) for s, t in ((5, 9), (7, 3), (2, 270))
    ]
    return Case(Function(attend), calls, (({2: Dim.AUTO}, {2: Dim.AUTO}),))


@case
def rotary_embeddings() -> Case:
    def rotate(x: Tensor, angles: Tensor) -> list[Tensor]:
        first, second = x[..., :4], x[..., 4:]
        turns = [(-second, first), (-first, second), (-second, second), (-x[..., 3:], x[..., :3])]
        return [x * angles.cos() + torch.cat(parts, -1) * angles.sin() for parts in turns]

    calls = [(torch.randn(1, 3, n, 8), torch.randn(n, 8)) for n in (5, 1, 40)]
    return Case(Function(rotate), calls, (({2: Dim.AUTO}, {0: Dim.AUTO}),))


@case
def experts_that_rows_choose() -> Case:
    def mix(m: nn.Module, x: Tensor, chosen: Tensor) -> list[Tensor]:
        by_columns = torch.bmm(m.rows[chosen], x[:, :, None])
        by_rows = torch.bmm(x[:, None], m.columns[chosen])
        # Neither of these is a row for each expert.
        return [by_columns, by_rows, m.rows[chosen] @ m.columns[chosen], x @ m.columns[chosen]]

    stacks = nn.ParameterDict({"rows": torch.randn(4, 32, 24), "columns": torch.randn(4, 24, 21)})
    calls = [(torch.randn(n, 24), torch.randint(-4, 4, (n,))) for n in (5, 1, 40)]
    rows = Dim("rows", min=1)
    return Case(Call(stacks, mix), calls, (({0: rows}, {0: rows}),))


@case
def products_written_as_sums() -> Case:
    def contract(a: Tensor, b: Tensor) -> list[Tensor]:
        outer = a[:, :, None] * b[:, None]
        return [
            outer.sum(-1),
            (a[:, :, :, None] * a[:, :, None]).sum(1, keepdim=True),
            (a[:, :, None, :, None] * a[:, None, :, None]).sum(
                (0, 1)
            ),  # Only one factor has dim 1.
            (a[:, :, None] * a[:, None]).sum((0, 3)),
            (a[:2, None, :1, :1] * b[:2, :, None, :]).sum(0),
            (a[:, :, :1, None].expand(-1, -1, 40, 12).exp() * a[:, :, None]),
        ]

    calls = [(torch.randn(3, n, 12), torch.randn(3, 9, 12)) for n in (20, 2, 33)]
    return Case(Function(contract), calls, (({1: Dim.AUTO}, None),), magnitude=10)


class HalfSizeCache(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("held", torch.zeros(1, 2, 300, 20, dtype=torch.float16))

    def forward(self, q: Tensor, new: Tensor, positions: Tensor) -> Tensor:
        self.held.index_copy_(2, positions, new.half())
        mask = torch.arange(300) <= positions[:, None]
        keys = self.held.float()
        return F.scaled_dot_product_attention(q, keys, keys, mask, enable_gqa=True)


@case
def half_size_cache_that_is_partly_filled() -> Case:
    chunks = torch.arange(272).split([5, 1, 265, 1])
    calls = [
        (torch.randn(1, 6, len(c), 20), torch.randn(1, 2, len(c), 20), c.clone()) for c in chunks
    ]
    return Case(HalfSizeCache(), calls, ({2: Dim.AUTO}, {2: Dim.AUTO}, {0: Dim.AUTO}))

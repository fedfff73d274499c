"""Attention that is written by hand, with a mask that the model builds itself."""

import pytest
import torch
from torch import inf, nn
from torch.export import Dim

from harness import Call, Case, Trial

LENGTH = 256


def future(n, diagonal=1):
    return torch.ones(n, n, dtype=torch.bool).triu(diagonal)


def later(n):
    return torch.arange(n)[None] > torch.arange(n)[:, None]


#: Each takes scores, their length, and a stored lower triangle of ones.
CAUSAL = {
    "triu": lambda s, n, _: s.masked_fill(future(n), -inf),
    "tril_is_0": lambda s, n, _: s.masked_fill(torch.ones(n, n).tril().view(1, 1, n, n) == 0, -inf),
    "not_tril": lambda s, n, _: s.masked_fill_(~torch.ones(n, n).tril().bool(), -inf),
    "where": lambda s, n, _: torch.where(future(n, 0).T, s, -inf),
    "positions": lambda s, n, _: s.masked_fill(later(n), torch.finfo(s.dtype).min),
    "added": lambda s, n, _: s + torch.full((n, n), -inf).triu(1),
    "added_finite": lambda s, n, _: s + (1 - torch.ones(n, n).tril()) * -1e9,
    "filled_zeros": lambda s, n, _: s + torch.zeros(n, n).masked_fill(future(n), -inf),
    "look_ahead": lambda s, n, _: s.masked_fill(future(n, 3), -1e9),
    "scaled_after": lambda s, n, _: s.masked_fill(future(n), -inf) / 3,
    "stored": lambda s, n, ones: s.masked_fill(ones[:n, :n] == 0, -inf),
    "and_padding": lambda s, n, _: s.masked_fill(future(n), -inf).masked_fill(
        torch.arange(n) % 3 == 1, -inf
    ),
}
OTHERS = {
    "past": lambda s, n, _: s.masked_fill(future(n).T, -inf),
    "band": lambda s, n, _: s.masked_fill(future(n) | future(n, 4).T, -inf),
    "row_of_nans": lambda s, n, _: s.masked_fill(future(n, 0), -inf),
    "row_of_fills": lambda s, n, _: s.masked_fill(future(n, 0), -1e9),
    "small_fill": lambda s, n, _: s.masked_fill(future(n), -2),
    "stored_with_a_hole": lambda s, n, ones: s.masked_fill(
        (ones * (torch.arange(LENGTH) != 2))[:n, :n] == 0, -inf
    ),
    "fills_after_padding": lambda s, n, _: s.masked_fill(torch.arange(n) < 2, -inf).masked_fill(
        future(n), -1e9
    ),
}


def checked_method(masked, lengths):
    def forward(m, q, k, v):
        return masked(q @ k.transpose(-1, -2) * 0.5, q.shape[-2], m.ones).softmax(-1) @ v

    torch.manual_seed(0)
    holder = nn.Module()
    holder.ones = nn.Buffer(torch.ones(LENGTH, LENGTH).tril())
    calls = [tuple(torch.randn(1, 2, n, 4) for _ in range(3)) for n in lengths]
    sizes = (({2: Dim("length", max=LENGTH - 1)},) * 3,) if len(lengths) > 1 else None
    trial = Trial(Case(Call(holder, forward), calls, sizes))
    return trial.check("default", "cpu").inspect()["methods"][0]


@pytest.mark.parametrize("lengths", [(200,), (200, 7, 1)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("name", CAUSAL)
def test_a_causal_mask_needs_no_square_tensor(name, lengths):
    method = checked_method(CAUSAL[name], lengths)
    assert "attention" in [step["kernel"] for step in method["steps"]]
    assert method["arena_bytes"] < lengths[0] ** 2


@pytest.mark.parametrize("lengths", [(9,), (20, 7)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("name", OTHERS)
def test_other_masks_keep_their_meaning(name, lengths):
    checked_method(OTHERS[name], lengths)

"""Weights that are read through views, casts and ties."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from harness import Case, case, row_calls


@case
def transposed_weight_in_matmul() -> Case:
    """A transposed parameter is the right operand of a matrix product."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(5, 3))

        def forward(self, x: Tensor) -> Tensor:
            return x @ self.w.t()

    return Case(Model(), row_calls(3, 4, 4))


@case
def square_weight_used_plain_and_transposed() -> Case:
    """A square parameter and its transpose share storage and shape but not values."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(4, 4))

        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            flipped = self.w.t()
            return F.linear(x, self.w), F.linear(x, flipped), x + flipped, flipped

    return Case(Model(), row_calls(4, 4, 4))


@case
def one_chunk_of_packed_weight() -> Case:
    """Only the middle chunk of a packed weight and bias is used."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(12, 5))
            self.b = nn.Parameter(torch.randn(12))

        def forward(self, x: Tensor) -> Tensor:
            return F.linear(x, self.w.chunk(3)[1], self.b.chunk(3)[1])

    return Case(Model(), row_calls(5, 2, 2))


@case
def column_chunk_of_packed_weight() -> Case:
    """A strided, offset chunk of a weight is used next to the whole weight."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(5, 12))

        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            return x @ self.w.chunk(3, dim=1)[2], x @ self.w

    return Case(Model(), row_calls(5, 2, 2))


@case
def weight_cast_to_its_own_dtype() -> Case:
    """A float32 parameter cast to float32 feeds a linear layer."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(5, 3))

        def forward(self, x: Tensor) -> Tensor:
            return F.linear(x, self.w.to(torch.float32))

    return Case(Model(), row_calls(3, 4, 4))


@case
def weight_cast_to_its_own_dtype_and_returned() -> Case:
    """A cast that changes nothing is an output while the parameter is also read."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.w = nn.Parameter(torch.randn(3))

        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            same = self.w.to(torch.float32)
            return x * same + self.w, same

    return Case(Model(), row_calls(3, 4, 4))


@case
def embedding_tied_to_output_layer() -> Case:
    """One 256 KiB weight serves as embedding and output layer, and needs storing once."""
    embed, head = nn.Embedding(2048, 32), nn.Linear(32, 2048, bias=False)
    nn.init.normal_(embed.weight, std=0.2)
    head.weight = embed.weight
    return Case(nn.Sequential(embed, nn.Tanh(), head), [(torch.tensor([[0, 2047, 31]]),)])

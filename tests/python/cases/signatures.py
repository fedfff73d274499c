"""Inputs, outputs and state, as the caller sees them."""

import torch
from torch import Tensor, nn

from harness import Case, case


@case
def input_layout_differs_from_example() -> Case:
    """An input is read by its own strides when they differ from the example's."""

    class Model(nn.Module):
        def forward(self, image: Tensor) -> Tensor:
            return image.cumsum(1) - 1

    image = torch.randn(2, 3, 4, 5)
    return Case(Model(), [(image,), (image.to(memory_format=torch.channels_last),)])


@case
def linear_on_channels_last_input() -> Case:
    """A linear layer accepts a channels-last input."""
    image = torch.randn(2, 3, 4, 6).to(memory_format=torch.channels_last)
    return Case(nn.Linear(6, 5), [(image,)])


@case
def mutated_buffer_keeps_initial_contents() -> Case:
    """Slots of a mutated, non-persistent buffer keep their initial values until written."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.slots = nn.Buffer(torch.randn(2, 6, 3), persistent=False)

        def forward(self, where: Tensor, value: Tensor) -> Tensor:
            self.slots.index_copy_(1, where, value)
            return self.slots * 2

    return Case(Model(), [(torch.tensor([k]), torch.randn(2, 1, 3)) for k in (4, 0, 4, 5)])


@case
def input_mutated_and_returned() -> Case:
    """An input changed in place is visible to the caller and is one output."""

    class Model(nn.Module):
        def forward(self, total: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
            before = total * x
            total.add_(x)
            return before, total

    return Case(Model(), [(torch.randn(4), torch.randn(4)) for _ in range(2)])


@case
def same_tensor_returned_twice() -> Case:
    """One tensor fills two output positions."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            gate = x.sigmoid()
            return gate, gate + x, gate

    return Case(Model(), [(torch.randn(2, 5),) for _ in range(2)])


@case
def input_returned_as_output() -> Case:
    """Inputs, one of rank zero, pass through untouched and in a new order."""

    class Model(nn.Module):
        def forward(self, x: Tensor, level: Tensor) -> tuple[Tensor, ...]:
            return level, torch.ones(()), x

    return Case(Model(), [(torch.randn(2, 3), torch.randn(())) for _ in range(2)])


@case
def unused_inputs_keep_their_positions() -> Case:
    """Inputs that nothing reads still take their places in the signature."""

    class Model(nn.Module):
        def forward(self, _first: Tensor, a: Tensor, _third: Tensor, b: Tensor) -> Tensor:
            return a - 2 * b

    return Case(Model(), [tuple(torch.randn(4) for _ in range(4)) for _ in range(2)])


@case
def none_and_number_outputs() -> Case:
    """None and plain numbers keep their positions among tensor outputs."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, None, int, Tensor]:
            return x.exp(), None, 3, x.neg()

    return Case(Model(), [(torch.randn(4),)])

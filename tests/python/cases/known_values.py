"""Values that are known whatever the input."""

import torch
from torch import Tensor, nn
from torch.export import Dim

from harness import Case, case, row_calls


@case
def constant_index_feeds_linear() -> Case:
    """Columns picked by a computed constant index feed a linear layer."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.head = nn.Linear(4, 3)

        def forward(self, x: Tensor) -> Tensor:
            return self.head(x[:, torch.arange(4) + 0])

    return Case(Model(), row_calls(6, 2, 2))


@case
def constant_index_feeds_linear_with_dynamic_batch() -> Case:
    """Computed constant indices, some negative, pick columns of a dynamic batch."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.head = nn.Linear(4, 3)

        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            return self.head(x[:, torch.arange(4) + 0]), self.head(x[:, torch.arange(4) * 2 - 3])

    return Case(Model(), row_calls(6, 3, 1, 9), ({0: Dim("batch", min=1, max=9)},))


@case
def only_output_is_zeros_like() -> Case:
    """The only output does not depend on the input's values."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return torch.zeros_like(x)

    return Case(Model(), row_calls(3, 4, 4))


@case
def filled_outputs_beside_computed_output() -> Case:
    """Filled outputs of several dtypes sit beside an output that is computed."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            return torch.full_like(x, 2.5), x.sin(), torch.full_like(x, -7, dtype=torch.int64)

    return Case(Model(), row_calls(3, 4, 4))


@case
def filled_outputs_follow_dynamic_shape() -> Case:
    """Outputs with known values still take their shape from the input."""

    class Model(nn.Module):
        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            return torch.zeros_like(x), torch.full_like(x, -1.5)

    return Case(Model(), row_calls(3, 4, 9, 1), ({0: Dim("rows", min=1, max=9)},))


@case
def split_zeros_start_gru_layers() -> Case:
    """Pieces of one zero tensor are the initial states of two GRUs."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lower = nn.GRU(3, 4, batch_first=True)
            self.upper = nn.GRU(4, 4, batch_first=True)

        def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
            first, second = torch.zeros(2, x.shape[0], 4).split(1)
            hidden, _ = self.lower(x, first)
            return self.upper(hidden, second)

    return Case(Model().eval(), [(torch.randn(2, 5, 3),) for _ in range(2)])


@case
def split_zeros_start_lstm() -> Case:
    """Two halves of one zero tensor are the hidden and cell states of an LSTM."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lstm = nn.LSTM(3, 4, batch_first=True)

        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            h, c = x.new_zeros(1, x.shape[0], 8).split(4, dim=-1)
            y, (h, c) = self.lstm(x, (h, c))
            return y, h, c

    return Case(Model().eval(), [(torch.randn(2, 5, 3),) for _ in range(2)])


@case
def split_zeros_feed_linear() -> Case:
    """A linear layer reads one piece of a zero tensor and the other piece is an output."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.head = nn.Linear(4, 3)

        def forward(self, x: Tensor) -> tuple[Tensor, ...]:
            left, right = torch.zeros(2, 6).split([4, 2], dim=1)
            bias_only = self.head(left)
            return x + bias_only, bias_only, right

    return Case(Model(), row_calls(3, 2, 2))

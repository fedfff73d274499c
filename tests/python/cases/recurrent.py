"""Recurrent layers and cells."""

import torch
from torch import Tensor, nn
from torch.export import Dim

from harness import Call, Case, case


@case
def recurrent_layers() -> Case:
    layers = [
        nn.LSTM(5, 7, 2, bidirectional=True, proj_size=3),
        nn.LSTM(5, 19, bias=False, batch_first=True),
        nn.GRU(5, 17, 2, bidirectional=True, batch_first=True, dropout=0.5),
        nn.RNN(5, 6, bidirectional=True),
        nn.RNN(5, 3, 2, nonlinearity="relu", bias=False),
    ]
    model = Call(nn.ModuleList(layers), lambda layers, x: [layer(x) for layer in layers])
    return Case(model.eval(), [(torch.randn(3, 2, 5),)])


@case
def recurrent_layer_with_a_given_state_and_no_batch() -> Case:
    model = Call(nn.LSTM(4, 6, 2), lambda layer, x, h, c: layer(x, (h, c)))
    return Case(model, [(torch.randn(3, 4), torch.randn(2, 6), torch.randn(2, 6))])


@case
def recurrent_cells() -> Case:
    def forward(cells: nn.ModuleList, x: Tensor, h: Tensor) -> list:
        lstm, *others = cells
        return [lstm(x, (h, h * 2)), *(cell(x, h) for cell in others)]

    cells = [nn.LSTMCell(3, 5), nn.GRUCell(3, 5), nn.RNNCell(3, 5), nn.RNNCell(3, 5, False, "relu")]
    calls = [(torch.randn(n, 3), torch.randn(n, 5)) for n in (2, 1, 9)]
    return Case(Call(nn.ModuleList(cells), forward), calls, (({0: Dim.AUTO}, {0: Dim.AUTO}),))

"""Small modules for the tests of the front ends."""

import torch


class Function(torch.nn.Module):
    """A module whose forward is `function(*args)`."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


class Lookup(torch.nn.Module):
    """Has weights, a named submodule, and inputs of two dtypes."""

    def __init__(self, rows=5):
        super().__init__()
        self.table = torch.nn.Embedding(rows, 3)
        self.head = torch.nn.Linear(3, 2)

    def forward(self, x, ids):
        return self.head(x + self.table(ids)), ids + 1


class Total(torch.nn.Module):
    """Returns the sum of all its inputs so far."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        return self.total.add_(x).clone()

"""Small models for the tests of quantization, and ways to judge their results."""

import functools

import torch
from torch import nn
from torch.nn import functional as F

from bench.accuracy import signal_to_noise

SCHEMES = ("int8", "int8-dynamic", "int8-weights", "int4", "int4-weights")


class Network(nn.Module):
    """Has each op that stays in int8, at sizes that leave tails."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 20, 3, 2, 1), nn.BatchNorm2d(20), nn.ReLU())
        self.depthwise = nn.Conv2d(20, 20, 3, padding=1, groups=20)
        self.gate = nn.Conv2d(20, 20, 1)
        self.grouped = nn.Conv2d(20, 20, 3, padding=2, dilation=2, groups=2)
        self.up = nn.ConvTranspose2d(20, 6, 4, 2, 1)
        self.mix = nn.Conv2d(26, 18, 1)
        self.line = nn.Conv1d(18, 33, 5, padding=2)
        self.head = nn.Linear(33, 10)

    def forward(self, x):
        early = self.stem(x)
        x = F.max_pool2d(early, 3, 2, 1)
        y = F.hardswish(self.depthwise(x))
        y = y * self.gate(F.adaptive_avg_pool2d(y, 1)).sigmoid()
        x = F.relu6(self.grouped(y) + x)
        x = F.silu(self.mix(torch.cat([self.up(x).relu(), early], 1)))
        return self.head(self.line(F.avg_pool2d(x, 2).flatten(2)).relu().transpose(1, 2))

    @staticmethod
    def sample():
        return (torch.randn(2, 3, 24, 24),)


class Language(nn.Module):
    """Has a tied head, a huge mask, integer arithmetic, and a width that 32 does not divide."""

    def __init__(self, words=50, width=72):
        super().__init__()
        self.table = nn.Embedding(words, width)
        self.positions = nn.Embedding(16, width)
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.Linear(width, 100), nn.GELU(), nn.Linear(100, width))
        self.head = nn.Linear(width, words, bias=False)
        self.head.weight = self.table.weight
        nn.init.normal_(self.positions.weight, std=0.05)

    def forward(self, ids):
        is_word = ids != 0
        x = self.table(ids) + self.positions(is_word.cumsum(1) * 1 + 0)
        scores = self.query(x) @ self.key(x).mT * 0.1 + ~is_word[:, None] * torch.finfo().min
        x = x + scores.softmax(-1) @ self.value(x)
        return self.head(x + self.feed(self.norm(x)))

    @staticmethod
    def sample(rows=2, length=7):
        return (F.pad(torch.randint(1, 50, (rows, length - 2)), (0, 2)),)


class Subject:
    """A model with its export, and with inputs to calibrate on and others to test on."""

    def __init__(self, module, sample, dynamic_shapes=None):
        self.module = module.eval()
        self.calibration = [sample() for _ in range(12)]
        self.test = [sample() for _ in range(3)]
        self.program = torch.export.export(module, sample(), dynamic_shapes=dynamic_shapes)

    def snr(self, model, samples=None):
        samples = samples or self.test
        return snr(outputs(model, samples), outputs(self.module, samples))


@functools.cache
def subject(kind):
    torch.manual_seed(0)
    module = kind()
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return Subject(module, kind.sample)


@torch.no_grad()
def outputs(model, samples):
    return torch.cat([model(*sample).flatten() for sample in samples])


@torch.no_grad()
def rounded_to_4_bits(model):
    """Rounds its matrices in the plainest way: groups of 32, whose largest weight becomes 7."""
    for weight in model.parameters():
        if weight.dim() == 2 and weight.shape[1] % 32 == 0:
            groups = weight.view(-1, 32)
            scales = (groups.abs().amax(1, keepdim=True) / 7).clamp(min=1e-20)
            groups.copy_((groups / scales).round() * scales)
    return model


def snr(actual, expected):
    return signal_to_noise(actual.detach().numpy(), expected.detach().numpy())


def kernels(program):
    """Of each step, without what was fused into it."""
    return [step.split("+")[0] for step in steps(program)]


def steps(program):
    return [step["kernel"] for method in program.inspect()["methods"] for step in method["steps"]]

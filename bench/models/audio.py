"""Models that read or make sound."""

# Calling a module gives Any.
# mypy: disable-error-code="no-any-return"

from typing import Any

import torch
from torch import Tensor, nn

from bench.models.workload import FirstOutput, Residual, Workload, imitate_training, workload_of


def whisper_encoder() -> Workload:
    """Whisper-tiny's encoder on its 30 seconds of features."""
    import transformers

    module = FirstOutput(transformers.WhisperModel(transformers.WhisperConfig()).encoder)
    imitate_training(module)
    return Workload(module, (torch.randn(1, 80, 3000),), (torch.randn(1, 80, 3000),))


def _convolution(inputs: int, outputs: int, taps: int, dilation: int = 1) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, taps, padding=dilation * (taps // 2), dilation=dilation)


def _upsampling(channels: int, rate: int) -> nn.ConvTranspose1d:
    return nn.ConvTranspose1d(channels, channels // 2, 2 * rate, rate, padding=rate // 2)


class _ReceptiveFields(nn.Module):
    """The mean of three stacks of dilated convolutions, of 3, 7 and 11 taps."""

    def __init__(self, channels: int) -> None:
        super().__init__()

        def unit(taps: int, dilation: int) -> Residual:
            return Residual(
                nn.LeakyReLU(0.1),
                _convolution(channels, channels, taps, dilation),
                nn.LeakyReLU(0.1),
                _convolution(channels, channels, taps),
            )

        self.stacks = nn.ModuleList(
            nn.Sequential(*(unit(taps, dilation) for dilation in (1, 3, 5))) for taps in (3, 7, 11)
        )

    def forward(self, x: Tensor) -> Tensor:
        first, second, third = (stack(x) for stack in self.stacks)
        return (first + second + third) / 3


class _Waveform(nn.Module):
    """Scales down first, as random weights would saturate the tanh."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.tanh(0.05 * x)


def vocoder() -> Workload:
    """The shape of HiFi-GAN V2, from 63 frames of 80 mels to 16,128 samples."""
    layers: list[nn.Module] = [_convolution(80, 128, 7)]
    for channels, rate in ((128, 8), (64, 8), (32, 2), (16, 2)):
        layers += [nn.LeakyReLU(0.1), _upsampling(channels, rate), _ReceptiveFields(channels // 2)]
    module = nn.Sequential(*layers, nn.LeakyReLU(), _convolution(8, 1, 7), _Waveform())
    return workload_of(module, lambda: torch.randn(1, 80, 63))


class _Snake(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.frequency = nn.Parameter(torch.empty(channels, 1).uniform_(0.2, 0.6))

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.sin(self.frequency * x).pow(2) / self.frequency


def codec_decoder() -> Workload:
    """A narrow decoder in the manner of DAC, with snake activations, from 37 frames."""
    layers: list[nn.Module] = [_convolution(64, 256, 7)]
    for channels, rate in ((256, 8), (128, 8), (64, 4), (32, 2)):
        half = channels // 2
        layers += [_Snake(channels), _upsampling(channels, rate)]
        for dilation in (1, 3, 9):
            wide, pointwise = _convolution(half, half, 7, dilation), _convolution(half, half, 1)
            layers.append(Residual(_Snake(half), wide, _Snake(half), pointwise))
    module = nn.Sequential(*layers, _Snake(16), _convolution(16, 1, 7), _Waveform())
    workload = workload_of(module, lambda: torch.randn(1, 64, 37))
    # Twelve branches at full strength would take the sines' arguments into the hundreds.
    for layer in layers:
        if isinstance(layer, Residual):
            layer[-1].get_parameter("weight").data *= 0.3
    return workload


class _ConformerBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before, self.after = (
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.SiLU(),
                nn.Linear(4 * width, width),
            )
            for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.merge = nn.Linear(width, width)
        self.convolution = nn.Sequential(
            nn.Conv1d(width, 2 * width, 1),
            nn.GLU(1),
            nn.Conv1d(width, width, 31, padding=15, groups=width),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            nn.Conv1d(width, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + 0.5 * self.before(x)
        normal = self.norms[0](x)
        q, k, v = (
            p(normal).unflatten(2, (self.heads, -1)).transpose(1, 2) for p in self.projections
        )
        attended = nn.functional.scaled_dot_product_attention(q, k, v)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        x = x + self.convolution(self.norms[1](x).transpose(1, 2)).transpose(1, 2)
        return self.norms[2](x + 0.5 * self.after(x))


class _Conformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.subsample = nn.Sequential(
            nn.Conv2d(1, width, 3, 2), nn.ReLU(), nn.Conv2d(width, width, 3, 2), nn.ReLU()
        )
        blocks = [_ConformerBlock(width, 4) for _ in range(6)]
        self.body = nn.Sequential(nn.Linear(19 * width, width), *blocks, nn.Linear(width, 129))

    def forward(self, mels: Tensor) -> Tensor:
        frames = self.subsample(mels[:, None]).transpose(1, 2).flatten(2)
        return self.body(frames).log_softmax(-1)


def conformer() -> Workload:
    """Six blocks of width 144 with a CTC head, on 5 seconds of 80 mels."""
    return workload_of(_Conformer(144), lambda: torch.randn(1, 501, 80))


def lstm() -> Workload:
    """Two layers of 256 over 150 frames, with a CTC head."""
    layers = FirstOutput(nn.LSTM(80, 256, 2, batch_first=True))
    module = nn.Sequential(layers, nn.Linear(256, 29), nn.LogSoftmax(-1))
    return workload_of(module, lambda: torch.randn(1, 150, 80))


def gru_denoiser() -> Workload:
    """A gain for each of 257 bins, from two GRU layers, on 8 streams of 31 frames."""
    layers = FirstOutput(nn.GRU(400, 400, 2, batch_first=True))
    module = nn.Sequential(
        nn.Linear(257, 400), nn.ReLU(), layers, nn.Linear(400, 257), nn.Sigmoid()
    )
    return workload_of(module, lambda: torch.randn(8, 31, 257))


def wav2vec2() -> Workload:
    """A narrow wav2vec 2.0 of four layers, on 2 seconds of samples."""
    import transformers

    config = transformers.Wav2Vec2Config(
        hidden_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
        intermediate_size=1024,
        conv_dim=(192,) * 7,
    )
    module = FirstOutput(transformers.Wav2Vec2Model(config))
    return workload_of(module, lambda: torch.randn(1, 32000))


def keyword_spotter() -> Workload:
    """A depthwise-separable CNN of 12 words, on 8 windows of 49 by 10 cepstra."""

    def layer(inputs: int, size: int | tuple[int, int], **options: Any) -> list[nn.Module]:
        return [nn.Conv2d(inputs, 172, size, **options), nn.BatchNorm2d(172), nn.ReLU()]

    layers = layer(1, (10, 4), stride=(2, 1), padding=(5, 1))
    for _ in range(4):
        layers += [*layer(172, 3, padding=1, groups=172), *layer(172, 1)]
    module = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(172, 12))
    return workload_of(module, lambda: torch.randn(8, 1, 49, 10))


class _Separator(nn.Module):
    def __init__(self, filters: int, narrow: int, wide: int) -> None:
        super().__init__()

        def block(dilation: int) -> Residual:
            depthwise = nn.Conv1d(wide, wide, 3, padding=dilation, dilation=dilation, groups=wide)
            return Residual(
                *(nn.Conv1d(narrow, wide, 1), nn.PReLU(), nn.GroupNorm(1, wide)),
                *(depthwise, nn.PReLU(), nn.GroupNorm(1, wide)),
                nn.Conv1d(wide, narrow, 1),
            )

        self.encode = nn.Conv1d(1, filters, 16, 8)
        self.mask = nn.Sequential(
            nn.Conv1d(filters, narrow, 1),
            *(block(2**i) for i in range(8)),
            nn.Conv1d(narrow, filters, 1),
            nn.Sigmoid(),
        )
        self.decode = nn.ConvTranspose1d(filters, 1, 16, 8)

    def forward(self, samples: Tensor) -> Tensor:
        frames = self.encode(samples).relu()
        return self.decode(frames * self.mask(frames))


def separator() -> Workload:
    """One stack of Conv-TasNet's dilated blocks, which masks one voice in 8,000 samples."""
    return workload_of(_Separator(256, 128, 384), lambda: torch.randn(1, 1, 8000))

"""Writes keywords.rush and clips.bin to a folder, and prints each clip's scores on this machine.

The network is the small DS-CNN of "Hello Edge" (Zhang and others, 2017), as in MLPerf Tiny. It is
not trained: its weights and the clips are seeded noise, so the scores show only that two machines
agree.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

import rushlight

CLIP = (1, 1, 49, 10)  # A second of speech, as 49 frames of 10 cepstral coefficients.
WIDTH = 64
KEYWORDS = 12


def normalized(convolution: nn.Conv2d) -> nn.Module:
    return nn.Sequential(convolution, nn.BatchNorm2d(WIDTH, momentum=1), nn.ReLU())


def ds_cnn() -> nn.Module:
    layers = [normalized(nn.Conv2d(1, WIDTH, (10, 4), stride=2, padding=(5, 1)))]
    for _ in range(4):
        layers.append(normalized(nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)))
        layers.append(normalized(nn.Conv2d(WIDTH, WIDTH, 1)))
    network = nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTH, KEYWORDS)
    )
    network(clips(16).flatten(0, 1))  # Sets the batch norms' statistics.
    return network.eval()


def clips(count: int) -> Tensor:
    return torch.randn(count, *CLIP) * torch.rand(count, 1, 1, 1, CLIP[-1]) * 2


class Scorer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = ds_cnn()

    def forward(self, clip: Tensor) -> Tensor:
        return (self.network(clip) * 128).round().clamp(-128, 127).to(torch.int8)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    calibration = [(clip,) for clip in clips(16)]
    program = rushlight.compile(Scorer(), calibration[0], quantize="int8", calibration=calibration)
    folder.mkdir(parents=True, exist_ok=True)
    program.save(folder / "keywords.rush")
    examples = clips(4).numpy()
    examples.tofile(folder / "clips.bin")
    model = program.load()
    for clip in examples:
        print("", *model(clip)[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

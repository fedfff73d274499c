"""Trains the digit reader, and writes digits.pt2 and samples.txt beside this file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0): 1,797 labelled images of 8 by 8
pixels, from 0 to 16.
"""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).parent
HELD_OUT = 300
SAMPLES = 100
EPOCHS = 30
BATCH = 64


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


class DigitReader(nn.Module):
    """Takes pixels [batch, 1, 8, 8] and gives each digit's probability [batch, 10]."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(block(1, 32), block(32, 48))
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.3), nn.Linear(48 * 2 * 2, 10))

    def logits(self, pixels: Tensor) -> Tensor:
        return self.head(self.features(pixels / 16))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits(pixels).softmax(-1)


def train(images: Tensor, labels: Tensor) -> DigitReader:
    model = DigitReader()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model.logits(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    return model.eval()


def export(model: DigitReader, image: Tensor) -> None:
    # A clone, because a view would save the whole data set with it.
    program = torch.export.export(model, (image[None].clone(),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds this machine's paths.
    torch.export.save(program, HERE / "digits.pt2")


def write_samples(images: Tensor, labels: Tensor, probabilities: Tensor) -> None:
    lines = [
        "# Held out from training; train.py credits the source. On each line: the label,",
        "# PyTorch's answer and its probability, then 64 pixels.",
    ]
    for image, label, best, answer in zip(images, labels, *probabilities.max(-1), strict=True):
        pixels = " ".join(str(int(pixel)) for pixel in image.flatten())
        lines.append(f"{label} {answer} {best:.6f} {pixels}")
    (HERE / "samples.txt").write_text("\n".join(lines) + "\n")


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32)[:, None]
    labels = torch.tensor(digits.target)
    model = train(images[:-HELD_OUT], labels[:-HELD_OUT])

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    with torch.no_grad():
        probabilities = model(images)
    print(f"{(probabilities.argmax(-1) == labels).sum()} of {HELD_OUT} held-out digits are right")
    export(model, images[0])
    chosen = torch.randperm(HELD_OUT)[:SAMPLES]
    write_samples(images[chosen], labels[chosen], probabilities[chosen])


if __name__ == "__main__":
    main()

"""Inputs to fit a model's rounding to and to measure it on, where the user gives none."""

import torch
from torch import Tensor
from torch.nn import functional as F

#: A language model is judged on this one, and never fitted to it.
TEXT = (
    "Bread needs only flour, water, salt and time. Mix the dough in the evening, leave it in a "
    "cool place, and by morning it will have doubled in size. The gas that lifts it comes from "
    "yeast, which feeds on the sugars in the flour.\n\nQuestion: A baker has 24 loaves and sells a "
    "third of them before noon. How many are left?\nAnswer: A third of 24 is 8, so 16 are left.\n\n"
    "def total(prices):\n    return sum(price for price in prices if price > 0)\n\n"
    '"I would rather walk," said the old woman, and she set off up the hill towards the village, '
    "where the lamps were already being lit for the night."
)
OTHER_TEXT = (
    "The harbour was quiet that morning. Two fishermen sat on the wall and argued about the price "
    'of diesel, which had risen by 12% since March. "Are you going out today?" asked the younger. '
    "The other shrugged, because the forecast had been wrong all week.\n\nA tide is the rise and "
    "fall of the sea, caused by the gravity of the Moon and the Sun. To predict it, first measure "
    "the level each hour, then fit a sum of sine waves to the data: level = a * sin(w * t) + b."
)


def passages(count: int) -> list[str]:
    """Each is the words of `TEXT`, from another one on."""
    words = TEXT.split()
    starts = (i * len(words) // count for i in range(count))
    return [" ".join(words[start:] + words[:start]) for start in starts]


def pictures(count: int, channels: int, size: int) -> Tensor:
    """In bytes. Like photos, they have regions of one colour with sharp edges, at every scale."""
    generator = torch.Generator().manual_seed(0)

    def clouds(cells: int, depth: int) -> Tensor:
        values = torch.randn(count, depth, cells, cells, generator=generator)
        return F.interpolate(values, (size, size), mode="bicubic")

    image = torch.zeros(count, channels, size, size)
    for cells in (2, 4, 8, 16, 32, 64):
        colours = clouds(cells, 1) + clouds(2, channels) / 2
        image += (clouds(cells, 1) > 0) * colours * cells**-0.5
    return (115 + 90 * image).clamp(0, 255).to(torch.uint8)

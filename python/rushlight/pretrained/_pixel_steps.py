"""Reduces an image processor to the steps that the runtime takes, and checks them against it."""

import json
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import PIL.Image

from rushlight import _native
from rushlight._errors import Error
from rushlight.pretrained._task import explained

#: Shrunk and enlarged, wide and tall, so that a crop has an odd number of pixels to spare in some.
_SHAPES = ((480, 640), (701, 290), (97, 131), (333, 500), (411, 300), (256, 256))
#: In steps of a byte. Where torchvision has no integer kernel for the CPU, it rounds floats.
_MAX_DIFFERENCE = 1.001


def pixel_values(processor: Any, image: _native.RgbImage, channels: int) -> Any:
    """What the processor itself gives, as a batch of one."""
    picture = PIL.Image.fromarray(image.pixels).convert("L" if channels == 1 else "RGB")
    with explained("its image processor failed"):
        return processor([picture], return_tensors="pt")["pixel_values"]


def _candidates(processor: Any, channels: int) -> Iterator[dict[str, Any]]:
    """The likeliest first. A class that is not known may do just what its settings say."""
    settings = json.loads(processor.to_json_string())
    try:
        steps = json.loads(_native.pixel_steps(json.dumps(settings), channels))
    except Error:
        if "data_config" in settings:
            raise
        settings["image_processor_type"] = "BaseImageProcessor"
        steps = json.loads(_native.pixel_steps(json.dumps(settings), channels))
    yield steps
    for arithmetic in ("torch", "pillow", "pillow12", "float"):
        if "resize" in steps and steps["resize"]["arithmetic"] != arithmetic:
            yield {**steps, "resize": {**steps["resize"], "arithmetic": arithmetic}}


def _difference(steps: dict[str, Any], image: _native.RgbImage, expected: Any) -> float:
    found = _native.preprocess(json.dumps({"pixel_steps": steps}), image)
    if found.shape != expected.shape:
        return math.inf
    byte_step = steps["rescale"] / np.reshape(steps["std"], (-1, 1, 1))
    return float(np.nan_to_num(np.abs((found - expected) / byte_step), nan=math.inf).max())


def _checked_steps(processor: Any, channels: int) -> dict[str, Any]:
    candidates = list(_candidates(processor, channels))
    # Noise shows any shift or other filter. In this range, no filter overshoots a byte.
    random = np.random.default_rng(0)
    images = [
        _native.RgbImage(random.integers(64, 192, (*shape, 3), np.uint8)) for shape in _SHAPES
    ]
    cases = [(image, pixel_values(processor, image, channels)[0].numpy()) for image in images]
    differences = [max(_difference(steps, *case) for case in cases) for steps in candidates]
    best = int(np.argmin(np.round(differences, 2)))
    if differences[best] > _MAX_DIFFERENCE:
        raise Error("it does something other than resize, crop and normalise as its settings say")
    return candidates[best]


def pixel_steps(processor: Any, channels: int) -> dict[str, Any] | None:
    """docs/images.md describes them. None, with a warning, unless they reproduce the processor."""
    try:
        return _checked_steps(processor, channels)
    except Error as error:
        warnings.warn(
            f"{type(processor).__name__} cannot be reproduced: {error}. The file will take its "
            "pixel_values, and no photos",
            stacklevel=2,
        )
        return None

"""Images in the forms that callers have them."""

import os
import sys
from typing import Any

import numpy as np

from rushlight import _native
from rushlight._errors import Error, checked_path, describe

_CHANNELS = (1, 3, 4)


def is_pil_image(value: object) -> bool:
    pil = sys.modules.get("PIL.Image")
    return pil is not None and isinstance(value, pil.Image)


def _from_pil(image: Any) -> Any:
    from PIL import ImageOps

    if image.mode in ("I", "F"):
        raise Error(f"the image's mode {image.mode} has no fixed range; convert it to RGB")
    try:
        upright: Any = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):  # Pillow's conversion would clip these at 255.
            return (np.asarray(upright) >> 8).astype(np.uint8)
        return np.asarray(upright.convert("RGB"))
    except (OSError, ValueError) as error:  # Pillow decodes a file only now.
        raise Error(f"cannot read the image: {error}") from error


def _rgb(array: Any) -> Any:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:  # As torchvision has them.
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in _CHANNELS:
        raise Error(
            "expected an image as uint8 [height, width, channels] with 1, 3 or 4 channels, found "
            f"{array.dtype} {list(array.shape)}"
        )
    return np.ascontiguousarray(pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3])


def native_image(image: object) -> _native.RgbImage:
    """From a path, the bytes of a JPEG or a PNG, a PIL image or a uint8 array."""
    if isinstance(image, _native.RgbImage):
        return image
    if isinstance(image, str | os.PathLike):
        return _native.read_image(checked_path(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return _native.decode_image(bytes(image))
    if is_pil_image(image):
        return _native.RgbImage(_rgb(_from_pil(image)))
    if hasattr(image, "__array__"):
        return _native.RgbImage(_rgb(np.asarray(image)))
    raise Error(
        "expected an image: a path, a file's bytes, a PIL image or a uint8 array; found "
        + describe(image)
    )

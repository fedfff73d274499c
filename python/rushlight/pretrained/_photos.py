"""Calibration and validation data that is given as photos."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rushlight._errors import Error
from rushlight._images import is_pil_image, native_image
from rushlight.pretrained._pixel_steps import pixel_values

#: Those that cannot be read are among them, so as to be refused and not skipped.
_SUFFIXES = {".jpg", ".jpeg", ".png", ".avif", ".bmp", ".gif", ".heic", ".heif", ".jxl", ".tif",
             ".tiff", ".webp"}  # fmt: skip


def _files_in(path: Path) -> list[Path]:
    """At any depth, as a data set has a folder for each class, and without hidden ones."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.is_file())
    return sorted(x for x in found if not any(p[0] == "." for p in x.relative_to(path).parts))


def _photos_in(option: str, data: Any) -> list[Any]:
    """None, if the data is of another kind."""
    if isinstance(data, list | tuple):
        are_photos = all(isinstance(x, str | os.PathLike) or is_pil_image(x) for x in data)
        return list(data) if are_photos else []
    if not isinstance(data, str | os.PathLike):
        return []
    files = _files_in(Path(data))
    photos = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if photos and any(file.suffix in (".npy", ".npz") for file in files):
        warnings.warn(f"{option}: {data} holds arrays, so its photos are not used", stacklevel=2)
        return []
    return photos


def photo_options(options: Mapping[str, Any], processor: Any, channels: int) -> dict[str, Any]:
    """Replaces each of the options that gives photos with one that gives their pixel values."""
    replaced: dict[str, Any] = {}
    for option in ("calibration", "validation"):
        data = options.get(option)
        if isinstance(data, Mapping) and data.keys() == {"forward"}:
            data = data["forward"]
        try:
            images = map(native_image, _photos_in(option, data))
            samples = [(pixel_values(processor, image, channels),) for image in images]
        except Error as error:
            raise Error(f"{option}: {error}") from error
        if samples:
            replaced[option] = samples
    if "calibration" in replaced:  # As for any of the user's own samples.
        replaced["report"] = options.get("report", True)
    return replaced

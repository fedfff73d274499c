"""Includes point one way, from the front ends down to the base."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# From the bottom up. A file may include its own layer and those before it.
LAYERS = ["base", "format", "runtime", "support", "tasks", "compiler", "frontend", "cli", "python"]
PUBLIC_HEADERS = {
    "base": ["platform.h", "status.h", "tensor.h", "version.h"],
    "runtime": [
        "cpu.h",
        "custom.h",
        "firmware.h",
        "gpu.h",
        "host.h",
        "model.h",
        "npu.h",
        "program.h",
        "rushlight.h",
        "session.h",
    ],
    "support": ["error.h", "shared.h"],
    "tasks": ["generator.h", "tokenizer.h", "transcriber.h"],
    "compiler": ["compiler.h", "quantization.h", "verify.h"],
}


def layer_of(path):
    """The layer of a file, given its path from the root."""
    match path.parts:
        case ("include", "rushlight", name):
            layers = [layer for layer, names in PUBLIC_HEADERS.items() if name in names]
            assert layers, f"add {name} to PUBLIC_HEADERS"
            return layers[0]
        case ("src", layer, *_) | (layer, *_):
            assert layer in LAYERS, f"add {layer} to LAYERS"
            return layer


def resolve(includer, name):
    """The project's file that an include names, or None for another library's."""
    if name.endswith("_generated.h"):
        return Path("src", name)
    for folder in (includer.parent, "include", "src"):
        if (ROOT / folder / name).is_file():
            return Path(os.path.normpath(Path(folder, name)))
    return None


def violations(path, text):
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        included = resolve(path, name)
        if included is None:
            continue
        upward = LAYERS.index(layer_of(included)) > LAYERS.index(layer_of(path))
        exposes_private = path.parts[0] == "include" and included.parts[0] != "include"
        sideways = (layer_of(path), layer_of(included)) == ("compiler", "tasks")
        if upward or sideways or exposes_private:
            yield f"{path} includes {name}"


def test_includes_point_down():
    files = [
        file
        for folder in ("include", "src", "python")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".h", ".cpp", ".inc")
    ]
    assert files
    assert [v for file in files for v in violations(file.relative_to(ROOT), file.read_text())] == []


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("src/runtime/x.cpp", '#include "support/error.h"'),
        ("src/runtime/x.cpp", "#include <rushlight/compiler.h>"),
        ("src/tasks/x.cpp", "#include <rushlight/compiler.h>"),
        ("src/compiler/x.cpp", "#include <rushlight/tokenizer.h>"),
        ("src/base/x.cpp", '#include "../format/header.h"'),
        ("src/base/x.cpp", '#include "format/rush_generated.h"'),
        ("include/rushlight/model.h", '#include "base/half.h"'),
    ],
)
def test_a_wrong_include_is_noticed(path, line):
    assert list(violations(Path(path), line))

"""Files that three releases of ExecuTorch wrote, whole and damaged."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from harness import assert_matches

DATA = Path(__file__).parents[1] / "data"
FORMS = ("portable", "xnnpack", "vulkan")


def file_of(form, release="1.6"):
    return DATA / f"pte-versions/executorch-{release}.{form}.pte"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("release", ["0.7", "1.0", "1.6"])
def test_each_release_matches_eager(release, form):
    model = rushlight.compile(file_of(form, release)).load()
    inputs, expected = (
        np.load(DATA / f"pt2-versions/{name}.npz") for name in ("inputs", "expected")
    )
    for key in inputs:
        assert_matches(model(torch.tensor(inputs[key])), torch.tensor(expected[key]), key)


def test_the_commands_take_one(cli, tmp_path):
    path = file_of("xnnpack")
    np.save(tmp_path / "x.npy", np.ones((2, 2, 6, 6), "float32"))
    assert "a .pte holds no sample inputs" in cli("run", path, status=1).stderr
    direct = cli("run", path, "-i", tmp_path / "x.npy").stdout
    cli("compile", path, "-o", tmp_path / "model.rush")
    assert cli("run", tmp_path / "model.rush", "-i", tmp_path / "x.npy").stdout == direct
    assert "float32 [1..8, 2, " in cli("inspect", path).stdout


@pytest.mark.parametrize("backend", ["vulkan", "webgpu", "reference"])
def test_one_compiles_for_any_backend(backend):
    x = torch.randn(3, 2, 6, 6)
    program = rushlight.compile(file_of("xnnpack"), backend=backend, fallback=False)
    assert_matches(
        program.load()(x),
        rushlight.compile(DATA / "pt2-versions/torch-2.15.pt2").load()(x),
        backend,
    )


@pytest.mark.parametrize("name", ["CoreMLBackend", "QnnBackend", "NeutronBackend"])
def test_a_vendors_delegate_is_named(cli, tmp_path, name):
    def string(text):
        return len(text).to_bytes(4, "little") + text.encode().ljust(14, b"\0")

    path = tmp_path / "vendor.pte"
    path.write_bytes(
        file_of("xnnpack").read_bytes().replace(string("XnnpackBackend"), string(name))
    )
    message = cli("inspect", path, status=1).stderr
    assert name in message
    assert "compile the .pt2" in message


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_cut_off_is_refused(tmp_path, form):
    contents, path = file_of(form).read_bytes(), tmp_path / "cut.pte"
    for size in [*range(8, len(contents), 97), len(contents) - 1]:
        path.write_bytes(contents[:size])
        with pytest.raises(rushlight.Error, match=r"cut\.pte: .*(cut off|damaged)"):
            rushlight.compile(path)


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_byte_is_harmless_or_refused(tmp_path, form):
    contents, path, chance = file_of(form).read_bytes(), tmp_path / "changed.pte", random.Random(0)
    messages = []
    for _ in range(300):
        changed = bytearray(contents)
        changed[chance.randrange(len(changed))] ^= 1 << chance.randrange(8)
        path.write_bytes(changed)
        try:
            rushlight.compile(path).load(threads=1)
        except rushlight.Error as error:
            messages.append(str(error))
    assert len(messages) > 30
    assert [message for message in messages if "internal error" in message] == []

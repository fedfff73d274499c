"""`inspect`, `verify`, `--dump-ir` and `--timings`. tests/cpp/compiler plants wrong kernels."""

import os
import pty
import re
import subprocess

import pytest
import torch
from torch import nn

import rushlight
from harness.modules import Function, Total
from harness.quantized import Language, Network, subject


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "model.pt2"
    torch.export.save(subject(Network).program, path)
    return path


def test_inspect_says_where_the_work_and_the_bytes_go(cli, source):
    sections = cli("inspect", source).stdout.split("\n\n")
    found = {text.splitlines()[0]: text for text in sections}
    assert re.search(r"1  stem_conv2d\+relu", found["Fusions:"])
    assert re.search(r"\d+  float32\[", found["Copies that remain:"])
    assert re.match(r".*\n +1\d\.\d KiB  line\n", found["Weights that each module reads:"])
    assert "at step" in found["The most working memory in use:"]


def test_inspect_and_a_verified_load_notice_damaged_weights(cli, source, tmp_path):
    path = tmp_path / "model.rush"
    cli("compile", source, "-o", path)
    contents = bytearray(path.read_bytes())
    contents[contents.rindex(subject(Network).module.head.bias.detach().numpy().tobytes())] ^= 1
    path.write_bytes(contents)
    assert "checksum" in cli("inspect", path, status=1).stderr
    rushlight.load(path)
    with pytest.raises(rushlight.Error, match="checksum"):
        rushlight.load(path, verify=True)


@pytest.mark.parametrize("flags", ["", "--backend vulkan", "--quantize int4", "--isa portable"])
def test_verify_passes_what_is_right(cli, source, flags):
    assert "agrees" in cli("verify", source, *flags.split()).stdout


def test_verify_against_eager():
    for kind in (Network, Language):
        case = subject(kind)
        assert rushlight.verify(case.module, case.test[0])
        assert rushlight.verify(
            case.module, case.test[0], quantize="int8", calibration=case.calibration
        )
    total = Total()
    assert rushlight.verify(total, (torch.ones(3),))
    assert total.total.tolist() == [1, 1, 1]
    with pytest.raises(rushlight.Error, match="expected an option of compile, found 'quantise'"):
        rushlight.verify(total, (torch.ones(3),), quantise="int8")


@pytest.mark.parametrize(
    ("module", "x"),
    [
        (Function(lambda x: torch.fft.rfft(x).abs()), (torch.arange(64) * torch.pi / 4).sin()),
        (
            nn.Sequential(nn.LayerNorm(16), Function(lambda x: x.mean(-1))),
            torch.arange(64.0).view(4, 16).cos(),
        ),
        (nn.utils.weight_norm(nn.Linear(4, 4)), torch.ones(4)),
    ],
    ids=["spectrum", "cancelling", "weight_norm"],
)
def test_verify_raises_no_false_alarm(module, x):
    result = rushlight.verify(module, (x,))
    assert result, str(result)


def scorer(first_scale):
    """A layer and its input. A feature far above the rest leaves them no steps of their range."""
    layer, scale = nn.Linear(256, 10).requires_grad_(False), torch.ones(256)
    scale[0] = first_scale
    layer.weight /= scale
    return layer, torch.randn(300, 256) * scale


def test_verify_names_a_layer_that_quantizing_ruins(seeded):
    layer, x = scorer(3000)
    module = nn.Sequential(nn.Hardshrink(), layer, nn.Tanh())
    with pytest.warns(UserWarning, match="since compiling would fail: cannot reach a min SNR"):
        assert rushlight.verify(module, (x,), quantize="int8-dynamic").layer.module == "1"


#: What a model makes of its scores.
ENDINGS = {
    "labels": lambda scores: scores.argmax(-1) + 1000,
    "labels as floats": lambda scores: scores.argmax(-1).float() + 1000,
    "labels beside a float": lambda scores: (torch.ones(3), scores.argmax(-1)),
    "probabilities": lambda scores: scores.softmax(-1),
    "offset scores": lambda scores: scores + 30,
    "sparse mask": lambda scores: scores > 1,
    "pixels": lambda scores: (scores * 60 + 128).clamp(0, 255).to(torch.uint8),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_sound", [True, False])
def test_verify_judges_every_output_of_a_quantized_model(ending, is_sound, seeded):
    layer, x = scorer(1 if is_sound else 3000)
    module = nn.Sequential(layer, Function(ENDINGS[ending]))
    result = rushlight.verify(module, (x,), quantize="int8-dynamic")
    assert bool(result) == is_sound, str(result)
    assert all(output.judged for output in result.outputs)
    assert result.outputs[-1].agreement < 1


def test_verify_names_a_layer_that_overflows(cli, tmp_path):
    """The tuned norm works in float32, and the reference in double."""
    module = nn.Sequential(
        nn.Linear(8, 8), Function(lambda x: x * 1e30), nn.LayerNorm(8), nn.ReLU()
    )
    torch.export.save(torch.export.export(module, (torch.randn(2, 8),)), tmp_path / "model.pt2")
    result = cli("verify", tmp_path / "model.pt2", status=1)
    assert "WRONG" in result.stdout
    assert "the first layer that diverges is 2: aten.layer_norm.default at " in result.stderr


def test_dump_ir_and_timings(cli, source, tmp_path):
    folder = tmp_path / "new/passes"
    result = cli("compile", source, "-o", tmp_path / "m.rush", "--dump-ir", folder, "--timings")
    dumps = sorted(folder.iterdir())
    assert dumps[0].name == "000-forward-imported.ir"
    assert dumps[0].read_text().count(" = map(") > dumps[-1].read_text().count(" = map(")
    for dump in dumps[1:]:
        assert re.search(rf"pass +{dump.stem.split('-')[-1]} +\d+ +[\d.]+ .?s\n", result.stderr)

    (folder / "notes.ir").touch()
    cli("compile", source, "-o", tmp_path / "m.rush", "--dump-ir", folder, "--no-optimize")
    assert not any("fuse" in path.name for path in folder.iterdir())
    assert (folder / "notes.ir").exists()


@pytest.mark.parametrize(
    ("backend", "extension", "mark"),
    [("vulkan", "glsl", "#version"), ("webgpu", "wgsl", "@compute")],
)
def test_dump_ir_writes_shaders(cli, source, tmp_path, backend, extension, mark):
    command = ["compile", source, "-o", tmp_path / "m.rush", "--dump-ir", tmp_path]
    cli(*command, "--backend", backend, "--offload-all")
    assert {mark in path.read_text() for path in tmp_path.glob(f"*-shader.{extension}")} == {True}
    cli(*command)
    assert list(tmp_path.glob("*-shader.*")) == []


def test_only_a_terminal_gets_colour(cli):
    def on_a_terminal(**environment):
        ours, theirs = pty.openpty()
        subprocess.run(
            ["rushlight", "run", "absent.rush"],
            stderr=theirs,
            env=os.environ | {"TERM": "xterm"} | environment,
        )
        return os.read(ours, 4096).decode()

    assert on_a_terminal(NO_COLOR="").startswith("\x1b[31merror:\x1b[0m")
    assert on_a_terminal(NO_COLOR="1").startswith("error:")
    assert cli("run", "absent.rush", status=1).stderr.startswith("error:")

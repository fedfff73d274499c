"""The flags, keywords and help that come from the table of compile options."""

import inspect
import subprocess

import pytest

import rushlight


def test_help_explains_every_keyword():
    text = inspect.getdoc(rushlight.compile)
    assert [
        x for x in inspect.signature(rushlight.compile).parameters if f" {x}: " not in text
    ] == []
    assert "optimize: If False, fold and fuse nothing." in text
    assert "keep_known_outputs: If True, do not replace" in text


def test_an_unknown_keyword():
    with pytest.raises(TypeError, match="unexpected keyword argument 'quantise'"):
        rushlight.compile("absent.pt2", quantise="int8")


@pytest.mark.parametrize("flag", ["--backend", "--gpu-storage", "--quantize", "--observer"])
@pytest.mark.parametrize("command", ["rushlight compile", "rushlight-export"])
def test_a_wrong_name_is_refused_before_the_model_is_read(command, flag, tmp_path):
    words = [*command.split(), tmp_path, "-o", tmp_path / "out.rush", flag, "tape"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 2
    assert "found 'tape'" in result.stderr

"""The examples run as a user would run them, give sensible answers and agree with PyTorch."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import skimage.data
from PIL import Image

from bench.accuracy import TOLERANCE

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_agrees_with_pytorch(output, count):
    errors = [float(error) for error in re.findall(r"differs from PyTorch by (\S+)", output)]
    assert len(errors) == count
    assert all(error <= TOLERANCE for error in errors), output


def test_digits_demo():
    output = output_of(EXAMPLES / "digits/demo.sh", shutil.which("rushlight"))
    assert re.search(r"Same as PyTorch +100 of 100", output)
    assert int(re.search(r"Correct +(\d+) of 100", output)[1]) >= 95


def test_digits_demo_notices_a_wrong_answer(tmp_path):
    copy = shutil.copytree(EXAMPLES / "digits", tmp_path / "digits")
    *lines, last = (copy / "samples.txt").read_text().splitlines()
    label, answer, rest = last.split(maxsplit=2)
    lines.append(f"{label} {(int(answer) + 1) % 10} {rest}")
    (copy / "samples.txt").write_text("\n".join(lines))
    with pytest.raises(AssertionError, match="differ from PyTorch"):
        output_of(copy / "demo.sh", shutil.which("rushlight"))


@pytest.mark.full
def test_classify_photos():
    output = output_of(sys.executable, EXAMPLES / "classify_photos.py")
    assert_agrees_with_pytorch(output, 3)
    assert re.search(r"^chelsea\.png: .*\bcat\b", output, re.M)
    assert re.search(r"^coffee\.png: espresso", output, re.M)


@pytest.mark.full
def test_classify_a_users_photo(tmp_path):
    Image.fromarray(skimage.data.chelsea()).convert("RGBA").save(tmp_path / "pet.png")
    output = output_of(sys.executable, EXAMPLES / "classify_photos.py", tmp_path / "pet.png")
    assert_agrees_with_pytorch(output, 1)
    assert re.search(r"pet\.png: .*\bcat\b", output)


@pytest.mark.full
def test_search_sentences():
    output = output_of(sys.executable, EXAMPLES / "search_sentences.py")
    assert_agrees_with_pytorch(output, 3)
    assert re.search(r"bread\?\n.*\n  Knead the dough", output)
    assert re.search(r"rail\?\n.*\n  The night train", output)

"""Each block of code in the README and docs/ is run here, or is part of a file in examples/."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
import transformers
from torch import nn

import test_encoders
import test_image_models
from bench.options import ROOT
from harness import checkpoints

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
RUN, QUOTED, SHOWN = {"sh", "python", "js"}, {"c", "cpp", "cmake"}, {"text", "json"}

#: Commands that install, serve or run the tests themselves, with what runs them instead.
RUN_ELSEWHERE = {
    "make demo": "test_install.py::test_make_demo",
    "pip install": "test_install.py::test_pip_install",
    "make web": "test_web_browser.py, which builds and opens the same site",
    "make wasm": "make test, and test_web_api.py, which packs it",
    "make test": ".ci/run",
    "micromamba create": "tools/setup.sh, which the Makefile then points the tests at",
    "export RUSHLIGHT_WEBGPU_LIBRARY": "the Makefile",
}

#: What a page's snippets take for granted.
PRELUDES = {
    "python": """
import rushlight, torch
exported = torch.export.load("model.pt2")
photos = torch.randn(2, 1, 3, 224, 224)
samples = [(x,) for x in photos]
""",
    "js": "const pixels = new Float32Array(3 * 224 * 224), show = console.log;\n",
}


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("page", PAGES)
def test_each_block_is_run_or_quoted(page):
    sources = (path for path in ROOT.glob("examples/*/*") if path.suffix in (".c", ".cpp", ".txt"))
    examples = [words(path.read_text()) for path in sources]
    for language, code in blocks_of(page):
        assert language in RUN | QUOTED | SHOWN, code
        if language in QUOTED:
            assert any(words(code) in example for example in examples), code


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 32, 8, 8), nn.Linear(32, 10)

    def forward(self, image):
        return self.fc(self.conv(image).relu().mean((2, 3)))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Those that the pages name. Small checkpoints stand in for the published ones."""
    folder = tmp_path_factory.mktemp("files")
    torch.manual_seed(0)
    image = torch.randn(1, 3, 224, 224)
    torch.export.save(torch.export.export(Classifier(), (image,)), folder / "model.pt2")
    np.save(folder / "image.npy", image.numpy())
    np.savez(folder / "photos.npz", torch.randn(2, 3, 224, 224).numpy())
    for name in ("talk.wav", "talk.mp3"):
        soundfile.write(folder / name, torch.randn(16000).numpy() / 10, 16000)
    checkpoints.language_model(folder / "HuggingFaceTB/SmolLM2-135M-Instruct", "llama")
    checkpoints.parakeet(folder / "nvidia/parakeet-tdt-0.6b-v3")
    checkpoints.whisper(folder / "openai/whisper-tiny")
    test_encoders.checkpoint(folder / "sentence-transformers/all-MiniLM-L6-v2")
    reranker = folder / "cross-encoder/ms-marco-MiniLM-L6-v2"
    test_encoders.checkpoint(reranker, "BertForSequenceClassification", num_labels=1)
    config = transformers.ResNetConfig(**test_image_models.RESNET)
    resnet = transformers.ResNetForImageClassification(config)
    test_image_models.saved(resnet, folder / "microsoft/resnet-50")
    (folder / "photos").mkdir()
    for name in ("photo.jpg", "photos/rocket.jpg"):
        shutil.copy(test_image_models.ROCKET, folder / name)
    (folder / "node_modules").mkdir()
    (folder / "node_modules/rushlight").symlink_to(ROOT / "web")
    return [*folder.iterdir(), *ROOT.glob("[A-Za-z]*")]


@pytest.mark.full
@pytest.mark.parametrize("page", [page for page in PAGES if RUN & dict(blocks_of(page)).keys()])
def test_a_pages_snippets_run(page, files, tmp_path):
    for path in files:
        (tmp_path / path.name).symlink_to(path)
    # Python's blocks build on each other, so they run as one, where the first of them stands.
    python = "".join(code for language, code in blocks_of(page) if language == "python")
    script = [f'python() {{ "{sys.executable}" "$@"; }}']
    for index, (language, code) in enumerate(blocks_of(page)):
        if language == "sh":
            script += [x for x in code.splitlines() if not x.startswith(tuple(RUN_ELSEWHERE))]
        elif language == "js":
            (tmp_path / f"{index}.mjs").write_text(PRELUDES["js"] + code)
            script.append(f"node {index}.mjs")
        elif language == "python" and python:
            (tmp_path / "snippets.py").write_text(PRELUDES["python"] + python)
            script.append("python snippets.py")
            python = ""
    result = subprocess.run(
        ["bash", "-exc", "\n".join(script)],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]

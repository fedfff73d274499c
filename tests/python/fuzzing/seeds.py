"""Small valid inputs for each target."""

import contextlib
import io
import pickle
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

import rushlight
from bench.options import ROOT
from harness import cases_in
from harness.checkpoints import text_tokenizer, trained
from harness.quantized import SCHEMES, Language
from test_cases import TOPICS

DATA = ROOT / "tests/data"
LARGEST = 40_000

Seeds = Iterator[tuple[str, bytes]]


def _members(archive: bytes) -> bytes:
    """In the form that tests/cpp/fuzz/targets.cpp zips again."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        parts = [name.encode() + b"\n" + opened.read(name) for name in opened.namelist()]
    return b"\xff<member>\xff".join(parts)


def _from_program(program: torch.export.ExportedProgram, folder: Path) -> Seeds:
    for module in program.graph_module.modules():
        for node in module.graph.nodes if hasattr(module, "graph") else ():
            for key in ("stack_trace", "torch_fn", "from_node"):
                node.meta.pop(key, None)
    source = folder / "model.pt2"
    torch.export.save(program, source)
    yield "pt2", _members(source.read_bytes())
    outputs = [("rush", "cpu"), ("rush", "reference"), ("pte", "cpu")]
    for target, backend in outputs:
        output = folder / f"model.{target}"
        command = [ROOT / "build/dev/bin/rushlight", "compile", source, "-o", output]
        command += ["--backend", backend, "--dump-ir", folder / "ir"]
        if subprocess.run(command, capture_output=True).returncode == 0:
            yield target, output.read_bytes()
            yield "ir", max((folder / "ir").iterdir()).read_bytes()


def _programs() -> Seeds:
    with tempfile.TemporaryDirectory() as folder:
        for build in cases_in(*TOPICS):
            case = build()
            with contextlib.suppress(Exception):  # Some cannot be saved without rushlight's help.
                program = torch.export.export(
                    case.model, case.inputs[0], dynamic_shapes=case.dynamic_shapes
                )
                yield from _from_program(program, Path(folder))
        sample = Language.sample(1, 4)
        for scheme in SCHEMES:
            small = rushlight.compile(
                Language(50, 8), sample, quantize=scheme, calibration=[sample]
            )
            for target in ("rush", "pte"):
                small.save(path := Path(folder, f"model.{target}"))
                yield target, path.read_bytes()
    for pattern, target in (("format-1/*.rush", "rush"), ("pte-versions/*.pte", "pte")):
        yield from ((target, path.read_bytes()) for path in DATA.glob(pattern))
    for path in DATA.glob("pt2-versions/*.pt2"):
        yield "pt2", path.read_bytes()
        yield "pt2", _members(path.read_bytes())
    for protocol in (2, 5):
        yield "pt2", pickle.dumps({"a": [1, 2.5, (None, b"b", 1 << 70)], "c": range}, protocol)
    yield "pt2", b"=Add(Mul(Integer(2), FloorDiv(Symbol('s0', integer=True), 3)), Max(s1, 1)**2)"


def _arrays() -> Seeds:
    for dtype in ("?", "u1", "<i2", ">i4", "<u8", "<f2", ">f4", "<f8"):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        for save in (np.save, np.savez, np.savez_compressed):
            save(file := io.BytesIO(), array.T if save is np.save else array)
            yield "arrays", file.getvalue()
        yield "arrays", _members(file.getvalue())


def _tokenizers() -> Seeds:
    pieces = Tokenizer(models.BPE(byte_fallback=True, unk_token="<unk>"))
    pieces.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Replace("a", "b")])
    pieces.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(), pre_tokenizers.Metaspace()]
    )
    pieces.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse(), decoders.Strip()])
    pieces.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    trained(pieces, 60, special_tokens=["<unk>", "<s>"])
    for tokenizer in (pieces, text_tokenizer().backend_tokenizer):
        yield "tokenizer", tokenizer.to_str().encode() + "\0<s> The café's 123".encode()


def write_seeds(corpus: Path) -> None:
    for index, (target, contents) in enumerate([*_arrays(), *_tokenizers(), *_programs()]):
        if len(contents) <= LARGEST:
            (corpus / target).mkdir(parents=True, exist_ok=True)
            (corpus / target / f"seed-{index}").write_bytes(contents)

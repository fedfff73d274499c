"""Small inputs for each target, which are valid or nearly so."""

import contextlib
import io
import itertools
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
from fuzzing.forgeries import forgeries_of
from harness import cases_in
from harness.checkpoints import text_tokenizer, trained
from harness.modules import Function
from harness.quantized import SCHEMES, Language
from opinfo.samples import all_ops, samples_of
from test_cases import TOPICS

DATA = ROOT / "tests/data"
LARGEST = 40_000
FORGED: set[tuple[str, ...]] = set()

Seeds = Iterator[tuple[str, bytes]]


def _members(archive: bytes) -> bytes:
    """In the form that tests/cpp/fuzz/targets.cpp zips again."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        parts = [name.encode() + b"\n" + opened.read(name) for name in opened.namelist()]
    return b"\xff<member>\xff".join(parts)


def _saved(program: torch.export.ExportedProgram) -> bytes:
    for module in program.graph_module.modules():
        for node in module.graph.nodes if hasattr(module, "graph") else ():
            for key in ("stack_trace", "torch_fn", "from_node", "nn_module_stack"):
                node.meta.pop(key, None)
    torch.export.save(program, file := io.BytesIO())
    return file.getvalue()


def _with_forgeries(program: torch.export.ExportedProgram) -> Seeds:
    program.example_inputs = None
    archive = _saved(program)
    graph = zipfile.ZipFile(io.BytesIO(archive)).read("archive/models/model.json")
    if len(members := _members(archive)) <= LARGEST:
        yield from (("pt2", members.replace(graph, x)) for x in forgeries_of(graph, FORGED))


def _operators() -> Seeds:
    for name in all_ops():
        samples = samples_of(name, torch.float32)
        for sample in samples[len(samples) // 2 :][:1] + samples[-1:]:
            with contextlib.suppress(Exception):  # Some do not export.
                yield from _with_forgeries(
                    torch.export.export(Function(sample), (sample.tensors(),))
                )


def _from_program(program: torch.export.ExportedProgram, folder: Path) -> Seeds:
    source = folder / "model.pt2"
    source.write_bytes(_saved(program))
    yield "pt2", _members(source.read_bytes())
    outputs = [("rush", "cpu"), ("rush", "reference"), ("pte", "cpu")]
    for target, backend in outputs:
        output = folder / f"model.{target}"
        command = [ROOT / "build/dev/bin/rushlight", "compile", source, "-o", output]
        command += ["--backend", backend, "--verify-ir", "--dump-ir", folder / "ir"]
        if subprocess.run(command, capture_output=True).returncode == 0:
            yield target, output.read_bytes()
            yield "ir", max((folder / "ir").glob("*.ir")).read_bytes()


def _programs() -> Seeds:
    with tempfile.TemporaryDirectory() as folder:
        for build in cases_in(*TOPICS):
            case = build()
            with contextlib.suppress(Exception):  # Some cannot be saved without rushlight's help.
                program = torch.export.export(
                    case.model, case.inputs[0], dynamic_shapes=case.dynamic_shapes
                )
                yield from _from_program(program, Path(folder))
                yield from _with_forgeries(program)
                yield from _with_forgeries(program.run_decompositions())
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
    seeds = itertools.chain(_arrays(), _tokenizers(), _programs(), _operators())
    for index, (target, contents) in enumerate(seeds):
        if len(contents) <= LARGEST:
            (corpus / target).mkdir(parents=True, exist_ok=True)
            (corpus / target / f"seed-{index}").write_bytes(contents)

"""Exports and quantizes the pretrained models, and keeps the results between runs."""

import functools
import importlib.metadata
import inspect
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import rushlight
from bench import machine, recipes
from bench.accuracy import signal_to_noise
from bench.artifacts import Cache
from bench.fingerprint import digest, fingerprint
from bench.pretrained import TASKS, outputs_of
from bench.runtimes import OURS, RUNTIMES, executorch_xnnpack

Sample = Sequence[np.ndarray]


@dataclass(frozen=True)
class Score:
    """Against eager float32, on the test inputs."""

    #: The share of top classes that are the same.
    agreement: float
    snr: float


@dataclass(frozen=True)
class Pretrained:
    """A model's folder in the cache, with its `.pt2`, its inputs and eager's outputs."""

    folder: Path
    key: str
    scheme: str
    background: int | None

    def samples(self, purpose: str) -> list[Sample]:
        """`purpose` is "calibration" or "test"."""
        return list(zip(*np.load(self.folder / f"{purpose}.npz").values(), strict=True))

    def score(self, outputs: np.ndarray) -> Score:
        eager = np.load(self.folder / "outputs.npz")
        found, wanted = (
            (each @ eager["classes"].T if "classes" in eager else each).argmax(-1)
            for each in (outputs, eager["test"])
        )
        # Most of a detector's queries and of a sound's frames are empty, and easy to agree on.
        counts = (found != self.background) | (wanted != self.background)
        return Score(
            float((found == wanted)[counts].mean()), signal_to_noise(outputs, eager["test"])
        )


class PretrainedCache(Cache):
    def model(self, name: str) -> Pretrained:
        folder = self._folder / name
        folder.mkdir(parents=True, exist_ok=True)
        key = fingerprint(TASKS[name])
        facts, _ = self._obtain(folder / "model.pt2", key, _export, name)
        return Pretrained(folder, key, **facts)

    def peer(self, model: Pretrained, peer: str, scheme: str) -> Score:
        """`peer` is "executorch" or "nncf". Where it has two settings, the better counts."""
        runtime = "openvino" if peer == "nncf" else peer
        entry = RUNTIMES[runtime]
        code = map(inspect.getsource, (sys.modules[entry.compiler.__module__], recipes))
        versions = map(importlib.metadata.version, (entry.package, "nncf", "torchao"))
        key = digest(model.key, *code, *versions, machine.processor())
        paths = [model.folder / f"{runtime}-{scheme}.npy"]
        self._obtain(paths[0], key, _run_peer, model, runtime, scheme)
        if second := _SECOND_SETTINGS.get((peer, scheme)):
            name, run = second
            paths.append(model.folder / f"{peer}-{name}.npy")
            self._obtain(paths[1], digest(key, inspect.getsource(run)), run, model)
        return max((model.score(np.load(path)) for path in paths), key=lambda x: x.agreement)

    def ours(self, model: Pretrained, scheme: str | None) -> tuple[Path, dict[str, Any]]:
        """A new file under the default options, and what is known of its making."""
        path = model.folder / f"{OURS}-{scheme or 'float32'}.rush"
        return path, self._obtain(path, None, _compile, model, scheme)[0]


def outputs_on(run: Callable[[Sample], Any], samples: list[Sample]) -> np.ndarray:
    # Each is copied at once, since a runtime may reuse its buffer.
    return np.concatenate([np.array(run(sample)) for sample in samples])


def _export(name: str, path: Path) -> dict[str, Any]:
    task = TASKS[name]()
    torch.export.save(torch.export.export(task.module, task.calibration[0]), path)
    for purpose, samples in (("calibration", task.calibration), ("test", task.test)):
        np.savez(path.with_name(purpose), *map(torch.stack, zip(*samples, strict=True)))
    eager = functools.partial(outputs_of, task.module)
    classes = {"classes": eager(task.calibration)} if task.embeds else {}
    np.savez(path.with_name("outputs"), test=eager(task.test), **classes)
    return {"scheme": task.scheme, "background": task.background}


def _load_quantized_kernels() -> None:
    """ExecuTorch's own, for the ops that XNNPACK does not take."""
    importlib.import_module("executorch.extension.pybindings.portable_lib")
    importlib.import_module("executorch.kernels.quantized")


def _run_peer(model: Pretrained, runtime: str, scheme: str, path: Path) -> dict[str, Any]:
    if scheme.startswith("int4"):
        task = TASKS[model.folder.name]()
        np.save(path, outputs_of(recipes.with_4_bits(task.module, scheme), task.test))
        return {}
    if runtime == "executorch":
        _load_quantized_kernels()
    entry = RUNTIMES[runtime]
    file = path.with_suffix(entry.suffix)
    entry.compiler(model.folder / "model.pt2", scheme, model.samples("calibration"))(file)
    np.save(path, outputs_on(entry.loader()(file, 1), model.samples("test")))
    file.unlink()
    return {}


def _run_nncf_for_accuracy(model: Pretrained, path: Path) -> dict[str, Any]:
    """With asymmetric activations, and with all 8 bits for the first layer's weights."""
    import nncf
    import openvino

    samples = model.samples("calibration")
    converted = openvino.convert_model(torch.export.load(model.folder / "model.pt2"))
    converted.reshape({index: list(array.shape) for index, array in enumerate(samples[0])})
    quantized = nncf.quantize(
        converted,
        nncf.Dataset(samples),
        subset_size=len(samples),
        preset=nncf.QuantizationPreset.MIXED,
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.DISABLE
        ),
    )
    compiled = openvino.compile_model(quantized, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.save(path, outputs_on(lambda sample: compiled(sample)[0], model.samples("test")))
    return {}


def _run_executorch_on_linears(model: Pretrained, path: Path) -> dict[str, Any]:
    """With convolutions left in float32, since its dynamic ones can wreck a model."""
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    _load_quantized_kernels()
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
    quantizer = xnnpack.XNNPACKQuantizer().set_operator_type(torch.ops.aten.linear.default, config)
    module = prepare_pt2e(torch.export.load(model.folder / "model.pt2").module(), quantizer)
    example = tuple(map(torch.from_numpy, model.samples("calibration")[0]))
    module(*example)
    file = path.with_suffix(".pte")
    executorch_xnnpack.lowering(None)(torch.export.export(convert_pt2e(module), example), [], file)
    np.save(path, outputs_on(executorch_xnnpack.loader()(file, 1), model.samples("test")))
    file.unlink()
    return {}


_SECOND_SETTINGS = {
    ("nncf", "int8"): ("mixed", _run_nncf_for_accuracy),
    ("executorch", "int8-dynamic"): ("linears", _run_executorch_on_linears),
}


def _compile(model: Pretrained, scheme: str | None, path: Path) -> dict[str, Any]:
    calibration = model.samples("calibration") if scheme else None
    start = time.perf_counter()
    program = rushlight.compile(
        model.folder / "model.pt2", quantize=scheme, calibration=calibration
    )
    program.save(path)
    seconds = time.perf_counter() - start
    layers = program.report.layers if program.report else []
    kept = sum(layer.note == "kept for min SNR" for layer in layers)
    return {"compile_seconds": seconds, "layers": len(layers), "kept": kept}

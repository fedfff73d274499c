"""Measures what each quantization scheme costs on pretrained models, here and in ExecuTorch."""

import importlib.metadata
import json
import sys
import tempfile
from pathlib import Path

import torch
from torch import Tensor

import rushlight
from bench import machine, options, recipes
from bench.accuracy import signal_to_noise
from bench.pretrained import TASKS, Task, outputs_of
from bench.runtimes import executorch_xnnpack
from bench.tables import table

SCHEMES = ("int8", "int8-dynamic", "int4", "int4-weights")
#: How far below ExecuTorch's ratio ours may lie, in decibels.
MARGIN = 0.5

METHOD = """\
Signal to noise in dB against eager float32, over all outputs on the test inputs. ExecuTorch's int8
schemes are its XNNPACK quantizer with per-channel weights, lowered and run on its runtime. Its
4-bit schemes are torchao's, with searched scales and embeddings included, run in PyTorch."""


def export(task: Task) -> torch.export.ExportedProgram:
    return torch.export.export(task.module, task.calibration[0])


def ours(task: Task, scheme: str) -> Tensor:
    program = rushlight.compile(
        export(task), quantize=scheme, calibration=task.calibration, report=False, min_snr=0
    )
    return outputs_of(program.load(), task.test)


def theirs(task: Task, scheme: str) -> Tensor:
    if scheme.startswith("int4"):
        return outputs_of(recipes.with_4_bits(task.module, scheme), task.test)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.pte")
        executorch_xnnpack.lowering(scheme)(export(task), task.calibration, file)
        run = executorch_xnnpack.loader()(file, torch.get_num_threads())
        return outputs_of(lambda *x: torch.tensor(run([each.numpy() for each in x])), task.test)


def main() -> None:
    name = "python -m bench.quantization"
    parser = options.parser(name, __doc__, f"{name} --models resnet18 --schemes int8")
    for flag, names in (("--models", list(TASKS)), ("--schemes", SCHEMES)):
        parser.add_argument(
            flag, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
        )
    arguments = parser.parse_args()

    results = []
    for model in arguments.models:
        task = TASKS[model]()
        exact = outputs_of(task.module, task.test).numpy()
        for scheme in arguments.schemes:
            ratios = [signal_to_noise(run(task, scheme).numpy(), exact) for run in (ours, theirs)]
            results.append((model, scheme, *ratios))
            print("{}, {}: {:.2f} dB against {:.2f}".format(*results[-1]), file=sys.stderr)

    rows = [[m, s, f"{a:.1f}", f"{b:.1f}", f"{a - b:+.1f}"] for m, s, a, b in results]
    peers = ", ".join(f"{p} {importlib.metadata.version(p)}" for p in ("executorch", "torchao"))
    header = ["Model", "Scheme", "Rushlight", "ExecuTorch", "Difference"]
    report = f"{machine.describe()}. {peers}.\n\n{METHOD}\n\n{table(header, rows)}\n"
    print(report)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "quantization.md").write_text(report)
    (arguments.output / "quantization.json").write_text(json.dumps(results))
    if behind := [f"{model} {scheme}" for model, scheme, a, b in results if not a >= b - MARGIN]:
        sys.exit(f"error: more than {MARGIN} dB below ExecuTorch on {', '.join(behind)}")


if __name__ == "__main__":
    main()

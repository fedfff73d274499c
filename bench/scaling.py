"""Measures how the native compiler's time grows with a graph, and its heap with the weights."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench import machine, options
from bench.accuracy import check_output
from bench.process import memory_bytes
from bench.replicate import Stack, layers
from bench.tables import MIB, figure, table

WIDTH = 16
REPEATS = 3
#: 64 MiB of weights in each layer, and just over 4 GiB in all.
HEAVY_WIDTH, HEAVY_LAYERS = 4096, 65


def _rotation() -> nn.Linear:
    """Keeps distances, so that a long stack neither forgets its input nor magnifies rounding."""
    linear = nn.Linear(WIDTH, WIDTH)
    nn.init.orthogonal_(linear.weight)
    return linear


class Chain(nn.Module):
    """Every value has one reader."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = _rotation()

    def forward(self, x: Tensor) -> Tensor:
        return (F.leaky_relu(self.linear(x), 0.99) * 1.005).unsqueeze(0).squeeze(0)


class Elementwise(nn.Module):
    """A chain with nothing in it to stop fusion."""

    def forward(self, x: Tensor) -> Tensor:
        return (F.leaky_relu(-x, 0.999) * 1.001 + 0.01).clamp(-9, 9)


class FanOut(nn.Module):
    """Four branches leave one value and meet again, so the paths multiply with every layer."""

    def __init__(self) -> None:
        super().__init__()
        self.left, self.right = _rotation(), _rotation()

    def forward(self, x: Tensor) -> Tensor:
        gated = self.left(x).tanh() * self.right(x).sigmoid()
        return x + (gated - x.sin() * 0.1) * 0.05


def heavy_layer() -> nn.Module:
    linear = nn.Linear(HEAVY_WIDTH, HEAVY_WIDTH)
    nn.init.normal_(linear.weight, std=HEAVY_WIDTH**-0.5)
    return nn.Sequential(linear, nn.Tanh())


GRAPHS = {"Chain": Chain, "Elementwise chain": Elementwise, "Fan out and rejoin": FanOut}


class Workshop:
    """Compiles one stack after another, in a scratch folder."""

    def __init__(self, program: Path, folder: Path, backend: str = "cpu") -> None:
        self._program, self._folder = program, folder
        self.source, self._output = folder / "stack.pt2", folder / "stack.rush"
        self._compile = [program, "compile", self.source, "-o", self._output]
        if backend != "cpu":
            self._compile += ["--backend", backend, "--no-fallback"]

    def compile_seconds(self) -> float:
        start = time.perf_counter()
        subprocess.run(self._compile, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def compile_heap_bytes(self) -> int:
        """Sampled, as the kernel's own high-water mark includes mapped file pages."""
        peak = 0
        with subprocess.Popen(self._compile, stdout=subprocess.DEVNULL) as compiler:
            while compiler.poll() is None:
                peak = max(peak, memory_bytes("RssAnon", compiler.pid))
                time.sleep(0.001)
        if compiler.returncode != 0:
            raise subprocess.CalledProcessError(compiler.returncode, self._compile)
        return peak

    @torch.no_grad()
    def check(self, make: Callable[[], nn.Module], count: int, example: Tensor) -> None:
        """Holds the last file compiled to the same layers in eager."""
        both = torch.stack([example, example.flip(-1)])
        for layer in layers(make, count):
            both = layer(both)
        inputs, outputs = self._folder / "input.npy", self._folder / "output.npz"
        np.save(inputs, example.numpy())
        command = [self._program, "run", self._output, "--input", inputs, "--output", outputs]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        check_output(np.load(outputs)["output_0"], *both.numpy())


def time_graph(workshop: Workshop, make: Callable[[], nn.Module], sizes: list[int]) -> list[dict]:
    example = torch.linspace(-2, 2, 2 * WIDTH).view(2, WIDTH)
    stack = Stack(make, example)
    results = []
    for size in sizes:
        count = max(size // stack.nodes_per_layer, 1)
        stack.save(workshop.source, count)
        os.sync()
        seconds = min(workshop.compile_seconds() for _ in range(REPEATS))
        results.append({"nodes": count * stack.nodes_per_layer, "seconds": seconds})
        if size == min(sizes):  # In the longer ones, rounding would outgrow the tolerance.
            workshop.check(make, count, example)
    return results


def measure_heap(workshop: Workshop) -> dict:
    example = torch.linspace(-2, 2, HEAVY_WIDTH)[None]
    Stack(heavy_layer, example).save(workshop.source, HEAVY_LAYERS)
    heap_bytes = workshop.compile_heap_bytes()
    workshop.check(heavy_layer, HEAVY_LAYERS, example)
    return {"source_bytes": workshop.source.stat().st_size, "heap_bytes": heap_bytes}


def markdown(times: dict[str, list[dict]], heap: dict | None) -> str:
    rows = []
    for name, runs in times.items():
        for before, run in zip([None, *runs], runs, strict=False):
            growth = f"{figure(run['seconds'] / before['seconds'])}x" if before else ""
            rows.append([name, f"{run['nodes']:,}", figure(run["seconds"] * 1e3), growth])
    sections = [
        f"{machine.describe()}. The best of {REPEATS} runs of `rushlight compile`, start to exit.",
        table(["Graph", "Nodes", "ms", "Over the row above"], rows),
    ]
    if heap:
        sections.append(
            f"A `.pt2` of {heap['source_bytes'] / 2**30:.2f} GiB compiles with at most "
            f"{figure(heap['heap_bytes'] / MIB)} MiB of anonymous memory (sampled every "
            "millisecond), and the result matches eager."
        )
    return "\n\n".join(sections) + "\n"


def main() -> None:
    program_name = "python -m bench.scaling"
    parser = options.parser(program_name, __doc__, f"{program_name} --nodes 1000 10000 --no-heap")
    parser.add_argument(
        "--nodes",
        nargs="+",
        type=options.positive,
        default=[1_000, 10_000, 100_000],
        help="default: 1000 10000 100000",
    )
    parser.add_argument(
        "--no-heap", action="store_true", help="leave out the large model, and its 9 GB of disk"
    )
    parser.add_argument("--backend", choices=["cpu", "vulkan"], default="cpu")
    arguments = parser.parse_args()
    program = options.built_program(parser, arguments.build, "rushlight")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.cache) as folder:
        workshop = Workshop(program, Path(folder), arguments.backend)
        times = {}
        for name, make in GRAPHS.items():
            print(f"{name}: compiling", file=sys.stderr)
            times[name] = time_graph(workshop, make, sorted(arguments.nodes))
        heap = None if arguments.no_heap else measure_heap(workshop)
    report = markdown(times, heap)
    print(report)
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "scaling.md").write_text(report)
    (arguments.output / "scaling.json").write_text(json.dumps({"times": times, "heap": heap}))


if __name__ == "__main__":
    main()

"""Times Vulkan, WebGPU and ncnn's Vulkan in turns on one device, and checks each against eager."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import models, options
from bench.accuracy import TOLERANCE, check_output, relative_error
from bench.process import call_apart
from bench.tables import figure, table

PEER = "ncnn==1.0.20261020 pnnx==20261020"
OURS = {
    "Vulkan": ("--backend", "vulkan"),
    "Vulkan, textures": ("--backend", "vulkan", "--gpu-storage", "texture"),
    "WebGPU": ("--backend", "webgpu"),
}
#: With whether it keeps its default of float16.
PEERS = {"ncnn float32": False, "ncnn float16": True}


def rushlight(*arguments: object) -> str:
    return subprocess.check_output(["rushlight", *map(str, arguments)], text=True)


def prepare(name: str, folder: Path) -> None:
    """Saves the export, its inputs, eager's outputs, and a trace for the peer."""
    workload = models.build(name)
    torch.export.save(workload.export(), folder / "model.pt2")
    np.savez(folder / "inputs.npz", *(tensor.numpy() for tensor in workload.inputs))
    np.savez(folder / "eager.npz", *workload.eager_outputs())
    torch.jit.trace(workload.module, workload.inputs, check_trace=False).save(folder / "peer.pt")


def arrays(file: Path) -> list[np.ndarray]:
    with np.load(file) as archive:
        return list(archive.values())


def compile_ours(folder: Path, name: str, device: str) -> None:
    file, output = folder / f"{name}.rush", folder / "output.npz"
    rushlight("compile", folder / "model.pt2", "-o", file, *OURS[name])
    rushlight("run", file, "--device", device, "--input", folder / "inputs.npz", "--output", output)
    check_output(arrays(output)[0], *arrays(folder / "eager.npz"))


def measure_ours(folder: Path, name: str, device: str, seconds: float) -> dict[str, Any]:
    call = folder / f"{name}.rush", "--device", device, "--input", folder / "inputs.npz"
    timing = "--seconds", seconds, "--warmup", 1
    report: dict[str, Any] = json.loads(rushlight("bench", *call, *timing, "--json"))
    return report


def convert_for_peer(folder: Path) -> None:
    import pnnx

    shapes = ",".join(
        str(list(array.shape)).replace(" ", "") + ("i64" if array.dtype == np.int64 else "")
        for array in arrays(folder / "inputs.npz")
    )
    command = [pnnx.EXEC_PATH, "peer.pt", f"inputshape={shapes}", "fp16=0"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def measure_peer(folder: Path, device: str, half: bool, seconds: float) -> tuple[float, float]:
    """Its median milliseconds and its error. With `half`, it keeps its default of float16."""
    import ncnn

    names = [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    if not half:
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.set_vulkan_device(names.index(device))
    for load, suffix in (net.load_param, "param"), (net.load_model, "bin"):
        if load(str(folder / f"peer.ncnn.{suffix}")) != 0:
            raise RuntimeError("it cannot load the converted model")
    # It has no batch dimension and no int64.
    inputs = [
        np.ascontiguousarray(array[0], np.int32 if array.dtype == np.int64 else None)
        for array in arrays(folder / "inputs.npz")
    ]

    def run() -> np.ndarray:
        with net.create_extractor() as extractor:
            for index, array in enumerate(inputs):
                extractor.input(f"in{index}", ncnn.Mat(array))
            status, output = extractor.extract("out0")
            if status != 0:
                raise RuntimeError("it cannot run the converted model")
            return np.array(output)

    expected = arrays(folder / "eager.npz")[0]
    error = relative_error(run().reshape(expected.shape), expected)
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times), error


def peer_turn(folder: Path, name: str, device: str, seconds: float) -> tuple[float, float] | None:
    """None if the peer cannot run the model, or in float32 runs it wrongly."""
    try:
        if not (folder / "peer.ncnn.param").exists():
            convert_for_peer(folder)
        milliseconds, error = call_apart(measure_peer, folder, device, PEERS[name], seconds)
        if PEERS[name] or error <= TOLERANCE:
            return milliseconds, error
        raise RuntimeError(f"its result is off by {error:.1e}")
    except ImportError:
        raise SystemExit(f"The peer is missing: pip install --no-deps {PEER}") from None
    except (RuntimeError, ValueError, subprocess.CalledProcessError) as failure:
        print(f"{name}, {folder.name}: {failure}", flush=True)
        return None


def compare(
    folder: Path, device: str, arguments: argparse.Namespace
) -> tuple[list[str], dict[str, float]]:
    """The cells that are not times, and each one's median milliseconds."""
    for name in OURS:
        compile_ours(folder, name, device)
    times: dict[str, list[float]] = {name: [] for name in (*OURS, *PEERS)}
    peers, half_error = [] if arguments.no_peer else list(PEERS), "-"
    for _ in range(arguments.turns):
        reports = {name: measure_ours(folder, name, device, arguments.seconds) for name in OURS}
        for name, report in reports.items():
            times[name].append(report["median_ms"])
        for name in list(peers):
            if (found := peer_turn(folder, name, device, arguments.seconds)) is None:
                peers.remove(name)
                continue
            times[name].append(found[0])
            half_error = f"{found[1]:.0e}" if PEERS[name] else half_error
    counts = reports["Vulkan"]["device"]
    moved = (counts["uploaded_bytes"] + counts["downloaded_bytes"]) / 1024
    medians = {name: statistics.median(turns) for name, turns in times.items() if turns}
    return [str(counts["dispatches"]), f"{moved:.0f}", half_error], medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models.MODELS, default=options.CORE_MODELS)
    parser.add_argument("--device", default="", help="part of its name; default: the first")
    parser.add_argument("--seconds", type=float, default=1, help="for each turn")
    parser.add_argument("--turns", type=options.positive, default=3)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    devices = json.loads(rushlight("devices", "--json"))
    device = next((each for each in devices if arguments.device in each["name"]), None)
    if device is None:
        parser.error(f"expected a device of {[each['name'] for each in devices]}")

    columns = [*OURS, *PEERS]
    rows, results = [], []
    for model in arguments.models:
        with tempfile.TemporaryDirectory(prefix=f"{model}-") as path:
            prepare(model, Path(path))
            (dispatches, moved, error), medians = compare(Path(path), device["name"], arguments)
        cells = [figure(medians[name]) if name in medians else "-" for name in columns]
        rows.append([model, dispatches, moved, *cells, error])
        results.append(medians)
        print(f"{model}: {medians}", file=sys.stderr)

    print(f"{device['name']}, a {device['kind']} device; {device['driver']}. Times are in ms.\n")
    print(table(["Model", "Dispatches", "KiB moved", *columns, "Its error"], rows))
    print("\nTime as a multiple of our Vulkan time, in geometric mean:")
    for name in columns[1:]:
        if ratios := [each[name] / each["Vulkan"] for each in results if name in each]:
            print(f"- {name}: {statistics.geometric_mean(ratios):.2f}, over {len(ratios)} models")


if __name__ == "__main__":
    main()

"""Times the Vulkan backend beside ncnn's on the same device, and checks both against eager."""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import models
from bench.accuracy import TOLERANCE, check_output, relative_error
from bench.process import call_apart
from bench.tables import figure, table

MODELS = ["mobilenet_v2", "mobilenet_v3_large", "resnet50", "vit_b_16", "bert_base"]
PEER = "ncnn==1.0.20261020 pnnx==20261020"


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


def measure_ours(folder: Path, storage: str, device: str, seconds: float) -> dict[str, Any]:
    file, output = folder / "model.rush", folder / "output.npz"
    options = "--backend", "vulkan", "--gpu-storage", storage
    rushlight("compile", folder / "model.pt2", "-o", file, *options)
    call = file, "--device", device, "--input", folder / "inputs.npz"
    rushlight("run", *call, "--output", output)
    check_output(arrays(output)[0], *arrays(folder / "eager.npz"))
    return json.loads(rushlight("bench", *call, "--seconds", seconds, "--warmup", 1, "--json"))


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


def try_peer(folder: Path, device: str, seconds: float) -> dict[bool, tuple[float, float]]:
    """By whether it used float16. What the peer cannot run, or runs wrongly, is left out."""
    results = {}
    try:
        convert_for_peer(folder)
        for half in (False, True):
            results[half] = call_apart(measure_peer, folder, device, half, seconds)
            if not half and not results[half][1] <= TOLERANCE:
                raise RuntimeError(f"its float32 result is off by {results.pop(half)[1]:.1e}")
    except ImportError:
        raise SystemExit(f"The peer is missing: pip install --no-deps {PEER}") from None
    except (RuntimeError, ValueError, subprocess.CalledProcessError) as error:
        print(f"ncnn, {folder.name}: {error}", flush=True)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models.MODELS, default=MODELS)
    parser.add_argument("--device", default=os.environ.get("RUSHLIGHT_DEVICE", "0"))
    parser.add_argument("--seconds", type=float, default=2, help="for each measurement")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()

    header = ["Model", "Dispatches", "KiB moved", "Buffers, ms", "Textures, ms"]
    header += ["ncnn float32, ms", "ncnn float16, ms", "Its error in float16"]
    rows, ratios = [], []
    for name in options.models:
        with tempfile.TemporaryDirectory(prefix=f"{name}-") as path:
            folder = Path(path)
            prepare(name, folder)
            ours, textures = (
                measure_ours(folder, storage, options.device, options.seconds)
                for storage in ("buffer", "texture")
            )
            device = ours["device"]
            peer = {} if options.no_peer else try_peer(folder, device["name"], options.seconds)
        moved = (device["uploaded_bytes"] + device["downloaded_bytes"]) / 1024
        row = [name, str(device["dispatches"]), f"{moved:.0f}"]
        row += [figure(result["median_ms"]) for result in (ours, textures)]
        row += [figure(peer[half][0]) if half in peer else "-" for half in (False, True)]
        rows.append([*row, f"{peer[True][1]:.0e}" if True in peer else "-"])
        if False in peer:
            ratios.append(peer[False][0] / ours["median_ms"])

    print(f"{device['name']}, a {device['kind']} device\n\n{table(header, rows)}")
    if ratios:
        mean = math.prod(ratios) ** (1 / len(ratios))
        print(
            f"\nncnn in float32 takes {mean:.2f} times as long (geometric mean of {len(ratios)})."
        )


if __name__ == "__main__":
    main()

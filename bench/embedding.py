"""Times text to vectors for many sentences, against `tokenizers` with ONNX Runtime and OpenVINO."""

import functools
import random
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bench import machine, options, tables
from bench.process import Process, call_apart
from bench.runtimes import onnx_runtime

OURS, ONNX, OPENVINO = "Rushlight", "ONNX Runtime", "OpenVINO"
SUFFIXES = {OURS: ".rush", ONNX: ".onnx", OPENVINO: ".xml"}
SCHEMES = {"float32": "none", "8 bits": "int8-dynamic"}
#: Each peer is timed with the one of these that suits it best.
BATCH_SIZES = (8, 16, 32, 64)
#: Of all-MiniLM-L6-v2, which also takes the mean of its tokens' states and normalises that.
MAX_TOKENS = 256

Feeds = list[np.ndarray]


def sentences(count: int) -> list[str]:
    """All differ. Each is one to three clauses, which are runs of words from the sample text."""
    lines = [
        line.split() for line in (options.ROOT / "bench/sentences.txt").read_text().splitlines()
    ]
    draw = random.Random(0)
    found: dict[str, None] = {}
    while len(found) < count:
        clauses = (line[draw.randrange(4) :] for line in draw.sample(lines, draw.randint(1, 3)))
        found[", and ".join(" ".join(words).rstrip(".") for words in clauses) + "."] = None
    return list(found)


def _write(model: str, runtime: str, scheme: str, path: Path) -> None:
    if runtime == OURS:
        import rushlight

        return rushlight.pretrained.export(model, quantize=scheme).save(path)
    import torch
    import transformers

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = transformers.AutoModel.from_pretrained(model)

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            states = self.encoder(ids, mask).last_hidden_state
            return torch.nn.functional.normalize((states * mask[..., None]).sum(1))

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.backend_tokenizer.save(str(path.with_suffix(".json")))
    batch = tokenizer(sentences(32), padding=True, return_tensors="pt")
    inputs = (batch["input_ids"], batch["attention_mask"])
    sizes = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    program = torch.export.export(Pooled().eval(), inputs, dynamic_shapes=(sizes, sizes))
    if runtime == ONNX:
        source = path.with_suffix(".pt2")
        torch.export.save(program, source)
        onnx_runtime.compiler(source, None if scheme == "none" else scheme, [])(path)
        return source.unlink()
    import openvino

    converted = openvino.convert_model(program)
    if scheme != "none":
        import nncf

        # With fixed ranges, which is its fastest 8-bit form on a CPU.
        samples = nncf.Dataset([tuple(each.numpy() for each in inputs)])
        kind = nncf.ModelType.TRANSFORMER
        converted = nncf.quantize(converted, samples, model_type=kind, subset_size=1)
    openvino.save_model(converted, path, compress_to_fp16=False)
    return None


def _openvino(path: Path, threads: int) -> Callable[[list[Feeds]], list[np.ndarray]]:
    """A stream for each thread, each with a batch of its own, which is its way to throughput."""
    import openvino

    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(path, "CPU", settings))

    def run(batches: list[Feeds]) -> list[np.ndarray]:
        rows: dict[int, np.ndarray] = {}

        def keep(request: Any, at: int) -> None:
            rows[at] = request.get_output_tensor(0).data.copy()

        queue.set_callback(keep)
        for at, feeds in enumerate(batches):
            queue.start_async(feeds, at)
        queue.wait_all()
        return [rows[at] for at in range(len(batches))]

    return run


def _onnx(path: Path, threads: int) -> Callable[[list[Feeds]], list[np.ndarray]]:
    run = onnx_runtime.loader()(path, threads)
    return lambda batches: [run(feeds) for feeds in batches]


def _padded(rows: list[list[int]]) -> Feeds:
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(rows)
    return [ids, mask.astype(np.int64)]


@functools.cache
def _loaded(runtime: str, path: Path, threads: int) -> Callable[[list[str], int], Any]:
    if runtime == OURS:
        import rushlight

        ours = rushlight.Embedder(path, threads=threads)
        return lambda texts, _size: ours.embed(texts)
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path.with_suffix(".json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    run = (_onnx if runtime == ONNX else _openvino)(path, threads)

    def embed(texts: list[str], size: int) -> np.ndarray:
        rows = [each.ids for each in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([-len(row) for row in rows])
        parts = np.split(order, range(size, len(order), size))
        vectors = run([_padded([rows[i] for i in part]) for part in parts])
        return np.concatenate(vectors)[np.argsort(order)]

    return embed


def _turn(runtime: str, path: Path, threads: int, texts: list[str], size: int) -> tuple[float, Any]:
    embed = _loaded(runtime, path, threads)
    start = time.perf_counter()
    vectors = embed(texts, size)
    return time.perf_counter() - start, vectors


def _cells(files: dict[str, Path], threads: int, turns: int, texts: list[str]) -> list[str]:
    with ExitStack() as stack:
        processes = {runtime: stack.enter_context(Process()) for runtime in files}

        def turn(runtime: str, size: int) -> tuple[float, Any]:
            return processes[runtime].call(_turn, runtime, files[runtime], threads, texts, size)

        def best_size(runtime: str) -> int:
            # Each is run twice, as the first time prepares for its shapes.
            return min(BATCH_SIZES, key=lambda size: min(turn(runtime, size)[0] for _ in range(2)))

        sizes = {runtime: 0 if runtime == OURS else best_size(runtime) for runtime in files}
        first, *rounds = [[turn(*each) for each in sizes.items()] for _ in range(turns + 1)]
    ours, *peers = (
        statistics.median(seconds for seconds, _ in each) for each in zip(*rounds, strict=True)
    )
    # Times can be compared only if the runtimes gave about the same vectors.
    cosine = min((first[0][1] * vectors).sum(1).min() for _, vectors in first[1:])
    return [
        f"{ours:.2f}",
        *(
            f"{each:.2f} ({sizes[peer]})"
            for each, peer in zip(peers, (ONNX, OPENVINO), strict=True)
        ),
        f"{min(peers) / ours:.2f}x",
        f"{cosine:.4f}",
    ]


def main() -> None:
    parser = options.parser(
        "python -m bench.embedding", __doc__, "python -m bench.embedding --threads 2"
    )
    options.add_turns(parser, ["sentence-transformers/all-MiniLM-L6-v2"])
    parser.add_argument("--sentences", type=options.positive, default=1000)
    parser.add_argument("--weights", nargs="+", choices=SCHEMES, default=list(SCHEMES))
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    texts = sentences(arguments.sentences)
    rows = []
    for model in arguments.models:
        for weights in arguments.weights:
            stem = f"{Path(model).name}-{SCHEMES[weights]}"
            files = {name: arguments.cache / (stem + suffix) for name, suffix in SUFFIXES.items()}
            for runtime, path in files.items():
                if not (arguments.reuse and path.exists()):
                    call_apart(_write, model, runtime, SCHEMES[weights], path)
            for threads in arguments.threads:
                rows.append(
                    [weights, str(threads), *_cells(files, threads, arguments.turns, texts)]
                )
    peers = (f"{each}, s (batch)" for each in (ONNX, OPENVINO))
    header = ["Weights", "Threads", f"{OURS}, s", *peers, "Ratio", "Least cosine"]
    print(f"{machine.describe()}. {len(texts):,} sentences.\n\n{tables.table(header, rows)}")


if __name__ == "__main__":
    main()

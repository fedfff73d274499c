"""Times WebAssembly in Chromium against its own multiply-add limit, and checks it against eager."""

import gzip
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright

from bench import machine, options
from bench.accuracy import check_output
from bench.artifacts import Cache, Export
from bench.models import ROWS
from bench.tables import figure, table
from bench.web.site import PACKAGE, Site, chromium

MEASURE = Path(__file__).with_name("measure.js").read_text().rstrip().removesuffix(";")


def measure(page: Page, site: Site, export: Export, file: Path, turns: int) -> list[str]:
    name = export.folder.name
    (site.folder / f"{name}.rush").symlink_to(file)
    inputs: list[dict[str, Any]] = []
    for array in export.inputs():
        path = f"{name}-{len(inputs)}.bin"
        array.tofile(site.folder / path)
        inputs.append({"file": path, "shape": array.shape, "isInteger": array.dtype == np.int64})
    found = page.evaluate(MEASURE, {"model": f"{name}.rush", "inputs": inputs, "turns": turns})

    expected, other = export.outputs()
    check_output(np.float32(found["output"]).reshape(expected.shape), expected, other)
    seconds = statistics.median(found["seconds"])
    rate, limit = export.flops / seconds, found["flops"]
    return [name, *map(figure, (1e3 * seconds, rate / 1e9, limit / 1e9)), f"{rate / limit:.0%}"]


def main() -> None:
    parser = options.parser("python -m bench.web", __doc__, "python -m bench.web --models resnet50")
    floats = [name for name, row in ROWS.items() if row.model == name and row.scheme is None]
    parser.add_argument(
        "--models", nargs="+", choices=floats, default=options.CORE_MODELS, metavar="NAME"
    )
    parser.add_argument("--turns", type=options.positive, default=7, help="default: %(default)s")
    arguments = parser.parse_args()
    cache = Cache(arguments.cache, fresh=False)

    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder)) as site,
        sync_playwright() as playwright,
        chromium(playwright) as browser,
    ):
        (site.folder / "limit.wasm").symlink_to(options.ROOT / "build/wasm/bin/limit.wasm")
        page = browser.new_page()
        page.goto(f"{site.url}/blank.html")
        rows = []
        for export in map(cache.export, arguments.models):
            file = cache.compile(export, "rushlight", None).path
            rows.append(measure(page, site, export, file, arguments.turns))
        print(f"{machine.describe()}. Chromium {browser.version}, one thread.\n")
    print(table(["Model", "ms", "GFLOP/s", "Limit, GFLOP/s", "Share of the limit"], rows))
    size = len(gzip.compress((PACKAGE / "dist/rushlight.wasm").read_bytes()))
    print(f"\nThe runtime is {size / 1e3:.0f} KB gzipped.")


if __name__ == "__main__":
    main()

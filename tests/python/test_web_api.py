"""The JavaScript package as its users meet it, in Node and in a page."""

import gzip
import json
import re
import subprocess

import pytest
import torch
from torch import nn

import rushlight
from bench.web.site import PACKAGE
from harness.modules import Function

ROWS = torch.export.Dim("rows", min=1, max=8)


class Running(nn.Module):
    """Adds up all the rows that it has picked, and scales the total."""

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.arange(4096.0).view(-1, 2))
        self.register_buffer("total", torch.zeros(2))

    def forward(self, ids, scale):
        self.total += self.table[ids].sum(0)
        return self.total * scale


@pytest.fixture(scope="module")
def urls(site):
    example = torch.tensor([1, 2]), torch.ones(2)
    exported = torch.export.export(Running(), example, dynamic_shapes=({0: ROWS}, None))
    return {
        backend: site.publish(rushlight.compile(exported, backend=backend, fallback=False))
        for backend in ("cpu", "webgpu", "webgpu,cpu", "vulkan")
    }


@pytest.fixture
def loaded(engine, urls):
    """`kept.model` is on the GPU if there is one, and `kept.ids(...)` makes its first input."""
    engine(
        """async (url) => {
          kept.model = await load(url, {backend: globalThis.document ? "webgpu" : "cpu"});
          kept.ids = (...data) => ({data, shape: [data.length]});
        }""",
        urls["webgpu,cpu"],
    )
    yield engine
    engine("() => kept.model.dispose()")


def test_calls_keep_their_order_their_inputs_and_the_state(loaded):
    found = loaded("""async () => {
      const {model, ids} = kept, scale = new Float32Array([1, 1]);
      const calls = [model.run([ids(1), scale])];
      scale.fill(10);
      calls.push(model.run({scale, ids: ids(2, 3)}), model.reset(), model.run([ids(0), scale]));
      model.dispose();
      return (await Promise.all(calls)).map((outputs) => outputs && Array.from(outputs[0].data));
    }""")
    assert found == [[2, 3], [120, 150], None, [0, 10]]
    assert "disposed" in loaded("() => failureOf(kept.model.reset())")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("[ids(1)]", "expected 2 inputs (ids, scale), found 1"),
        ("{ids: ids(1), gain: ones}", "expected 2 inputs (ids, scale), found ids, gain"),
        ("[ids(1), new Float64Array(2)]", "expected float32 (Float32Array), found Float64Array"),
        ("[ids(1), new Float32Array(3)]", "expected 2 elements for the shape [2], found 3"),
        ("[ids(1), null]", "input 'scale': expected float32 (Float32Array), found null"),
        ("[ids(1.5), ones]", "input 'ids': expected int64 values, found 1.5 at 0"),
        ("[ids(2n ** 64n), ones]", "expected int64 values, found 18446744073709551616 at 0"),
        ("[new BigInt64Array(1), ones]", "expected {data, shape}, as its sizes vary"),
        ("[{data: [1], shape: [1, 1]}, ones]", "expected 1 dimensions, found [1, 1]"),
        ("[{data: [1], shape: [-1]}, ones]", "expected a shape of whole numbers, found [-1]"),
        ("[ids(...Array(9).fill(0)), ones]", "input 'ids'"),
        ("[ids(5000), ones]", "index 5000 is out of bounds"),
        ("[ids(1), ones], {method: 'decode'}", "no method 'decode'; expected one of: forward"),
    ],
)
def test_a_wrong_input_is_named_and_the_model_goes_on(loaded, inputs, message):
    failure, after = loaded(f"""async () => {{
      const {{model, ids}} = kept, ones = new Float32Array([1, 1]);
      const failure = await failureOf(model.run({inputs}));
      return [failure, Array.from((await model.run([ids(1), ones]))[0].data)];
    }}""")
    assert failure.startswith("RushlightError")
    assert message in failure
    assert after == [2, 3]


@pytest.mark.full
@pytest.mark.parametrize("engine", ["page"], indirect=True)
def test_a_reset_that_the_gpu_refuses_can_be_tried_again(loaded):
    failure, after = loaded("""async () => {
      const {model, ids} = kept, ones = new Float32Array([1, 1]);
      await model.run([ids(5), ones]);
      const clear = GPUCommandEncoder.prototype.clearBuffer;
      GPUCommandEncoder.prototype.clearBuffer = function (buffer) { clear.call(this, buffer, 1); };
      const failure = await failureOf(model.reset());
      GPUCommandEncoder.prototype.clearBuffer = clear;
      await model.reset();
      return [failure, Array.from((await model.run([ids(1), ones]))[0].data)];
    }""")
    assert "WebGPU refused" in failure
    assert after == [2, 3]


def test_it_loads_from_anything_and_reports_progress(engine, urls):
    sizes, methods, progress = engine(
        """async (url) => {
          const bytes = await (await fetch(url)).arrayBuffer(), progress = [];
          const shifted = new Uint8Array([0, ...new Uint8Array(bytes)]).subarray(1);
          const sources = [new URL(url), await fetch(url), new Blob([bytes]), bytes, shifted];
          const models = await Promise.all(sources.map((source) => load(source)));
          await load(url, {onProgress: (each) => progress.push(each)});
          return [bytes.byteLength, models.map((model) => model.methods), progress];
        }""",
        urls["cpu"],
    )
    ids = {"name": "ids", "dtype": "int64", "mutated": False}
    ids["dims"] = [{"min": 1, "max": 8, "example": 2}]
    assert [each[0]["inputs"][0] for each in methods] == [ids] * 5
    assert progress[-1] == {"loaded": sizes, "total": sizes}


@pytest.mark.parametrize(
    ("loading", "message"),
    [
        ("load(url + '?cut')", r"io: .*\?cut: the download was cut off after \d+ of \d+ bytes"),
        ("load(url + '.gone')", "io: cannot read .*gone: the server answered 404"),
        ("load(bytes.subarray(0, 9000))", "invalid-file: .*the file is cut off"),
        ("load(flipped(200))", "invalid-file: .*the file is damaged: its checksum"),
        ("load(flipped(bytes.length - 99))", "invalid-file: .*weights .* do not match"),
        ("load(new URL('blank.html', url))", "invalid-file: .*expected a .rush file"),
        ("load(42)", "expected a URL or a file's bytes, found number"),
        ("load(url, {backend: 'webgpu'})", "the file has no steps on the GPU"),
        ("load(url, {wasm: url})", "cannot compile the runtime"),
        ("load(url, {signal: AbortSignal.abort()})", "AbortError"),
        ("load(new Response(new ReadableStream()), {signal: AbortSignal.timeout(9)})", "Timeout"),
        ("fetch(url).then(async (r) => (await r.blob(), load(r)))", "has been read already"),
        ("load(url, {wasm: new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])})", "cannot start the"),
    ],
)
def test_a_bad_download_is_refused_in_words(engine, urls, loading, message):
    failure = engine(
        f"""async (url) => {{
          const bytes = new Uint8Array(await (await fetch(url)).arrayBuffer());
          const flipped = (at) => bytes.map((byte, i) => i === at ? byte ^ 1 : byte);
          const failure = await failureOf({loading});
          await load(url);
          return failure;
        }}""",
        urls["cpu"],
    )
    assert re.search(message, failure)


def test_without_webgpu_only_a_cpu_plan_runs(node, urls, site):
    backend, reason = node(
        "(path) => load(path).then((model) => [model.backend, model.fallbackReason])",
        str(site.folder / urls["webgpu,cpu"].rsplit("/")[-1]),
    )
    assert (backend, reason) == ("cpu", "there is no WebGPU here")
    with pytest.raises(rushlight.Error, match=r"no WebGPU here; compile with --backend webgpu,cpu"):
        node("load", urls["webgpu"])
    with pytest.raises(rushlight.Error, match="the file has no plan for the CPU"):
        node("load", urls["webgpu"], {"backend": "cpu"})
    with pytest.raises(rushlight.Error, match="expected a file for webgpu, found one for vulkan"):
        node("load", urls["vulkan"])


def test_the_runtime_is_small_and_has_our_version():
    assert len(gzip.compress((PACKAGE / "dist/rushlight.wasm").read_bytes())) < 600_000
    assert json.loads((PACKAGE / "package.json").read_text())["version"] == rushlight.__version__


@pytest.mark.full
def test_the_packed_package_installs_type_checks_and_runs(tmp_path, urls):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    (tmp_path / "package.json").write_text('{"type": "module"}')
    archive = run("npm", "pack", "--silent", PACKAGE)
    run("npm", "install", "--offline", "--no-audit", f"./{archive}")
    (tmp_path / "main.ts").write_text(f"""
        import {{ load, type Tensor }} from "rushlight";
        const model = await load("{urls["cpu"]}");
        const ids = {{ data: [3], shape: [1] }};
        const outputs: Tensor[] = await model.run([ids, {{ data: [1, 2] }}]);
        console.log(outputs[0].data.join());
    """)
    run("tsc", "--strict", "--module", "nodenext", "--target", "es2022", "main.ts")
    assert run("node", "main.js") == "6,14"


def test_each_load_draws_its_own_numbers_unless_it_has_a_seed(engine, site):
    program = rushlight.compile(Function(lambda x: x + torch.rand_like(x)), (torch.zeros(4),))
    draw = """async (url, options) => {
      const model = await load(url, options);
      const [output] = await model.run(new Float32Array(4));
      model.dispose();
      return [...output.data];
    }"""
    url = site.publish(program)
    assert engine(draw, url, {}) != engine(draw, url, {})
    for seed in (7, -(2**40) - 1):
        assert engine(draw, url, {"seed": seed}) == program.load(seed=seed)(torch.zeros(4)).tolist()

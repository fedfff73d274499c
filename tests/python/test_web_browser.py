"""What only a browser can show: a GPU in trouble, a worker, and the demo page."""

import base64
import subprocess
import sys
from pathlib import Path

import pytest
import skimage.data
import torch
from playwright.sync_api import expect

import rushlight
from bench.web.site import PACKAGE, chromium
from harness.modules import Function
from harness.web import Page

pytestmark = pytest.mark.full
SCREENSHOTS = PACKAGE.parent / "build/screenshots"


@pytest.fixture(scope="module")
def url(site):
    """Of a model that gives the last of `n` numbers from 0, plus 1."""

    def forward(empty):
        return torch.arange(empty.shape[0]).float().flip(0)[:1] + 1

    sizes = (({0: torch.export.Dim("n", min=1, max=2**31 - 1)},),)
    exported = torch.export.export(Function(forward), (torch.ones(4, 0),), dynamic_shapes=sizes)
    return site.publish(rushlight.compile(exported, backend="webgpu,cpu", fallback=False))


@pytest.fixture
def fresh(site, browser):
    """A page of its own, where `kept.count(model, n)` runs that model."""
    with browser.new_context() as context:
        page = Page(site, context.new_page())
        page("""() => { kept.count = async (model, n) =>
          (await model.run({data: new Float32Array(0), shape: [n, 0]}))[0].data[0] }""")
        yield page


def test_a_lost_gpu_is_named_and_a_new_load_works(fresh, url):
    during, after, reloaded = fresh(
        """async (url) => {
          const request = GPUAdapter.prototype.requestDevice;
          GPUAdapter.prototype.requestDevice = async function (wanted) {
            return (kept.device = await request.call(this, wanted));
          };
          const model = await load(url, {backend: "webgpu"});
          const call = failureOf(kept.count(model, 5));
          kept.device.destroy();
          const failures = [await call, await failureOf(kept.count(model, 5))];
          return [...failures, await kept.count(await load(url, {backend: "webgpu"}), 7)];
        }""",
        url,
    )
    assert "io: the GPU was lost" in during
    assert "load the model again" in after
    assert reloaded == 7


def test_a_limit_or_full_memory_fails_only_that_call(fresh, url):
    limit, refused, count = fresh(
        """async (url) => {
          const request = GPUAdapter.prototype.requestDevice;
          GPUAdapter.prototype.requestDevice = function () { return request.call(this); };
          const model = await load(url, {backend: "webgpu"});
          const limit = await failureOf(kept.count(model, 100e6));
          const create = GPUDevice.prototype.createBuffer;
          GPUDevice.prototype.createBuffer = function ({usage}) {
            return create.call(this, {usage, size: 2 ** 40});
          };
          const refused = await failureOf(kept.count(model, 1000));
          GPUDevice.prototype.createBuffer = create;
          return [limit, refused, await kept.count(model, 1000)];
        }""",
        url,
    )
    assert "expected at most 268435456 bytes in one GPU buffer" in limit
    assert "WebGPU refused the model" in refused
    assert "exceeds the max buffer size" in refused
    assert count == 1000


def test_with_no_adapter_or_a_software_one_the_cpu_plan_runs(playwright, fresh, site, url):
    loading = "(url) => load(url).then((model) => [model.backend, model.fallbackReason])"
    assert fresh(loading, url)[0] == "cpu"
    assert "is a software GPU" in fresh(loading, url)[1]
    with chromium(playwright, has_webgpu=False) as browser:
        bare = Page(site, browser.new_page())
        assert bare(loading, url) == ["cpu", "WebGPU has no adapter for this machine's GPU"]
        with pytest.raises(rushlight.Error, match="WebGPU has no adapter"):
            bare("load", url, {"backend": "webgpu"})


@pytest.mark.parametrize("backend", ["webgpu", "cpu"])
def test_it_runs_in_a_worker(page, site, url, backend):
    (site.folder / f"{backend}.js").write_text(f"""
        import {{ load }} from "./package/index.js";
        load("{url}", {{ backend: "{backend}" }}).then(async (model) => {{
          const [output] = await model.run({{ data: [], shape: [9, 0] }});
          postMessage([model.backend, output.data[0]]);
        }}).catch((error) => postMessage(error.message));
    """)
    waiting = """(script) => new Promise((resolve, reject) => {
      const worker = new Worker(script, {type: "module"});
      Object.assign(worker, {onmessage: ({data}) => resolve(data), onerror: reject});
    })"""
    assert page(waiting, f"/{backend}.js") == [backend, 9]


def drop(page, name, contents):
    files = page.evaluate_handle(
        """([name, text]) => {
          const files = new DataTransfer();
          files.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
          return files;
        }""",
        [name, base64.b64encode(contents).decode()],
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})


def test_the_demo_page(site, browser):
    subprocess.run([sys.executable, PACKAGE / "demo/build.py", site.folder / "demo"], check=True)
    photos = Path(skimage.data.__file__).parent
    expect.set_options(timeout=180_000)
    page = browser.new_page(viewport={"width": 1000, "height": 720})
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    best, status, alert = page.locator("li").first, page.locator("#status"), page.locator("#error")

    page.route("**/model.rush", lambda route: route.fulfill(body="<html>"), times=1)
    page.goto(f"{site.url}/demo/")
    expect(alert).to_contain_text("expected a .rush file")

    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files(photos / "chelsea.png")
    expect(best).to_contain_text("cat")
    expect(alert).to_be_hidden()
    expect(page.locator("#backend")).to_have_text("WebAssembly")
    expect(page.locator("#latency")).to_contain_text(" ms")
    on_cpu = page.locator("li").all_inner_texts()
    assert len(on_cpu) == 5

    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#backend")).to_have_text("WebGPU")
    expect(status).to_contain_text("It looks like")
    assert page.locator("li").all_inner_texts() == on_cpu
    page.screenshot(path=SCREENSHOTS / "demo.png")

    drop(page, "<b>notes.txt", b"no picture")
    expect(alert).to_contain_text("<b>notes.txt is not a picture")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 800})
    page.screenshot(path=SCREENSHOTS / "demo-error.png", full_page=True)
    drop(page, "coffee.png", (photos / "coffee.png").read_bytes())
    expect(best).to_contain_text("espresso")
    assert faults == []

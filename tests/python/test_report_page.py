"""The page of `inspect --html`, in Chromium. The screenshots are for people to look at."""

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

from bench.options import ROOT
from harness.modules import Function
from harness.quantized import Network, subject

pytestmark = pytest.mark.full
SCREENSHOTS = ROOT / "build/screenshots"


@pytest.fixture
def show(cli, browser, tmp_path):
    """Opens a program's page. Nothing may be fetched, and nothing may go wrong."""
    troubles = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:

        def show(program, *flags, method="forward"):
            torch.export.save(program, tmp_path / "model.pt2")
            source = "model.pt2"
            if method != "forward":
                source = f"{method}.rush"
                cli("compile", f"{method}=model.pt2", "-o", source, cwd=tmp_path)
            cli("inspect", source, "--html", "report.html", *flags, cwd=tmp_path)
            page = context.new_page()
            page.goto((tmp_path / "report.html").as_uri())
            return page

        context.on("weberror", lambda error: troubles.append(error.error))
        context.on("console", lambda message: troubles.append(message.text))
        context.on("request", lambda x: x.url.endswith("report.html") or troubles.append(x.url))
        yield show
    assert troubles == []


def test_each_view_leads_to_a_module_and_its_line(show):
    page = show(subject(Network).program, "--quantize", "int4", "--profile")
    details = page.locator("#details")
    page.locator("details", has_text="Quantization").locator("tr", has_text="head").click()
    expect(details).to_contain_text("head")
    expect(details).to_contain_text("quantized.py:")
    expect(page.locator(".node.selected")).to_be_in_viewport()

    page.locator("details", has_text="Profile").locator("tr").first.click()
    expect(details).to_contain_text("Time")
    page.locator("#arena").click(position={"x": 1, "y": 40})
    expect(details).to_contain_text("Step 0")

    page.locator("#search").fill("DEPTHWISE conv")
    expect(page.locator("#matches")).to_have_text("1 of 1")
    expect(page.locator(".node.selected")).to_contain_text("depthwise")
    page.screenshot(path=SCREENSHOTS / "report.png")
    page.locator("#search").fill("absent")
    expect(page.locator("#matches")).to_have_text("no steps match")


def test_steps_are_coloured_by_backend(show):
    module = nn.Sequential(nn.Linear(8, 8), Function(lambda x: x.double().sin()))
    page = show(
        torch.export.export(module, (torch.ones(2, 8),)), "--backend", "vulkan", "--offload-all"
    )
    colours = page.locator(".node").evaluate_all(
        "nodes => nodes.map(node => getComputedStyle(node).borderLeftColor)"
    )
    assert len(set(colours)) == page.locator("#legend span").count() > 1
    expect(page.locator("details", has_text="stay on the CPU")).to_contain_text("float64")
    page.screenshot(path=SCREENSHOTS / "report-backends.png")


class Long(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Linear(4, 4)

    def forward(self, x):
        for _ in range(1250):
            x = x.softmax(0) @ x.cumsum(1)
        return self.last(x)


def test_5000_nodes_stay_usable(show):
    page = show(torch.export.export(Long(), (torch.ones(4, 4),)))
    expect(page.locator("#legend")).to_have_text("cpu: 5001")
    page.locator("#search").fill("last")
    expect(page.locator(".node.selected")).to_be_in_viewport()
    expect(page.locator("#details")).to_contain_text("Step 5000")
    page.locator("#search").fill("softmax")
    page.locator("#search").press("Shift+Enter")
    expect(page.locator("#matches")).to_have_text("1250 of 1250")
    assert page.locator("*").count() < 1000
    page.screenshot(path=SCREENSHOTS / "report-long.png")


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)><!--{{report}}&lt"
    module = nn.Sequential()
    module.add_module(name, nn.Linear(2, 2))
    page = show(torch.export.export(module, (torch.ones(2),)), method="<b>bold")
    page.locator(".node").click()
    expect(page.locator("#details")).to_contain_text(name)
    expect(page.locator("#method")).to_have_text("<b>bold")
    expect(page.locator("h1")).to_have_text("<b>bold.rush")
    assert page.locator("img").count() == 0

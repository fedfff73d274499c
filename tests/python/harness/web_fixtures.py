"""The JavaScript engines of web.py, each started when a test first needs it."""

import shutil

import pytest

from bench.web.site import Site, chromium
from harness.web import BRIDGE, Node, Page


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as served:
        (served.folder / "bridge.js").symlink_to(BRIDGE)
        yield served
    shutil.rmtree(served.folder)


@pytest.fixture(scope="session")
def node(site):
    with Node(site) as started:
        yield started


# Its event loop is the thread's while it lasts, so other modules must not meet it.
@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def browser(playwright):
    with chromium(playwright) as started:
        yield started


@pytest.fixture(scope="module")
def page(site, browser):
    return Page(site, browser.new_page())


@pytest.fixture(params=["node", pytest.param("page", marks=pytest.mark.full)])
def engine(request):
    return request.getfixturevalue(request.param)

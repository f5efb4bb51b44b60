import pytest
from playwright.sync_api import expect

from tests.browser.driving import CHROMIUM, chromium
from tests.serving import Served

expect.set_options(timeout=20_000)


def pytest_itemcollected(item):
    """A test in a browser takes seconds, so the default run has only those that are marked `smoke`."""
    if not item.get_closest_marker("smoke"):
        item.add_marker(pytest.mark.slow)


# Not for the whole session: Playwright keeps an event loop running, and async tests need to start their own.
@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("needs `chromium` on PATH: on Debian, apt-get install chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """An empty tab. Any console error fails the test, but for requests that it sets `may_fail` for."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.set_default_timeout(20_000)
    opened, errors = context.new_page(), []
    opened.may_fail = False
    opened.on("pageerror", lambda error: errors.append(error.stack))
    opened.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield opened
    seen = [text for text in errors if not (opened.may_fail and text.startswith("Failed to load resource"))]
    context.close()
    assert seen == []


@pytest.fixture
def server():
    with Served("--file", "graph.json") as served:
        yield served


@pytest.fixture
def page(browser, server, tab):
    """The viewer, signed in by the printed link."""
    tab.goto(server.link)
    return tab

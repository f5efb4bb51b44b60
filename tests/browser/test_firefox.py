"""The main paths once more, in Debian's Firefox."""

import pytest

from tests.browser.driving import call, record, root
from tests.browser.firefox import ENTER, FIREFOX, firefox

pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Firefox: on Debian, apt-get install firefox-esr")


@pytest.fixture
def page(server, tmp_path):
    with firefox(tmp_path / "profile") as tab:
        tab.goto(server.link)
        yield tab
        assert tab.errors == []


def test_from_the_list_to_a_failure_its_note_the_memory_and_a_comparison(page):
    page.find("h2", "No runs yet")
    for run_id, start, amount in (("good", 0, 10.5), ("bad", 200, 1000)):
        ask = call("llm:plan", start=start + 1, input=[{"role": "user", "content": "Refund me"}], output="Done")
        failure = "too much" if amount > 500 else None
        refund = call("tool:refund", start=start + 5, input={"30": amount, "10": 1.0}, error=failure)
        record(run_id, root(start, start + 10, error=failure), ask, refund)

    page.click(".first-error", "too much")
    page.find("[aria-label=Input] .json", "301000101.0")
    page.click("[aria-label='Copy input']")
    page.find(".toast", "Copied input")
    page.type("k")
    page.find(".panel .message", "Refund me")
    page.type("e")
    page.click(".panel textarea")
    page.type(f"Totals are in cents{ENTER}")
    page.click("a", "Open in memory")
    page.find(".panel h2", "shop/tool:refund")

    page.type("r")
    page.click(".is-ok .tick")
    page.click(".is-error .tick")
    page.click("a.primary", "Compare")
    page.find(".difference mark", "10.5")
    page.type("o")
    page.click(".runs a[href]")
    page.click("a.whole")
    page.click("button", "Transcript")
    page.find(".transcript", "Refund me")

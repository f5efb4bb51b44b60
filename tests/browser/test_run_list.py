import pytest
from playwright.sync_api import expect

from graphmind.providers.usage import Usage
from tests.browser.driving import MARKUP, assert_markup_is_inert, button, call, panel, record, root


def test_an_empty_list_says_how_to_get_a_run_and_the_first_appears_by_itself(page, server):
    expect(page.get_by_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")).to_be_visible()
    model = call("llm:plan", usage=Usage(1200, 34))
    record("first", root(end=1500, error="over the limit"), model, call("tool:refund", error="over the limit"))
    row = page.locator("tbody tr")
    for text in ("error", "shop", "refund over the limit", "ago", "1.5 s", "1,234"):
        expect(row).to_contain_text(text)
    row.get_by_role("link", name="over the limit").click()
    expect(panel(page).get_by_role("heading", name="refund")).to_be_visible()


def test_filters_and_pages_are_places_that_back_returns_to(page):
    for number in range(52):
        record(f"run{number}", root(start=number), name=f"ticket {number}")
    record("other", root(start=60, error="no"), app="billing")
    rows = page.locator("tbody tr")
    expect(page.get_by_text("1–50 of 53 runs")).to_be_visible()
    page.get_by_role("link", name="Older").click()
    expect(rows).to_contain_text(["ticket 2", "ticket 1", "ticket 0"])
    button(page, "Failed").click()
    expect(rows).to_contain_text(["billing"])
    page.get_by_label("App").select_option("shop")
    expect(page.get_by_text("No runs match")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("App")).to_have_value("")
    page.go_back()
    expect(rows).to_have_count(3)
    page.go_forward()
    expect(rows).to_have_count(1)


def test_search_opens_the_execution_that_mentions_the_words(page):
    calls = [call("tool:look", f"c{n}", start=n, input={"order": f"ORD-{n}", "note": MARKUP}) for n in (1, 2, 3)]
    record("run", root(), *calls)
    expect(page.locator("tbody tr")).to_have_count(1)
    page.keyboard.press("/")
    page.keyboard.type("ORD-2")
    expect(page.locator("mark")).to_have_text(["ORD-2"])
    assert_markup_is_inert(page)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("region", name="Input")).to_contain_text("ORD-2")
    page.go_back()
    page.get_by_role("searchbox").focus()
    expect(page.get_by_role("searchbox")).to_have_value("ORD-2")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_two_ticked_runs_are_compared_with_the_first_difference_marked(page):
    for run_id, start, total in (("good", 0, 84.5), ("bad/#", 200, 8450)):
        look = call("tool:look", start=start + 1, input={"order": 7}, output={"total": total})
        refund = call("tool:refund", start=start + 5, input={"amount": total}, error="too much" * (total > 500) or None)
        record(run_id, root(start, start + 10), look, refund)
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for box in page.get_by_role("checkbox").all():
        box.click()
    page.get_by_role("link", name="Compare").click()
    first, cause = page.locator(".difference").first, page.locator(".difference", has_text="Likely cause")
    expect(first).to_contain_text("got different input at$.amount")
    expect(first.locator("mark")).to_have_text(["84.5", "8450"])
    expect(page.get_by_role("treeitem").filter(has_text="first difference")).to_contain_text(["refund"] * 2)
    expect(page.get_by_role("region", name="Input")).to_contain_text(["84.5", "8450"])
    expect(page.locator(".node-changes")).to_contain_text("refundok→error")
    button(cause, "Show in full").click()
    expect(page.get_by_role("region", name="Output")).to_contain_text(["total84.5", "total8450"])


def record_many(count):
    for number in range(count):
        failure = "slow down" if number % 20 else None
        record(f"run{number}", root(start=number, input="a parcel", error=failure), name=f"ticket {number}")


def test_a_search_is_the_list_with_its_filter_and_its_pages(page, server):
    record_many(60)
    button(page, "Failed").click()
    page.get_by_role("searchbox").fill("parcel")
    expect(page.locator("mark")).to_have_count(50)
    expect(page.get_by_text("1–50 of 57 runs")).to_be_visible()
    page.get_by_role("link", name="Older").click()
    expect(page.locator("a.whole")).to_have_text([f"ticket {number}" for number in range(7, 0, -1)])


@pytest.mark.parametrize("query", ["Spring sale", "4f1c9e", "chat-77", "RateLimit"])
def test_a_run_is_found_by_its_name_id_conversation_or_the_start_of_its_error(page, query):
    record("other", root())
    failing = call("llm:plan", error="RateLimitError: slow down")
    record("4f1c9e02", root(), failing, name="Spring sale mailing", conversation="chat-77")
    expect(page.locator("a.whole")).to_have_count(2)
    page.get_by_role("searchbox").fill(query)
    expect(page.locator("a.whole")).to_have_text(["Spring sale mailing"])


def test_the_list_keeps_its_scroll_and_ticks_and_a_new_page_opens_at_its_top(page):
    record_many(90)
    expect(page.get_by_text("1–50 of 90 runs")).to_be_visible()
    for number in (46, 45):
        page.get_by_role("checkbox", name=f"Compare ticket {number}").click()
    compare = page.get_by_role("link", name="Compare")
    expect(compare).to_be_in_viewport()
    scrolled = page.locator(".scrolling").evaluate("list => list.scrollTop")
    assert scrolled > 1000
    compare.click()
    expect(page.get_by_role("heading", name="Compare runs")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    expect(page.locator(".scrolling")).to_have_js_property("scrollTop", scrolled)
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("link", name="ticket 39")).to_be_in_viewport()


def test_a_row_has_its_question_answer_cost_and_findings(page):
    loop = [call("tool:look", f"look{n}", start=n, input="same") for n in range(1, 5)]
    model = call("llm:plan", start=9, model="gpt-4o-mini", usage=Usage(1_000_000, 0))
    record("looping", root(input="Where is it?", output="In Porto."), *loop, model, name="looping")
    record("free", root(start=5), name="free")
    row = page.locator("tbody tr", has_text="looping")
    for text in ("Where is it?", "In Porto.", "$0.15"):
        expect(row).to_contain_text(text)
    page.get_by_role("link", name="Cost").click()
    expect(page.locator("a.whole")).to_have_text(["looping", "free"])
    row.get_by_role("link", name="loop", exact=True).click()
    expect(page.locator("a.whole")).to_have_text(["looping"])


def test_the_old_rows_are_marked_until_a_search_has_answered(page):
    record("parcel", root(input="Where is my parcel?"))
    record("refund", root(input="A refund, please"))
    expect(page.locator("tbody tr")).to_have_count(2)
    page.evaluate("""() => {
        const [real, gate] = [fetch, new Promise((resolve) => (window.answer = resolve))];
        window.fetch = (address, options) => gate.then(() => real(address, options));
    }""")
    page.get_by_label("Search runs").fill("parcel")
    expect(page.locator(".listing")).to_have_css("opacity", "0.4")
    page.evaluate("answer()")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator(".listing")).to_have_css("opacity", "1")

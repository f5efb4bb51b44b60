"""The overview, filters in the address, conversations and thumbs."""

import re

from playwright.sync_api import expect

from graphmind.providers.usage import Usage
from tests.browser.driving import button, call, panel, record, root
from tests.serving import Served
from tests.support import cli

DAY = 86_400_000


def record_week():
    """Two runs now, one two days ago and one ten days ago. A million input tokens of this model cost $0.15."""
    for run_id, days, user, release, error in [
        ("new", 0, "ann", "v42", None),
        ("broken", 0, "bob", "v42", "too much"),
        ("earlier", 2, "ann", "v41", None),
        ("old", 10, "ann", "v41", None),
    ]:
        start = -days * DAY
        model = call("llm:plan", start=start + 1, model="gpt-4o-mini", usage=Usage(1_000_000, 0))
        tool = call("tool:refund" if error else "tool:look", start=start + 5, error=error)
        record(
            run_id,
            root(start, start + 100, error=error),
            model,
            tool,
            name=run_id,
            user=user,
            labels={"release": release},
        )


def tile(page, name):
    return page.get_by_role("region", name=name, exact=True)


def listed(page):
    return page.locator(".run-list a.whole")


def test_the_overview_adds_up_the_last_week(page, server):
    record_week()
    page.keyboard.press("o")
    expect(tile(page, "Cost").locator(".headline")).to_have_text("$0.45▲ $0.30")
    expect(tile(page, "Runs").locator(".headline")).to_have_text("3▲ 21 failed")
    expect(tile(page, "Latency").locator(".headline b")).to_have_text("100 ms")
    expect(tile(page, "Runs").locator(".column")).to_have_count(8)
    expect(tile(page, "Costliest models").locator("tbody tr")).to_have_text("gpt-4o-mini33M$0.45")
    page.get_by_label("Period").select_option("Any time")
    expect(tile(page, "Cost").locator(".headline")).to_have_text("$0.60")


def test_every_bar_and_row_leads_to_its_runs(page, server):
    record_week()
    page.goto(f"{server.url}/#/overview?by=label.release")
    for region, link, runs in [
        ("Runs", "1 run, 0 failed", ["earlier"]),
        ("Failures", "1 failure", ["broken", "new"]),
        ("Slowest tools", "look", ["new", "earlier"]),
        ("Costliest models", "gpt-4o-mini", ["broken", "new", "earlier"]),
        ("Commonest failures", "too much", ["broken"]),
        ("Runs by", "v41", ["earlier"]),
    ]:
        tile(page, region).get_by_role("link", name=link).click()
        expect(listed(page)).to_have_text(runs)
        page.go_back()


def test_a_short_period_is_drawn_by_the_hour(page, server):
    record_week()
    page.goto(f"{server.url}/#/overview?since=24h")
    expect(tile(page, "Runs").locator(".column")).to_have_count(25)
    tile(page, "Runs").get_by_role("link").click()
    expect(listed(page)).to_have_text(["broken", "new"])


def test_filters_live_in_the_address_and_go_with_the_reader_to_the_totals(page):
    record_week()
    button(page, "Filters").click()
    page.get_by_label("User").fill("ann")
    page.get_by_label("Labels, one on each line").fill("release=v41\ntool=look")
    button(page, "Apply").click()
    expect(listed(page)).to_have_text(["earlier", "old"])
    page.reload()
    expect(page.locator(".filter-chip")).to_have_text(["User ann", "release=v41", "tool=look"])
    page.get_by_role("link", name="release=v41").click()
    expect(listed(page)).to_have_text(["new", "earlier", "old"])
    page.get_by_role("link", name="Totals").click()
    expect(tile(page, "Runs").locator(".headline b")).to_have_text("3")


def test_a_bad_filter_is_explained_in_its_form_and_in_a_link(page, server):
    page.may_fail = True
    record_week()
    button(page, "Filters").click()
    page.get_by_label("From").fill("last tuesday")
    button(page, "Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("an age such as 7d")
    button(page, "Cancel").click()
    for place in ("", "overview"):
        page.goto(f"{server.url}/#/{place}?score=<")
        expect(page.locator(".notice")).to_contain_text("helpful<1")
        expect(page.locator(".filter-chip")).to_have_text("Score <")


def test_a_thumb_scores_a_run_beside_the_customer_and_can_be_taken_back(page, server):
    record_week()
    cli("runs", "score", "earlier", "helpful", "1", "--comment", "Quick and kind")
    page.goto(f"{server.url}/#/run/earlier")
    scores = panel(page).locator(".scores li")
    theirs = re.compile("^helpful1.*Quick and kind")
    expect(button(page, "Helpful")).to_have_attribute("aria-pressed", "false")
    button(page, "Helpful").click()
    expect(button(page, "Helpful")).to_have_attribute("aria-pressed", "true")
    button(page, "Not helpful").click()
    expect(scores).to_have_text([theirs, re.compile("^helpful0thumb in the viewer")])
    page.goto(f"{server.url}/#/?score=helpful<1")
    listed(page).get_by_text("earlier").click()
    button(page, "Not helpful").click()
    expect(scores).to_have_text([theirs])
    assert server.tool("get_run", runId="earlier")["run"]["scores"] == {"helpful": 1}


def test_a_failures_filter_names_the_failure(page, server):
    record_week()
    page.goto(f"{server.url}/#/overview")
    tile(page, "Commonest failures").get_by_role("link").click()
    page.reload()
    expect(page.locator(".filter-chip").last).to_have_text("Failure refund: too much")
    page.get_by_role("link", name="Totals").click()
    expect(tile(page, "Runs")).to_be_visible()
    expect(page.locator(".filter-chip").last).to_have_text("Failure refund: too much")


def test_the_demo_fills_the_overview_and_no_page_scrolls_sideways_on_a_phone(page, server):
    run = cli("demo", "--no-serve").stdout.strip().partition("#/")[2]
    a, b = (each["id"] for each in server.tool("list_runs", app="support-agent")["runs"])
    chat = server.tool("list_runs", app="shop-chat")["runs"][0]["conversationId"]
    page.set_viewport_size({"width": 360, "height": 740})
    too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.className)"
    for place, shows in [
        ("overview", ".ranking tbody tr"),
        ("", ".run-list tbody tr"),
        ("chats", ".chat-list tbody tr"),
        (f"conversation/{chat}", ".bubble"),
        (run, ".execution .error-card"),
        (f"run/{a}?view=transcript", ".transcript .message"),
        (f"compare/{a}/{b}", ".difference"),
    ]:
        page.goto(f"{server.url}/#/{place}")
        expect(page.locator(shows).first).to_be_visible()
        assert page.locator("html, .scrolling, .run, .columns, .panel-body").evaluate_all(too_wide) == []
    page.goto(f"{server.url}/#/{run}")
    expect(page.locator(".execution .error-card")).to_be_in_viewport()


def test_the_overview_counts_real_runs_and_the_list_marks_the_others(page, server):
    cli("demo", "--no-serve")
    record("mine", root(0, 100), name="mine")
    record("again", root(200, 300), name="again", replay_of="mine")
    page.goto(f"{server.url}/#/overview")
    expect(tile(page, "Runs").locator(".headline b")).to_have_text("1")
    expect(page.get_by_text("Demo runs and replays are left out. To count them")).to_be_visible()
    page.get_by_role("link", name="These runs").click()
    expect(listed(page)).to_have_text(["mine"])
    page.get_by_title("Remove this filter").click()
    expect(page.get_by_role("link", name="demo", exact=True).first).to_be_visible()
    page.get_by_role("link", name="replay", exact=True).click()
    expect(listed(page)).to_have_text(["again"])
    button(page, "Filters").click()
    page.get_by_label("Source").select_option("Real runs")
    button(page, "Apply").click()
    expect(listed(page)).to_have_text(["mine"])


def test_runs_are_grouped_by_week_and_each_week_leads_to_its_runs(page, server):
    for name, days in ("now", 0), ("earlier", 14):
        record(name, root(-days * DAY, -days * DAY + 100), name=name)
    page.goto(f"{server.url}/#/overview?since=any")
    page.get_by_label("Group by").select_option("week")
    weeks = tile(page, "Runs by").locator("tbody tr")
    expect(weeks).to_have_text([re.compile(r"^\d{4}-\d\d-\d\d")] * 2)
    weeks.first.get_by_role("link").first.click()
    expect(listed(page)).to_have_text(["earlier"])


def test_the_slowest_tools_are_those_with_the_longest_median_and_one_run_is_its_own_median(page, server):
    steady = [call("tool:steady", end=501)]
    # One call in three is very slow, which lifts the mean and leaves the median.
    erratic = [call(f"tool:erratic{n}", f"{n}-{ms}", end=1 + ms) for n in range(6) for ms in (10, 20, 9000)]
    record("long", root(end=1_249_000), *steady, *erratic)
    page.goto(f"{server.url}/#/overview")
    expect(tile(page, "Slowest tools").locator("tbody tr").first).to_contain_text("steady")
    expect(tile(page, "Latency").locator(".headline b")).to_have_text("20 min 49 s")


def test_a_browsers_old_name_for_its_zone_works_on_a_system_that_lacks_it(browser):
    record_week()
    with Served(env={"PYTHONTZPATH": ""}) as server, browser.new_context(timezone_id="Asia/Calcutta") as context:
        page = context.new_page()
        page.goto(server.link)
        expect(listed(page)).to_have_count(4)
        page.keyboard.press("o")
        expect(tile(page, "Runs").locator(".headline b")).to_have_text("3")

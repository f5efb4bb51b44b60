"""The failure cards of a run's summary."""

from playwright.sync_api import expect

from tests.browser.driving import call, panel, record, root


def test_each_failing_node_has_its_own_notes(page, server):
    record("run", root(), call("tool:look", error="not found"), call("tool:refund", start=5, error="too much"))
    server.tool("create_entities", entities=[{"name": "shop/tool:look", "entityType": "t", "observations": ["Old"]}])
    page.goto(f"{server.url}/#/run/run")
    look, refund = (page.get_by_role("group", name=f"Failure of {name}") for name in ("look", "refund"))
    refund.get_by_label("Leave a note").fill("Totals are in cents")
    page.keyboard.press("Enter")
    expect(refund.locator(".notes li")).to_have_text(["Totals are in cents"])
    expect(look.locator(".notes li")).to_have_text(["Old"])
    notes = {error["nodeName"]: error["notes"] for error in server.tool("find_errors")["errors"]}
    assert notes == {"look": ["Old"], "refund": ["Totals are in cents"]}


def test_the_failure_that_ended_the_run_comes_first_and_the_rest_can_be_reached(page, server):
    handled = [call(f"tool:try{number}", start=number, error=f"handled {number}") for number in range(1, 7)]
    record("run", root(error="too much"), *handled, call("tool:refund", start=50, error="too much"))
    page.goto(f"{server.url}/#/run/run")
    cards = panel(page).locator(".error-card")
    expect(cards.first).to_contain_text("refund failedended the run")
    expect(page.get_by_text("ended the run")).to_have_count(1)
    page.get_by_role("button", name="2 left").click()
    expect(cards).to_have_count(7)


def test_inspect_opens_the_error_that_the_card_shows(page, server):
    first = call("tool:refund", "first", error="timed out")
    record("run", root(error="too much"), first, call("tool:refund", "second", start=50, error="too much"))
    page.goto(f"{server.url}/#/run/run")
    expect(panel(page).locator(".error-card")).to_contain_text("too much")
    panel(page).get_by_role("link", name="Inspect").click()
    expect(page.locator(".execution .error-card")).to_contain_text("too much")


def test_a_run_that_ended_well_has_no_failure_that_ended_it(page, server):
    record("run", root(), call("tool:look", error="not found"))
    page.goto(f"{server.url}/#/run/run")
    expect(panel(page)).to_contain_text("Handled failures")
    expect(page.get_by_text("ended the run")).to_have_count(0)


def test_a_failure_shows_what_worked_last_time(page, server):
    def failing(start):
        return call("tool:Bash", "fails", start=start, input={"command": "python3 refund.py"}, error="no limit")

    worked = call("tool:Bash", "works", start=9, input={"command": "LIMIT=5 python3 refund.py"})
    record("old", root(), failing(1), call("tool:Edit", start=5, input="<b>bold</b>"), worked)
    record("new", root(200, 300), failing(201))
    page.goto(f"{server.url}/#/run/new")
    fix = page.get_by_role("region", name="What worked last time")
    expect(fix.locator("code")).to_have_text(["python3 refund.py", "<b>bold</b>", "LIMIT=5 python3 refund.py"])
    fix.get_by_role("link", name="Succeeded").click()
    expect(page).to_have_url(f"{server.url}/#/run/old/node/tool%3ABash?execution=works")
    expect(fix).to_have_count(0)


def test_a_note_can_be_left_on_one_failure_of_a_node(page, server):
    record("run", root(), call("tool:Bash", "a", error="no limit"), call("tool:Bash", "b", start=5, error="no disk"))
    page.goto(f"{server.url}/#/run/run/node/tool%3ABash?execution=b")
    page.get_by_label("Only for this failure").check()
    page.get_by_label("Leave a note").fill("Empty the cache")
    page.keyboard.press("Enter")
    expect(page.locator(".notes li")).to_have_text(["this failureEmpty the cache"])
    notes = {error["message"]: error["notes"] for error in server.tool("find_errors")["errors"]}
    assert notes == {"no limit": [], "no disk": ["Empty the cache"]}


def test_a_draft_and_its_tick_stay_with_their_failure(page, server):
    record("run", root(), call("tool:Bash", "a", error="no limit"), call("tool:Bash", "b", start=5, error="no disk"))
    draft, tick = page.get_by_label("Leave a note"), page.get_by_label("Only for this failure")
    page.goto(f"{server.url}/#/run/run/node/tool%3ABash?execution=a")
    tick.check()
    draft.fill("Set LIMIT")
    page.get_by_role("button", name="Next failure").click()
    expect(page.locator(".execution .error-card")).to_contain_text("no disk")
    expect(draft).to_have_value("")
    expect(tick).not_to_be_checked()
    page.get_by_role("link", name="Memory", exact=True).click()
    expect(page.get_by_text("The memory is empty")).to_be_visible()
    page.goto(f"{server.url}/#/run/run/node/tool%3ABash?execution=a")
    expect(draft).to_have_value("Set LIMIT")
    expect(tick).to_be_checked()

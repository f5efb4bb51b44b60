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


def test_a_row_names_and_opens_the_failure_that_ended_its_run(page, server):
    others = call("tool:Bash", "a", error="timed out"), call("tool:Bash", "b", start=5, error="no disk")
    record("run", root(error="too much"), *others, call("tool:Bash", "c", start=50, error="too much"))
    page.get_by_role("link", name="Bash too much").click()
    expect(page).to_have_url(f"{server.url}/#/run/run/node/tool%3ABash?execution=c")


def test_each_failure_of_one_node_has_its_own_card_and_notes(page, server):
    errors = ["timed out", "no disk", "timed out", "too much"]
    calls = [call("tool:Bash", f"c{at}", start=5 * at + 1, error=error) for at, error in enumerate(errors)]
    record("run", root(error="too much"), *calls)
    page.goto(f"{server.url}/#/run/run")
    cards = page.get_by_role("group", name="Failure of Bash")
    expect(cards.locator(".error-card p")).to_have_text(["too much", "timed out", "no disk"])
    expect(cards.locator(".error-card b")).to_have_text(["Bash failed", "Bash failed 2 times", "Bash failed"])
    cards.last.get_by_label("Only for this failure").check()
    cards.last.get_by_label("Leave a note").fill("Empty the cache")
    page.keyboard.press("Enter")
    expect(cards.locator(".notes")).to_have_text(["", "", "this failureEmpty the cache"])
    cards.last.get_by_role("link", name="Inspect").click()
    expect(page.locator(".execution .error-card")).to_contain_text("no disk")
    for error in server.tool("find_errors")["errors"]:
        page.goto(error["link"])
        expect(page.locator(".execution .error-card")).to_contain_text(error["message"])


def test_next_failure_brings_it_into_view_in_a_transcript(page, server):
    failing = {30: "no disk", 450: "too much"}
    calls = [call("tool:Bash", f"c{at}", start=at, input=f"step {at}", error=failing.get(at)) for at in range(1, 500)]
    record("run", root(end=600), *calls)
    page.goto(f"{server.url}/#/run/run?view=transcript")
    entries = page.locator(".transcript .message")
    expect(entries.first).to_be_visible()
    for error in [*failing.values(), "no disk"]:
        page.get_by_role("button", name="Next failure").click()
        expect(entries.filter(has_text=error)).to_be_in_viewport()


def test_a_run_that_ended_well_has_no_failure_that_ended_it(page, server):
    record("run", root(), call("tool:look", error="not found"))
    page.goto(f"{server.url}/#/run/run")
    expect(panel(page)).to_contain_text("Handled failures")
    expect(page.get_by_text("ended the run")).to_have_count(0)


def test_a_failure_shows_what_worked_last_time(page, server):
    def failing(start):
        return call("tool:Bash", "fails", start=start, input={"command": "python3 refund.py"}, error="no budget")

    worked = call("tool:Bash", "works", start=9, input={"command": "LIMIT=5 python3 refund.py"})
    record("old", root(), failing(1), call("tool:log_in", start=5, input="<b>bold</b>"), worked)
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


def test_calls_that_did_not_run_say_why_and_are_no_failures(page, server):
    refused = call("tool:Edit", status="aborted", declined="refused")
    record("run", root(), refused, call("tool:Bash", start=5, status="aborted", declined="cancelled"))
    page.goto(f"{server.url}/#/run/run")
    calls = panel(page).locator(".section", has_text="Did not run")
    expect(calls.locator(".line")).to_have_text(
        ["Editbecause you or your rules said no", "Bashbecause another call failed"]
    )
    expect(page.locator(".error-card, .banner")).to_have_count(0)
    calls.get_by_role("link", name="Edit").click()
    expect(page.locator(".execution .callout")).to_have_text(
        "This call did not run, because you or your rules said no."
    )

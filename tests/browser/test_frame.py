from pathlib import Path

from playwright.sync_api import expect

from graphmind import Memory
from tests.browser.driving import button, call, panel, record, root, row_of
from tests.serving import Served


def test_unknown_addresses_say_so_and_a_run_that_arrives_late_opens(page, server):
    page.may_fail = True
    for place, says in [
        ("nowhere", "No such page"),
        ("memory/entity/%E0%A4%A", "No such entity"),
        ("compare/a/b", "No such run"),
        ("run/late/node/tool%3Anone", "No such run"),
    ]:
        page.goto(f"{server.url}/#/{place}")
        expect(page.get_by_role("heading", name=says)).to_be_visible()
    record("late", root())
    expect(page.get_by_role("heading", name="No such node")).to_be_visible()


def test_a_lost_connection_is_shown_over_the_page_until_the_server_is_back(page, server):
    page.may_fail = True
    record("before", root())
    expect(page.locator("tbody tr")).to_have_count(1)
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("Lost the connection")
    expect(page.locator("tbody tr")).to_be_visible()
    page.keyboard.press("m")
    expect(page.get_by_text("Cannot reach Graphmind")).to_be_visible()
    with Served(port=server.port):
        expect(page.get_by_text("The memory is empty")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_broken_database_is_named_and_leaves_the_memory_usable(page):
    page.may_fail = True
    expect(page.get_by_text("No runs yet")).to_be_visible()
    Path("garbage").write_text("not a database " * 1000)
    for side_file in Path().glob("runs.db-*"):
        side_file.unlink()
    Path("garbage").replace("runs.db")
    expect(page.get_by_text("The store cannot be read")).to_be_visible()
    expect(page.locator(".page-problem")).to_contain_text("runs.db")
    page.keyboard.press("m")
    expect(page.get_by_text("The memory is empty")).to_be_visible()


def test_a_browser_that_may_not_edit_reads_and_is_told_why(tab):
    Memory().create_entities([{"name": "Alice", "entityType": "person", "observations": ["Likes tea"]}])
    with Served("--read-only") as server:
        tab.goto(f"{server.link}#/memory/entity/Alice")
        expect(panel(tab).get_by_text("Likes tea")).to_be_visible()
        expect(panel(tab).get_by_text("--read-only")).to_be_visible()
        expect(tab.get_by_label("Add a fact")).to_be_hidden()
        tab.goto("about:blank")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        expect(page.get_by_text("No runs yet")).to_be_visible()
        return page.evaluate("Number(getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)) < 128")

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    button(page, "Switch between light and dark").click()
    page.reload()
    assert not is_dark()


def test_the_viewer_works_under_the_prefix_of_a_proxy(server, tab):
    def proxy(route):
        if "/team/" not in route.request.url:
            return route.abort()
        return route.continue_(url=route.request.url.replace("/team/", "/", 1))

    record("run", root(), call("tool:refund", input="the order"))
    tab.request.get(server.link)
    tab.route("**", proxy)
    tab.goto(f"{server.url}/team/#/run/run/node/tool%3Arefund")
    expect(panel(tab)).to_contain_text("the order")
    assert tab.get_by_role("link", name="HTML").evaluate("link => link.pathname") == "/team/api/export"


def test_no_message_says_that_the_server_is_away_once_it_is_back(page, server):
    page.may_fail = True
    record("run", root(), call("tool:refund", error="too much"), call("tool:look", input="the order"))
    page.goto(f"{server.url}/#/run/run")
    page.get_by_label("Leave a note").fill("Ask first")
    server.stop()
    page.keyboard.press("Enter")
    button(page, "Helpful").click()
    away = page.get_by_text("The server does not answer")
    expect(away).to_have_count(2)
    with Served(port=server.port) as again:
        expect(page.get_by_text("is back. Try again")).to_have_count(2)
        expect(page.get_by_label("Leave a note")).to_have_value("Ask first")
        again.stop()
    row_of(page, "look").click()
    button(page, "Transcript").click()
    expect(away.first).to_be_visible()
    with Served(port=server.port):
        expect(panel(page)).to_contain_text("the order")
        expect(away).to_have_count(0)


def test_the_empty_page_advises_a_set_up_that_records_into_its_own_database(tab, tmp_path):
    with Served("--db", "my runs.db") as server:
        tab.goto(server.link)
        advice = f"export GRAPHMIND_DB='{tmp_path / 'my runs.db'}'\ngraphmind init claude-code"
        expect(tab.locator("code", has_text="graphmind init")).to_have_text(advice)
        tab.goto("about:blank")

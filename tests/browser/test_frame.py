from pathlib import Path

from playwright.sync_api import expect

from graphmind import Memory
from tests.browser.driving import button, call, panel, record, root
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

"""Two projects of one name."""

from playwright.sync_api import expect

from graphmind import settings
from tests.mcp.test_projects import chat


def test_each_is_an_app_of_its_own_and_its_notes_keep_the_plain_name(page, server):
    run, _ = chat(settings.database(), "/work/acme/api", "Ship the invoices")
    chat(settings.database(), "/work/initech/api", "Ship the reports")
    page.goto(f"{server.url}/#/")
    expect(page.get_by_text("Ship the reports")).to_be_visible()
    page.get_by_label("App", exact=True).select_option("acme/api")
    expect(page.get_by_text("Ship the reports")).to_have_count(0)
    expect(page.get_by_text("Ship the invoices")).to_be_visible()
    page.goto(f"{server.url}/#/run/{run}")
    expect(page.locator(".run-title")).to_contain_text("acme/api")
    page.get_by_label("Leave a note").fill("Set a target")
    page.keyboard.press("Enter")
    expect(page.locator(".notes li")).to_have_text(["Set a target"])
    (entity,) = server.tool("read_graph")["entities"]
    assert entity["name"].startswith("api/tool:Bash")

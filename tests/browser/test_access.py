"""Signing in, being signed out, and copying."""

import shlex
import time

import pytest
from playwright.sync_api import expect

from graphmind.web.access import SIGN_IN_SECONDS, Access
from tests.browser.driving import button, call, panel, record, root
from tests.browser.nginx import NGINX, nginx
from tests.postgres import PASSWORD, free_port
from tests.serving import Served
from tests.support import cli

TOKEN = "a-long-made-up-token"
WITH_TOKEN = {"GRAPHMIND_TOKEN": TOKEN}


def sign_in(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    button(page, "Sign in").click()


def leave_note(page):
    page.get_by_label("Leave a note").fill("Totals are in cents")
    page.keyboard.press("Enter")
    expect(page.locator(".notes li")).to_have_text(["Totals are in cents"])


def test_after_a_token_change_the_page_asks_for_a_sign_in_and_returns_to_its_place(tab):
    tab.may_fail = True
    with Served(env=WITH_TOKEN) as first:
        tab.goto(first.url)
        sign_in(tab)
        expect(tab.get_by_text("No runs yet")).to_be_visible()
    with Served(port=first.port, env={"GRAPHMIND_TOKEN": "another-made-up-token"}):
        tab.keyboard.press("m")
        expect(tab.get_by_role("heading", name="You are signed out")).to_be_visible()
        expect(tab.get_by_text("Cannot reach")).to_have_count(0)
        tab.get_by_role("link", name="Sign in", exact=True).click()
        sign_in(tab, "another-made-up-token")
        expect(tab.get_by_text("The memory is empty")).to_be_visible()
        tab.goto("about:blank")


def test_the_cookie_lasts_thirty_days_in_the_browser_and_on_the_server(tab, monkeypatch):
    tab.may_fail = True
    monkeypatch.setenv("GRAPHMIND_TOKEN", TOKEN)
    access = Access("127.0.0.1")
    with Served(env=WITH_TOKEN) as server:
        tab.goto(server.url)
        sign_in(tab)
        expect(tab.get_by_text("No runs yet")).to_be_visible()
        [cookie] = tab.context.cookies()
        assert cookie["expires"] == pytest.approx(time.time() + 30 * 86400, abs=300)

        def status_with(value):
            return server.request("GET", "/api/status", None, {"cookie": f"{cookie['name']}={value}"}).status

        expired = access.cookie(time.time() - SIGN_IN_SECONDS - 1)
        assert status_with(access.cookie(time.time() - SIGN_IN_SECONDS + 600)) == 200
        assert status_with(expired) == 401
        assert status_with(f"9{expired}") == 401
        tab.context.add_cookies([cookie | {"value": expired}])
        expect(tab.get_by_role("alert")).to_contain_text("You are signed out")
        tab.goto("about:blank")


def test_an_old_link_says_what_to_do_and_leads_on_to_its_run(server, tab):
    tab.may_fail = True
    record("run", root(), name="the ticket")
    tab.goto(f"{server.url}/sign-in?key=old#/run/run")
    expect(tab.get_by_role("heading", name="This link is out of date")).to_be_visible()
    tab.get_by_role("link", name="Continue without signing in").click()
    expect(tab.get_by_role("heading", name="the ticket")).to_be_visible()


def test_a_read_only_server_gives_each_refusal_its_own_reason(tab):
    record("run", root(), call("tool:refund", error="too much"))
    with Served("--read-only") as server:
        assert b"--read-only" in server.post("/api/tools/delete_entities", {"entityNames": []}).body
        tab.goto(f"{server.url}/#/run/run")
        expect(panel(tab).get_by_text("--read-only")).to_be_visible()
        tab.get_by_role("button", name="Breakpoints").click()
        expect(tab.locator("#debug-menu")).to_contain_text("open the link that")
        expect(tab.locator("#debug-menu")).not_to_contain_text("--read-only")
        tab.goto("about:blank")


@pytest.mark.skipif(not NGINX, reason="needs nginx: on Debian, apt-get install nginx-light")
@pytest.mark.parametrize("with_token", [True, False])
def test_signing_in_behind_nginx_with_tls(browser, tmp_path, with_token):
    record("run", root(), call("tool:refund", error="too much"))
    port = free_port()
    base = f"https://localhost:{port}"
    with (
        Served(env={"GRAPHMIND_BASE_URL": base} | (WITH_TOKEN if with_token else {}), port=free_port()) as server,
        nginx(tmp_path / "nginx", port, server.port),
        browser.new_context(ignore_https_errors=True) as context,
    ):
        page = context.new_page()
        page.goto(f"{server.link.partition('#')[0]}#/run/run")
        if with_token:
            sign_in(page)
        leave_note(page)
        assert page.url == f"{base}/#/run/run"
        assert [cookie["secure"] for cookie in context.cookies()] == [True]


@pytest.mark.smoke
def test_the_empty_pages_command_fills_it_and_the_main_paths_work_on_each_engine(db, tab, monkeypatch):
    monkeypatch.setenv("GRAPHMIND_DB", "elsewhere.db")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with Served("--db", db, "--file", "a graph.json") as server:
        tab.goto(server.link)
        command = tab.get_by_text("graphmind demo").inner_text()
        assert PASSWORD not in tab.content()
        assert f"{server.url}/#/run/" in cli(*shlex.split(command)[1:]).stdout
        button(tab, "Failed").click()
        tab.get_by_role("searchbox").fill("exceeds")
        expect(tab.locator("mark").first).to_be_visible()
        tab.locator("a.whole").first.click()
        expect(tab.locator(".row.is-error")).to_be_visible()
        tab.keyboard.press("e")
        expect(tab.locator(".execution .error-card")).to_contain_text("exceeds the limit")
        leave_note(tab)
        button(tab, "on error").click()
        expect(button(tab, "on error")).to_have_attribute("aria-pressed", "true")
        button(tab, "Compare").click()
        tab.get_by_role("dialog").get_by_role("link").first.click()
        expect(tab.locator(".difference").first).to_be_visible()
        tab.goto("about:blank")


REFUSE_CLIPBOARD = "navigator.clipboard.writeText = () => Promise.reject(new DOMException('', 'NotAllowedError')); 0"


def test_copying_works_where_the_clipboard_api_is_refused(page, server):
    record("the run", root())
    page.goto(f"{server.url}/#/run/the%20run")
    page.evaluate(REFUSE_CLIPBOARD)
    button(page, "Copy run id").click()
    expect(page.get_by_text("Copied run id")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "the run"


def test_where_all_copying_is_refused_the_text_is_offered_selected(page, server):
    record("the run", root())
    page.goto(f"{server.url}/#/run/the%20run")
    page.evaluate(f"document.execCommand = () => false; {REFUSE_CLIPBOARD}")
    button(page, "Copy run id").click()
    expect(page.get_by_role("alert")).to_contain_text("does not allow copying")
    page.keyboard.press("Control+c")
    assert page.evaluate("navigator.clipboard.readText()") == "the run"

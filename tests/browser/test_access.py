"""Signing in, being signed out, and copying."""

import shlex
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from graphmind.web.access import SIGN_IN_SECONDS, Access
from tests.browser.driving import button, call, panel, record, root
from tests.browser.nginx import NGINX, nginx
from tests.postgres import PASSWORD, free_port
from tests.serving import Served
from tests.support import cli, cli_json, eventually

TOKEN = "a-long-made-up-token"
WITH_TOKEN = {"GRAPHMIND_TOKEN": TOKEN}


def sign_in(page, token=TOKEN, label="Token"):
    page.get_by_label(label).fill(token)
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


@pytest.fixture
def asked(server, tab):
    """A browser that is not signed in, on the link that a command printed for a run."""
    tab.may_fail = True
    record("run", root(), name="the ticket")
    tab.goto(cli_json("runs", "list", "--json", "--port", server.port)["runs"][0]["link"])
    expect(tab.get_by_text("Open the link that graphmind serve")).to_be_visible()
    assert "the ticket" not in tab.content()
    return tab


def expect_the_run(page, server):
    expect(page.get_by_role("heading", name="the ticket")).to_be_visible()
    assert page.url == f"{server.url}/#/run/run"


@pytest.mark.parametrize("pasted", ["link", "secret"])
def test_a_link_says_how_to_sign_in_and_then_opens_its_page(server, asked, pasted):
    sign_in(asked, "a guess", "Link or secret")
    expect(asked.get_by_role("alert")).to_have_text("That is not this server's link or secret.")
    secret = Path(asked.locator("code").last.inner_text()).read_text()
    sign_in(asked, server.link if pasted == "link" else secret, "Link or secret")
    expect_the_run(asked, server)


def test_the_printed_link_leads_on_to_the_page_that_was_asked_for_once(server, asked):
    asked.goto(server.link)
    expect_the_run(asked, server)
    asked.goto(server.link)
    expect(asked.locator("tbody tr")).to_have_count(1)
    assert asked.url == f"{server.url}/"


def test_the_waiting_page_opens_when_another_tab_signs_in(server, asked):
    asked.context.new_page().goto(server.link)
    expect_the_run(asked, server)


def test_an_old_link_says_what_to_do_and_leads_on_to_its_run(server, tab):
    tab.may_fail = True
    record("run", root(), name="the ticket")
    tab.goto(f"{server.url}/sign-in?key=old#/run/run")
    expect(tab.get_by_role("alert")).to_have_text("This link is out of date.")
    sign_in(tab, server.link, "Link or secret")
    expect_the_run(tab, server)


def test_a_link_on_another_site_opens_at_once_in_a_browser_that_is_signed_in(server, page):
    record("run", root(), name="the ticket")
    Path("chat.html").write_text(f'<a href="{server.url}/#/run/run">the run</a>')
    page.goto(Path("chat.html").resolve().as_uri())
    page.get_by_role("link").click()
    expect_the_run(page, server)


def test_the_browser_that_the_demo_starts_is_signed_in_without_the_secret_in_its_command_line(tab):
    noted = Path("opened")
    Path("browser").write_text('#!/bin/sh\necho "$@" > noting && mv noting opened')
    Path("browser").chmod(0o700)
    with Served(command="demo", opens=True, env={"BROWSER": str(Path("browser").resolve())}) as demo:
        eventually(noted.exists)
        opened = noted.read_text().strip()
        assert demo.secret not in opened
        assert Path(urlsplit(opened).path).stat().st_mode & 0o777 == 0o600
        tab.goto(opened)
        expect(panel(tab).get_by_role("heading", name="issueRefund")).to_be_visible()
        tab.goto("about:blank")


def test_a_teams_token_deletes_no_run(tab):
    record("run", root(), call("tool:refund"))
    with Served(env=WITH_TOKEN) as server:
        assert server.post("/api/delete-run", {"runId": "run"}).status == 404
        assert server.post("/api/delete-chat", {"conversationId": "chat"}).status == 404
        assert server.tool("list_runs")["total"] == 1
        tab.may_fail = True
        tab.goto(server.url)
        sign_in(tab)
        tab.goto(f"{server.url}/#/run/run")
        expect(button(tab, "Compare")).to_be_visible()
        expect(button(tab, "Delete the run")).to_be_hidden()


def test_a_read_only_server_refuses_edits_and_takes_breakpoints(tab):
    record("run", root(), call("tool:refund", error="too much"))
    with Served("--read-only") as server:
        assert b"--read-only" in server.post("/api/tools/delete_entities", {"entityNames": []}).body
        assert b"--read-only" in server.post("/api/delete-run", {"runId": "run"}).body
        assert b"--read-only" in server.post("/api/delete-chat", {"conversationId": "chat"}).body
        tab.goto(f"{server.link}#/run/run/node/tool%3Arefund")
        expect(panel(tab).get_by_text("--read-only")).to_be_visible()
        expect(button(tab, "Delete the run")).to_be_hidden()
        button(tab, "on error").click()
        expect(button(tab, "on error")).to_have_attribute("aria-pressed", "true")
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

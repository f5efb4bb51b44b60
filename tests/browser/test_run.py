import shlex

from playwright.sync_api import expect

from graphmind.providers.usage import Usage
from graphmind.runs.model import TRANSCRIPT_REPORTER
from tests.browser.driving import MARKUP, assert_markup_is_inert, button, call, panel, record, root, row_of
from tests.serving import Served
from tests.support import cli, cli_json


def test_the_demo_opens_on_its_failing_node_and_one_choice_shows_the_cause(tab):
    with Served(command="demo") as demo:
        tab.goto(demo.link)
        expect(panel(tab).get_by_role("heading", name="issueRefund")).to_be_visible()
        expect(tab.locator(".execution .error-card")).to_contain_text("exceeds the limit")
        button(tab, "Compare").click()
        tab.get_by_role("dialog").get_by_role("link").click()
        expect(tab.locator(".difference", has_text="Likely cause")).to_contain_text("searchOrders")
        tab.goto("about:blank")


def test_links_from_tools_open_their_run_and_node_whatever_the_ids_hold(page, server):
    names = ["files/read", "100% sure", "%2F", "#1?x=y&z", "訂單 é 🙂", MARKUP]
    for name in names:
        record(f"run {name}", root(), call(f"tool:{name}", "only", input=name, error=name), app=name, name=name)
    links = {error["nodeName"]: error["link"] for error in server.tool("find_errors")["errors"]}
    runs = {run["app"]: run["link"] for run in server.tool("list_runs")["runs"]}
    for name in names:
        page.goto(links[name])
        expect(panel(page).get_by_role("heading", level=2)).to_have_text(name)
        expect(page.get_by_role("region", name="Input").locator(".well")).to_have_text(name)
        assert_markup_is_inert(page)
        page.goto(runs[name])
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(panel(page)).to_contain_text(f"{name} failed")
        assert_markup_is_inert(page)


def test_a_run_shows_where_it_failed_and_what_it_spent_without_a_click(page, server):
    loop = [call("tool:look", f"look{n}", start=n, input="same") for n in range(1, 41)]
    big = call("llm:big", start=41, model="gpt-4o-mini", usage=Usage(800_000, 100_000))
    small = call("llm:small", start=42, model="unheard-of", usage=Usage(100_000, 0))
    record("run", root(error="too much"), *loop, big, small, call("tool:refund", start=50, error="too much"))
    page.goto(f"{server.url}/#/run/run")
    expect(page.locator(".card.is-error")).to_have_text("refund1 call · 1 failed")
    expect(page.locator(".card", has_text="look")).to_contain_text("40 calls")
    expect(page.locator(".row.is-error")).to_be_in_viewport()
    expect(panel(page).locator(".error-card")).to_contain_text(["too much"])
    expect(panel(page)).to_contain_text("was called 40 times with the same input")
    expect(page.locator(".breakdown li")).to_have_text(["big900K90%", "small100K10%", "big$0.18100%"])
    expect(panel(page)).to_contain_text("1 model call with no known price")


def test_keys_alone_reach_every_execution(page, server):
    calls = [call("tool:look", f"c{n}", start=n, input=f"query {n}", error="no" * (n == 3) or None) for n in (1, 2, 3)]
    record("run", root(input="the ticket"), *calls)
    page.goto(f"{server.url}/#/run/run")
    expect(page.get_by_role("treeitem")).to_have_count(4)
    page.get_by_role("tree").focus()
    for key, text in [("j", "the ticket"), ("ArrowDown", "query 1"), ("e", "query 3"), ("k", "query 2")]:
        page.keyboard.press(key)
        expect(page.get_by_role("region", name="Input")).to_contain_text(text)
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("treeitem")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(panel(page)).to_contain_text("Handled failures")
    page.go_back()
    expect(page.get_by_role("region", name="Input")).to_contain_text("the ticket")


def test_a_running_run_updates_in_place_and_keeps_the_selection(page, server):
    record("run", root(status="running"), call("llm:write", status="running", output="Dear"), planned=["tool:send"])
    page.goto(f"{server.url}/#/run/run/node/llm%3Awrite")
    expect(page.locator(".stream")).to_have_text("Dear")
    expect(page.locator(".card.is-planned")).to_have_text("sendplanned")
    record("run", call("llm:write", status="running", output="Dear customer,"))
    expect(page.locator(".stream")).to_have_text("Dear customer,")
    later = call("llm:write", "again", start=5, error="later failure")
    record("run", call("llm:write", output="Dear customer, done."), later, call("tool:send"), root(), incomplete=True)
    expect(page.get_by_text("This run is incomplete")).to_be_visible()
    expect(page.get_by_role("region", name="Output")).to_contain_text("Dear customer, done.")
    expect(page.locator(".card.is-planned")).to_have_count(0)
    page.get_by_role("link", name="Next execution").click()
    expect(page.locator(".execution .error-card")).to_contain_text("later failure")
    expect(panel(page)).to_contain_text('File "shop.py", line 7')


def test_a_run_of_thousands_of_nodes_draws_a_part_and_still_shows_its_failure(page, server):
    wide = [call(f"tool:wide{n}", start=n, error="deep inside" * (n == 1200) or None) for n in range(1, 1500)]
    deep = [call(f"chain:deep{n}", parent=f"deep{n - 1}" if n else "root", start=2000 + n) for n in range(1500)]
    record("run", root(end=4000), *wide, *deep)
    page.goto(f"{server.url}/#/run/run")
    expect(page.get_by_text("of 3,000 nodes")).to_be_visible()
    expect(page.locator(".card.is-error")).to_be_in_viewport()
    expect(row_of(page, "wide1200")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60
    page.get_by_label("Filter executions").fill("deep1499")
    row_of(page, "deep1499").click()
    expect(page.locator(".card", has_text="deep1499")).to_be_in_viewport()


def test_a_note_on_a_failing_node_reaches_the_tools_and_typing_outlives_refreshes(page, server):
    record("run", root(status="running"), call("tool:refund", error="too much"))
    page.goto(f"{server.url}/#/run/run/node/tool%3Arefund")
    box, notes = page.get_by_label("Leave a note"), page.locator(".notes li")
    box.fill("Totals are in cents")
    box.press("Enter")
    expect(notes).to_have_text(["Totals are in cents"])
    box.fill("Half a")
    server.tool("create_entities", entities=[{"name": "tool:refund", "entityType": "t", "observations": [MARKUP]}])
    record("run", root())
    expect(notes).to_have_count(2)
    expect(page.locator(".run-head .badge")).to_have_text("ok")
    page.keyboard.type(" thought")
    page.keyboard.press("Enter")
    expect(notes).to_have_count(3)
    assert server.tool("find_errors")["errors"][0]["notes"] == ["Totals are in cents", "Half a thought", MARKUP]
    assert_markup_is_inert(page)


def test_downloads_import_back_and_open_from_disk_with_no_server(page, server, tmp_path):
    messages = [{"role": "user", "content": MARKUP}]
    record("a/run", root(), call("llm:plan", input=messages), call(f"tool:{MARKUP}", "bad", error=MARKUP), name=MARKUP)
    page.goto(server.tool("list_runs")["runs"][0]["link"])
    for name in ("JSONL", "HTML"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        download.value.save_as(tmp_path / f"run.{name.lower()}")
    cli("import", "run.jsonl", "--db", "other.db")
    assert cli_json("runs", "show", "a/run", "--json", "--db", "other.db") == cli_json(
        "runs", "show", "a/run", "--json"
    )
    source = (tmp_path / "run.html").read_text("utf-8")
    assert source == cli("runs", "export", "a/run", "--html").stdout
    assert "127.0.0.1" not in source
    assert str(tmp_path) not in source

    page.goto((tmp_path / "run.html").as_uri())
    server.stop()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(panel(page).locator(".error-card p")).to_have_text(MARKUP)
    page.locator(".card", has_text="plan").click()
    expect(page.locator(".message p")).to_have_text(MARKUP)
    assert_markup_is_inert(page)
    assert page.locator("a[href]:not([href^='#/run/'])").count() == 0


def test_a_run_with_prompts_gives_its_replay_command(page, server):
    asked = call("llm:gpt", input=[{"role": "user", "content": "Hello"}], reporter="graphmind.proxy")
    record("run one", root(input={"command": ["python", "my agent's.py"]}), asked)
    record("silent", root(), call("llm:gpt"))
    page.goto(f"{server.url}/#/run/run%20one")
    words = shlex.split(panel(page).locator("code", has_text="graphmind replay").inner_text())
    assert words[:3] == ["graphmind", "replay", "run one"]
    assert words[-3:] == ["--", "python", "my agent's.py"]
    expect(button(page, "Copy replay command")).to_be_visible()
    record("chat", root(), call("llm:claude", input="Hello", reporter=TRANSCRIPT_REPORTER))
    for run, model in (("silent", "gpt"), ("chat", "claude")):
        page.goto(f"{server.url}/#/run/{run}")
        expect(page.locator(".card", has_text=model)).to_be_visible()
        expect(button(page, "Copy replay command")).to_have_count(0)


def test_a_run_links_to_its_replays_and_they_are_told_apart_when_comparing(page, server):
    asked = {"input": [{"role": "user", "content": "Hello"}], "reporter": "graphmind.proxy"}
    record("first", root(input="Refund order 7"), call("llm:gpt", **asked))
    record("other", root(200, 300, input="Refund order 8", error="too much"))
    page.goto(f"{server.url}/#/run/first")
    expect(button(page, "Copy replay command")).to_be_visible()
    record("again", root(400, 2400, input="Refund order 7"), replay_of="first")
    replays = panel(page).get_by_role("group", name="Replays").get_by_role("link")
    expect(replays).to_have_count(1)
    expect(replays).to_have_attribute("href", "#/run/again")
    button(page, "Compare").click()
    rows = page.get_by_role("dialog").get_by_role("link")
    expect(rows).to_contain_text(["Refund order 7", "Refund order 8"])
    expect(rows).to_contain_text(["its replay", "too much"])
    expect(rows).to_contain_text(["2 s · again", "100 ms · other"])

import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, call, panel, record, root, row_of
from tests.serving import Served

AGENT = """
import graphmind

graphmind.configure(app="shop")

@graphmind.tool
def refund(amount):
    print("called", flush=True)
    raise ValueError("over the limit")

try:
    with graphmind.run("live ticket"):
        print(refund(900))
except BaseException as error:
    print(type(error).__name__)
"""


TWO_AT_ONCE = """
import threading, graphmind

graphmind.configure(app="shop")

@graphmind.tool
def refund(amount):
    print("called", flush=True)

def ticket():
    try:
        with graphmind.run("live ticket"):
            refund(900)
    except graphmind.Aborted:
        print("aborted", flush=True)

for _ in range(2):
    threading.Thread(target=ticket).start()
"""
WITH_A_SECRET = """
import graphmind

graphmind.configure(app="shop")

@graphmind.tool
def refund():
    return {"password": "made-up-secret", "20": 1.0, "3": 2.0}

with graphmind.run("live ticket"):
    print(refund())
"""


@contextmanager
def agent(script=AGENT, *, prints):
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            assert process.communicate(timeout=20)[0].splitlines() == prints
        finally:
            process.kill()


def break_at(page, server, point):
    record("earlier", root(), call("tool:refund"))
    page.goto(f"{server.url}/#/run/earlier/node/tool%3Arefund")
    button(page, point).click()
    expect(button(page, point)).to_have_attribute("aria-pressed", "true")
    return page.get_by_role("alert", name="Paused calls")


@pytest.mark.smoke
def test_a_failing_tool_is_paused_and_an_injected_result_ends_the_run_ok(page, server):
    paused = break_at(page, server, "on error")
    page.keyboard.press("m")
    with agent(prints=["called", "{'id': 12345678901234567891}"]):
        expect(paused).to_contain_text("ValueError: over the limit")
        assert "Paused" in page.title()
        paused.get_by_role("link", name="refund").click()
        expect(row_of(page, "tool:refund, paused")).to_be_visible()
        button(paused, "Inject…").click()
        page.get_by_label("The result to use instead").fill("refunded")
        button(page, "Inject and continue").click()
        expect(page.get_by_role("dialog")).to_contain_text("That is not JSON")
        page.get_by_label("The result to use instead").fill('{"id": 12345678901234567891}')
        button(page, "Inject and continue").click()
        expect(page.locator(".run-head .badge")).to_have_text("ok")
    expect(paused).to_be_hidden()
    expect(page.get_by_role("region", name="Output")).to_contain_text("injected")
    expect(row_of(page, "tool:refund")).to_contain_text("injected")
    expect(panel(page).get_by_role("term").filter(has_text="Paused")).to_be_visible()


def test_retry_calls_again_abort_ends_the_call_and_a_cleared_breakpoint_pauses_nothing(page, server):
    paused = break_at(page, server, "on error")
    with agent(prints=["called", "called", "Aborted"]):
        first = paused.locator(".pause").element_handle()
        button(paused, "Retry").click()
        first.wait_for_element_state("hidden")
        button(paused, "Abort").click()
    button(page, "on error").click()
    expect(page.locator(".has-breakpoint")).to_have_count(0)
    with agent(prints=["called", "ValueError"]):
        expect(paused).to_be_hidden()


def test_step_mode_pauses_before_a_node_and_the_menu_clears_breakpoints(page, server):
    paused = break_at(page, server, "after")
    page.get_by_role("button", name="Breakpoints").click()
    expect(page.locator("#debug-menu li")).to_have_text("refundafter, in shop")
    button(page, "Clear this breakpoint").click()
    expect(page.get_by_text("No breakpoints")).to_be_visible()
    page.get_by_role("switch", name="Step mode").click()
    expect(button(page, "Stepping")).to_be_visible()
    page.keyboard.press("Escape")
    with agent(prints=["called", "ValueError"]):
        expect(paused).to_contain_text("Paused beforerefund")
        expect(paused).to_contain_text('{"amount":900}')
        button(paused, "Continue").click()
    expect(paused).to_be_hidden()
    with agent(prints=["called", "ValueError"]):
        expect(paused).to_be_visible()
        page.keyboard.press("c")


@pytest.mark.parametrize("slow", [False, True])
def test_a_double_click_on_abort_ends_one_call(page, server, slow):
    paused = break_at(page, server, "before")
    with agent(TWO_AT_ONCE, prints=["aborted", "called"]) as process:
        expect(button(paused, "Abort")).to_have_count(2)
        box = button(paused, "Abort").first.bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        clicked = page.evaluate("performance.now()")
        expect(button(paused, "Abort")).to_have_count(1)
        # However long the list took to move on a busy machine, the second click comes this long after the first.
        second = (
            f"Object.defineProperty(MouseEvent.prototype, 'timeStamp', {{value: {clicked + (900 if slow else 90)}}}); 0"
        )
        page.evaluate(second)
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        time.sleep(0.5)
        assert process.poll() is None
        page.keyboard.press("c")


def test_retry_keeps_the_focus_and_each_attempt_has_its_own_error(page, server):
    paused = break_at(page, server, "on error")
    with agent(prints=["called", "called", "called", "Aborted"]):
        paused.get_by_role("link", name="refund").click()
        button(paused, "Retry").focus()
        for attempt in (2, 3):
            page.keyboard.press("Enter")
            expect(paused).to_contain_text(f"attempt {attempt}")
            expect(button(paused, "Retry")).to_be_focused()
        button(paused, "Abort").click()
    expect(row_of(page, "tool:refund")).to_contain_text(["attempt 1", "attempt 2", "attempt 3"])
    row_of(page, "tool:refund").first.click()
    expect(page.locator(".execution .error-card")).to_contain_text("over the limit")
    expect(page.locator(".banner.warning")).to_have_text("Someone aborted this run at a breakpoint.")


def test_c_continues_while_the_menu_is_open(page, server):
    paused = break_at(page, server, "before")
    with agent(prints=["called", "ValueError"]):
        expect(paused).to_be_visible()
        page.get_by_role("button", name="Breakpoints").click()
        page.keyboard.press("c")


def test_inject_keeps_a_masked_field_that_was_left_alone(page, server):
    paused = break_at(page, server, "after")
    with agent(WITH_A_SECRET, prints=["{'password': 'made-up-secret', '20': 1.0, '3': 5.0}"]):
        button(paused, "Inject…").click()
        box = page.get_by_label("The result to use instead")
        expect(page.get_by_role("dialog")).to_contain_text("keep their real values")
        assert "made-up-secret" not in box.input_value()
        box.fill(box.input_value().replace("2.0", "5.0"))
        button(page, "Inject and continue").click()


def test_inject_into_a_dead_script_is_refused_and_its_run_shows_a_lower_bound(page, server):
    page.may_fail = True
    paused = break_at(page, server, "before")
    with agent(prints=[]) as process:
        paused.get_by_role("link", name="refund").click()
        button(paused, "Inject…").click()
        page.get_by_label("The result to use instead").fill("1")
        process.kill()
    button(page, "Inject and continue").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).not_to_be_empty()
    button(page, "Cancel").click()
    expect(page.locator(".banner.warning")).to_contain_text("fell silent", timeout=60_000)
    expect(page.locator(".run-head")).to_contain_text("Durationat least")
    expect(row_of(page, "tool:refund")).to_contain_text("≥")


def test_a_restart_says_what_it_dropped_and_what_went_on_undecided(page, server):
    page.may_fail = True
    paused = break_at(page, server, "before")
    with agent(prints=["called", "ValueError"]):
        paused.get_by_role("link", name="refund").click()
        server.stop()
    with Served(port=server.port):
        expect(page.get_by_text("1 paused call went on with nobody's decision")).to_be_visible()
        expect(row_of(page, "tool:refund")).to_contain_text("released undecided")
        expect(page.get_by_role("status")).to_contain_text("dropped 1 breakpoint: refund")
        button(page, "Set again").click()
        expect(button(page, "before")).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_text("The server restarted")).to_be_hidden()
        page.goto("about:blank")


def test_a_breakpoint_on_an_observed_node_does_not_show_as_armed(page, server):
    record("run", root(), call("tool:refund", pausable=False))
    server.post("/api/debug/break", {"app": "shop", "kind": "tool", "name": "refund"})
    page.goto(f"{server.url}/#/run/run/node/tool%3Arefund")
    expect(panel(page)).to_contain_text("Cannot be paused")
    page.get_by_role("button", name="Breakpoints").click()
    expect(page.locator("#debug-menu li")).to_contain_text("Cannot be paused")
    expect(page.locator(".armed, .has-breakpoint")).to_have_count(0)


def test_step_mode_of_another_app_is_listed_and_not_shown_as_on(page, server):
    record("run", root())
    server.post("/api/debug/step", {"on": True, "app": "billing"})
    page.goto(f"{server.url}/#/run/run")
    page.get_by_role("button", name="Breakpoints").click()
    expect(page.locator("#debug-menu li")).to_have_text("Step modein billing")
    expect(page.get_by_role("switch", name="Step mode")).to_have_attribute("aria-checked", "false")

import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.browser.driving import button, call, panel, record, root, step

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


@contextmanager
def agent(*, prints):
    with subprocess.Popen([sys.executable, "-c", AGENT], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield
            assert process.communicate(timeout=20)[0].splitlines() == prints
        finally:
            process.kill()


def break_at(page, server, point):
    record("earlier", root(), call("tool:refund"))
    page.goto(f"{server.url}/#/run/earlier/node/tool%3Arefund")
    button(page, point).click()
    expect(button(page, point)).to_have_attribute("aria-pressed", "true")
    return page.get_by_role("alert", name="Held calls")


def test_a_failing_tool_is_held_and_an_injected_result_ends_the_run_ok(page, server):
    held = break_at(page, server, "on error")
    page.keyboard.press("m")
    with agent(prints=["called", "{'id': 12345678901234567891}"]):
        expect(held).to_contain_text("ValueError: over the limit")
        assert "Held" in page.title()
        held.get_by_role("link", name="refund").click()
        expect(step(page, "tool:refund, held")).to_be_visible()
        button(held, "Inject…").click()
        page.get_by_label("The result to use instead").fill("refunded")
        button(page, "Inject and continue").click()
        expect(page.get_by_role("dialog")).to_contain_text("That is not JSON")
        page.get_by_label("The result to use instead").fill('{"id": 12345678901234567891}')
        button(page, "Inject and continue").click()
        expect(page.locator(".run-head .badge")).to_have_text("ok")
    expect(held).to_be_hidden()
    expect(page.get_by_role("region", name="Output")).to_contain_text("injected")
    expect(step(page, "tool:refund")).to_contain_text("injected")
    expect(panel(page).get_by_role("term").filter(has_text="Held")).to_be_visible()


def test_retry_calls_again_abort_ends_the_call_and_a_cleared_breakpoint_holds_nothing(page, server):
    held = break_at(page, server, "on error")
    with agent(prints=["called", "called", "Aborted"]):
        first = held.locator(".hold").element_handle()
        button(held, "Retry").click()
        first.wait_for_element_state("hidden")
        button(held, "Abort").click()
    button(page, "on error").click()
    expect(page.locator(".has-breakpoint")).to_have_count(0)
    with agent(prints=["called", "ValueError"]):
        expect(held).to_be_hidden()


def test_step_mode_holds_before_a_node_and_the_menu_clears_breakpoints(page, server):
    held = break_at(page, server, "after")
    page.get_by_role("button", name="Breakpoints").click()
    expect(page.locator("#debug-menu li")).to_have_text("refundafter, in shop")
    button(page, "Clear this breakpoint").click()
    expect(page.get_by_text("No breakpoints")).to_be_visible()
    page.get_by_role("switch", name="Step mode").click()
    expect(button(page, "Stepping")).to_be_visible()
    page.keyboard.press("Escape")
    with agent(prints=["called", "ValueError"]):
        expect(held).to_contain_text("Held beforerefund")
        expect(held).to_contain_text('{"amount":900}')
        button(held, "Continue").click()
    expect(held).to_be_hidden()
    with agent(prints=["called", "ValueError"]):
        expect(held).to_be_visible()
        page.keyboard.press("c")

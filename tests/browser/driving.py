"""A browser, and runs to show in it."""

import shutil
import time
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from graphmind.runs.model import MILLISECOND, Batch, Execution, Failure, RunUpdate
from graphmind.runs.store import Store

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '</script><!--<img src=x onerror="window.attacked=1"><b>bold</b>'
# One pixel.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_START = time.time_ns() - 60_000 * MILLISECOND


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*_QUIET, "--disable-gpu", "--no-first-run"])


def call(node, id=None, parent="root", start=1, end=None, *, error=None, status=None, **fields):
    """An execution of `<kind>:<name>`, with times in milliseconds. `error` is a ValueError's message."""
    kind, _, name = node.partition(":")
    status = status or ("error" if error else "ok")
    return Execution(
        run_id="",
        id=id or name,
        kind=kind,
        name=name,
        parent_id=parent,
        started=_START + start * MILLISECOND,
        finished=None if status == "running" else _START + (end or start + 1) * MILLISECOND,
        status=status,
        error=error and Failure("ValueError", error, f'File "shop.py", line 7\nValueError: {error}'),
        **fields,
    )


def root(start=0, end=100, **fields):
    return call("agent:support", "root", "", start, end, **fields)


def record(run_id, *executions, app="shop", db="runs.db", source="live", **fields):
    for execution in executions:
        execution.run_id, execution.app = run_id, app
    update = RunUpdate(id=run_id, app=app, alive_until=time.time_ns() + 600_000 * MILLISECOND, **fields)
    with closing(Store(Path(db).resolve())) as store:
        store.write(Batch(list(executions), [update], source=source))


def panel(page):
    return page.get_by_role("complementary", name="Details")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def row_of(scope, name):
    """A row of the timeline."""
    return scope.get_by_role("treeitem", name=name)


def assert_markup_is_inert(page):
    assert page.locator("main img, main script, main b:text-is('bold')").count() == 0
    assert page.evaluate("window.attacked") is None

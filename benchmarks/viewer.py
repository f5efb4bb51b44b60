"""How long large runs and graphs take to open in the viewer: python -m benchmarks.viewer

Each figure is the median time from navigation in a new tab, with an empty cache, until the content is painted. A small
run is the baseline, and all pages take turns, so other load on the machine falls on them alike. The first time is
given too, since the server has then cached nothing about the page. Needs `chromium`.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from benchmarks import memory_graphs
from benchmarks.report import Report
from graphmind.providers.usage import Usage
from tests.browser.driving import call, chromium, record, root
from tests.serving import Served

SIZE = 10_000
ROUNDS = 5
ABOUT_A_SECOND = 1.25
_PAINTED = """selector => new Promise(resolve => {
  const look = () => document.querySelector(selector)?.checkVisibility()
    ? setTimeout(() => resolve(performance.now() / 1000)) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""
# What it is, its address, and what is there once it has opened.
BASELINE = ("a run of 20 executions", "run/small", ".row")
PAGES = [
    ("a run of 10,000 executions", "run/long", ".row"),
    ("a run of 10,000 distinct nodes", "run/wide", ".row"),
    ("an execution with 7 MB of JSON", "run/heavy/node/tool%3Adump", ".json-row"),
    ("a graph of 10,000 entities", "memory", ".entity"),
]


def record_run(run_id: str, size: int, names: int) -> None:
    calls = [
        call(f"tool:step{n % names}", str(n), start=n, input={"query": f"order {n}"}, output="found")
        if n % 2
        else call(f"llm:step{n % names}", str(n), start=n, model="gpt-4o-mini", usage=Usage(100 + n, 20 + n % 97))
        for n in range(1, size)
    ]
    record(run_id, root(end=size + 1), *calls)


def seconds_to_open(browser: Browser, url: str, selector: str) -> float:
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        page = context.new_page()
        page.goto(url, wait_until="commit")
        return float(page.evaluate(_PAINTED, selector))


def measure(report: Report) -> None:
    record_run("small", 20, 8)
    record_run("long", SIZE, 8)
    record_run("wide", SIZE, SIZE)
    rows = [{"id": n, "text": f"row {n} " * 10} for n in range(58_000)]
    record("heavy", root(), call("tool:dump", output={"count": len(rows), "rows": rows}))
    memory_graphs.write(SIZE, Path("graph.json"), Path("graph.jsonl"))
    with Served("--db", "runs.db", "--file", "graph.json") as server, chromium() as browser:
        rounds = [
            [seconds_to_open(browser, f"{server.link}#/{place}", selector) for _, place, selector in [BASELINE, *PAGES]]
            for _ in range(ROUNDS)
        ]
    baseline, *others = zip(*rounds, strict=True)
    report.figure(BASELINE[0], f"{median(baseline):.2f} s")
    for (what, _, _), times in zip(PAGES, others, strict=True):
        figure = (
            f"{median(times):.2f} s, {median(times) / median(baseline):.1f}x the small run (first {times[0]:.2f} s)"
        )
        report.figure(what, figure, f"about a second, {ABOUT_A_SECOND} at most", median(times) <= ABOUT_A_SECOND)


if __name__ == "__main__":
    outcome = Report()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_DATA_HOME"] = scratch
        measure(outcome)
    sys.exit(outcome.missed)

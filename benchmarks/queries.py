"""The run tools on a long history and on 100 runs, on both engines: python -m benchmarks.queries [RUNS] [--db DB ...]

Each run has 20 executions, and one run in five fails. Tools are called in this process, with no transport to hide
their time, on the two histories in turn; figures are medians.

Each `--db` names a database that already holds the long history, which saves minutes. The benchmark adds runs to it, so
give it a copy. `python -c "from benchmarks.queries import *; fill(Desk('DB'), 50_000)"` makes one. Intake into it
is then not measured straight after a bulk load, when PostgreSQL is at its slowest.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import load
from benchmarks.report import Report, seconds
from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND, SECOND, Execution, Failure, batches
from graphmind.runs.queries.refresh import refresh
from tests.postgres import Postgres
from tests.runs.desk import Desk
from tests.spans import START

CALLS = {
    "list_runs": ({}, 3),
    "list_runs, filtered": ({"app": "app 0", "status": "error", "limit": 5}, 3),
    "get_run": ({"runId": "run 50"}, 3),
    "get_node": ({"runId": "run 50", "nodeId": "tool:search"}, 3),
    "find_errors": ({}, 3),
    "search_runs": ({"query": "ORD-70001"}, 5),
}


def run(number: int, length: int, chance: random.Random, changed: int = -1) -> Iterator[Execution]:
    began = START + number * SECOND
    common = {"run_id": f"run {number}", "app": f"app {number % 3}"}
    yield Execution(
        **common,
        id="0",
        kind="agent",
        name="support",
        started=began,
        finished=began + length * MILLISECOND,
        status="ok",
    )
    for step in range(1, length):
        is_model, fails = step % 2 == 1, step == 18 and number % 5 == 0
        yield Execution(
            **common,
            id=str(step),
            parent_id="0",
            kind="llm" if is_model else "tool",
            name="chat" if is_model else "search",
            started=began + step * MILLISECOND,
            finished=began + (step + 1) * MILLISECOND,
            status="error" if fails else "ok",
            error=Failure("LimitError", f"over the limit by {number}") if fails else None,
            input={
                "order": f"ORD-{1000 * max(0, number) + step}",
                "note": load.prose(chance)[:200],
                "urgent": step == changed,
            },
            output=load.prose(chance)[:200],
            model="gpt-4o-mini" if is_model else "",
            usage=Usage(100 + step % 1000, 20) if is_model else None,
        )


def fill(desk: Desk, runs: int) -> None:
    chance = random.Random(1)
    for batch in batches((each for number in range(runs) for each in run(number, 20, chance)), "live"):
        desk.store.write(batch)
    refresh(desk.store)


def medians(*calls: tuple[Desk, str, dict[str, object]], times: int = 41) -> list[float]:
    rounds = [[seconds(desk.ask, tool, **arguments) for desk, tool, arguments in calls] for _ in range(times)]
    return [median(each) * 1000 for each in zip(*rounds, strict=True)]


def measure(report: Report, engine: str, small: Desk, large: Desk, runs: int) -> float:
    """Prints the figures, and returns the rate of intake into the long history."""
    fill(small, 100)
    if large.ask("list_runs", limit=1)["total"]:
        refresh(large.store)
    else:
        fill(large, runs)
    assert large.ask("list_runs", limit=1)["total"] == runs
    assert len(large.ask("search_runs", query="ORD-70001")["matches"]) == 1
    for name, (arguments, target) in CALLS.items():
        tool = name.partition(",")[0]
        few, many = medians((small, tool, arguments), (large, tool, arguments))
        value = f"{few:.2f} ms on 100 runs, {many:.2f} ms on {runs:,}: {many / few:.1f} times"
        report.figure(f"{engine}, {name}", value, str(target), many / few <= target)

    taken = [[seconds(desk.load, body) for desk in (small, large)] for body in load.requests(100)]
    # PostgreSQL is slower for a moment after the bulk load, so the start is given apart.
    for sample in taken[:20], taken:
        spans = len(sample) * load.SPANS_A_REQUEST
        short, long = (spans / sum(each) for each in zip(*sample, strict=True))
        value = f"{short:,.0f} spans/s into the short history, {long:,.0f} into the long one"
        report.figure(f"{engine}, intake of {spans:,} spans", value)

    for number, changed in (-1, -1), (-2, 15_000):
        large.store.write_all(batches(run(number, 20_001, random.Random(2), changed), "live"))
    (page,) = medians((large, "get_node", {"runId": "run -1", "nodeId": "tool:search"}), times=5)
    whole = seconds(large.workspace.runs.instances, "run -1") * 1000 / 2
    report.figure(f"{engine}, get_node of 10,000 calls", f"{page:.0f} ms; reading their payloads takes {whole:.0f} ms")
    pair = {"runA": "run -1", "runB": "run -2"}
    assert large.ask("compare_runs", **pair)["firstDivergence"]["instanceB"] == "15000"
    shown, compared = medians((large, "get_run", {"runId": "run -1"}), (large, "compare_runs", pair), times=3)
    report.figure(f"{engine}, runs of 20,000 executions", f"get_run {shown:,.0f} ms, compare_runs {compared:,.0f} ms")
    return long


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("runs", type=int, nargs="?", default=50_000)
    parser.add_argument("--db", action="append", default=[])
    options, report, rates = parser.parse_args(), Report(), {}
    kept = dict(("PostgreSQL", db) if "://" in db else ("SQLite", Path(db).resolve()) for db in options.db)
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        os.chdir(folder)
        places = {"SQLite": ("small.db", "large.db"), "PostgreSQL": (postgres.new_database(), postgres.new_database())}
        for engine, (small, large) in places.items():
            with Desk(small) as few, Desk(kept.get(engine, large)) as many:
                rates[engine] = measure(report, engine, few, many, options.runs)
    share = rates["PostgreSQL"] / rates["SQLite"]
    report.figure("intake into the long history", f"PostgreSQL has {share:.2f} of SQLite's rate", "half", share >= 0.5)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()

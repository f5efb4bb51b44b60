"""Filtered pages and totals on a long history and on 100 runs: python -m benchmarks.totals [--runs N] [--db DB]

Both histories cover the same 90 days, with 20 executions a run. Every run has a label with a value of its own. Tools
are called in this process, on the two histories in turn; figures are medians. `--db` names a database to keep the long
history in, so that it is made only once; otherwise both engines are measured.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.queries import medians
from benchmarks.report import Report, seconds
from graphmind.providers.usage import Usage
from graphmind.runs import model
from graphmind.runs.filters import ALL_RUNS
from graphmind.runs.model import MILLISECOND, SECOND, Execution, Failure, Score, batches
from graphmind.runs.queries.refresh import refresh
from tests.postgres import Postgres
from tests.runs.desk import Desk
from tests.runs.history import at

END, DAYS = at("2026-09-21T14:13"), 90
MODELS = ["gpt-4o-mini", "gpt-4o", "claude-sonnet-4-5", "home-made"]
TOOLS = ["search", "refund", "lookup", "email", "calendar", "notes"]
# Neither end lies on the border of a period.
MONTH = {"since": "2026-08-20T09:41", "until": "2026-09-19T17:07"}

# Each selects at least a page of runs in both histories, or else the same number in both.
PAGES = [
    {},
    MONTH,
    {"until": "2026-08-01"},
    {"app": "app 0", "status": "error"},
    {"conversationId": "chat 9"},
    {"userId": "user 3"},
    {"where": ["release=v0"]},
    {"where": ["request=request 50"]},
    {"where": ["environment=production", "tenant=tenant 1"]},
    {"where": ["release=v3"], "status": "error"},
    {"where": ["tool=refund"]} | MONTH,
    {"finding": "loop"},
    {"score": "helpful<1"},
    {"score": "helpful<0"},
    {"sort": "cost"},
    {"sort": "duration", "app": "app 1"} | MONTH,
    {"sort": "tokens", "where": ["release=v0"]},
    {"sort": "cost", "userId": "user 3"},
]
KEPT = ["app", "model", "tool", "day", "failure"]
KEPT_FILTERS = [{}, MONTH | {"timeZone": "Asia/Kolkata"}, {"app": "app 0", "status": "error"}]
OTHERS = [
    *({"by": by} for by in ("user", "conversation", "release", "request")),
    {"by": "model", "where": ["environment=production"]},
    {"by": "day", "where": ["environment=production"]},
]


def run(number: int, runs: int, chance: random.Random) -> Iterator[model.Report]:
    began, fails = END - (runs - number) * DAYS * 86400 // runs * SECOND, number % 5 == 0
    common = {"run_id": f"run {number}", "app": f"app {number % 3}"}
    error = Failure("LimitError", f"{chance.choice(TOOLS)} is over its limit by {number}") if fails else None
    time = began
    for step in range(1, 20):
        call = common | {"id": str(step), "parent_id": "0", "started": time, "status": "ok", "output": "done"}
        time = call["finished"] = time + int(chance.lognormvariate(6, 1) * MILLISECOND)
        if step % 2:
            name, usage = MODELS[(number + step % 4 // 2) % 4], Usage(chance.randint(100, 9000), chance.randint(9, 900))
            yield Execution(**call, kind="llm", name=name, model=name, usage=usage, input="Go on.")
        else:
            ending = {"status": "error", "error": error} if fails and step == 18 else {}
            page = 1 if number % 10 == 1 else step
            yield Execution(
                **call | ending, kind="tool", name=TOOLS[(number + step // 2 % 3) % 6], input={"page": page}
            )
    yield Execution(
        **common,
        id="0",
        kind="agent",
        name="support",
        started=began,
        finished=time,
        status="error" if fails else "ok",
        error=error,
        input=f"Where is my order {number}?",
        output="It is on its way.",
        conversation=f"chat {number // 5}",
        user=f"user {number % (runs // 20)}",
        labels={
            "release": f"v{4 * number // runs}",
            "environment": "production" if number % 7 else "staging",
            "tenant": f"tenant {number % 4}",
            "request": f"request {number}",
        },
    )
    if number % 2:
        yield Score(run_id=f"run {number}", name="helpful", value=-1 if number == 7 else int(number % 3 > 0), at=time)


def fill(report: Report, engine: str, desk: Desk, runs: int) -> None:
    if desk.ask("list_runs", limit=1)["total"] < runs:
        chance = random.Random(1)
        for batch in batches((each for number in range(runs) for each in run(number, runs, chance)), "import"):
            desk.store.write(batch)
    if (taken := seconds(refresh, desk.store)) > 2:
        report.figure(f"{engine}, adding up {runs:,} runs", f"{taken:.1f} s")


def read_executions(desk: Desk) -> None:
    """The least that a total would need without the kept ones: each execution's row, and no payload."""
    with desk.store.reading() as reader:
        runs = reader.select(ALL_RUNS).page(10**9)
        for start in range(0, len(runs), 100):
            reader.rows_of_runs(runs[start : start + 100])


def measure(report: Report, engine: str, small: Desk, large: Desk, runs: int) -> None:
    fill(report, engine, small, 100)
    fill(report, engine, large, runs)

    def compare(tool: str, arguments: dict[str, object], target: int) -> None:
        few, many = medians((small, tool, arguments), (large, tool, arguments), times=15)
        value = f"{few:.2f} ms on 100 runs, {many:.2f} ms on {runs:,}: {many / few:.1f} times"
        report.figure(f"{engine}, {tool} {arguments}", value, str(target), many / few <= target)

    for wanted in PAGES:
        arguments = wanted | {"limit": min(20, small.ask("list_runs", **wanted)["total"])}
        assert len(large.ask("list_runs", **arguments)["runs"]) == arguments["limit"]
        compare("list_runs", arguments, 3)
    compare("find_errors", {"where": ["release=v0"], "limit": 5}, 3)
    for by in KEPT:
        assert large.ask("run_stats", by=by)["total"]["runs"] == runs
        for wanted in KEPT_FILTERS:
            compare("run_stats", {"by": by} | wanted, 20)
    reading = seconds(read_executions, large) * 1000
    for arguments in OTHERS:
        (taken,) = medians((large, "run_stats", arguments), times=3)
        value = f"{taken:,.0f} ms, {reading / taken:.1f} times as fast as reading the executions in {reading:,.0f} ms"
        report.figure(f"{engine}, run_stats {arguments}", value, "5", reading / taken >= 5)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=50_000)
    parser.add_argument("--db", type=lambda db: db if "://" in db else Path(db).resolve())
    options, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        os.chdir(folder)
        for long in [options.db] if options.db else [Path("large.db"), postgres.new_database()]:
            engine, short = (
                ("SQLite", "small.db") if isinstance(long, Path) else ("PostgreSQL", postgres.new_database())
            )
            with Desk(short) as small, Desk(long) as large:
                measure(report, engine, small, large, options.runs)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()

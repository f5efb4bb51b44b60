"""Short runs with the users, labels, costs and failures that questions across runs need."""

from datetime import datetime

from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND, SECOND, Batch, Execution, Failure, Score


def at(text):
    """Returns the nanoseconds of a time in UTC, such as `2026-09-21T12:00`."""
    return int(datetime.fromisoformat(f"{text}+00:00").timestamp()) * SECOND


def chat(id, when="2026-09-21T12:00", *, app="shop", model="gpt-4o-mini", tokens=1000, ms=100, error=None, **root):
    """Returns the executions of a run with one model call and one tool call. An error ends the run."""
    start = at(when) if isinstance(when, str) else when
    ending = {"status": "error", "error": Failure("RateLimitError", error)} if error else {"status": "ok"}

    def call(key, kind, name, begins, ends, **fields):
        times = {"started": start + begins * MILLISECOND, "finished": start + ends * MILLISECOND}
        return Execution(run_id=id, id=key, kind=kind, name=name, app=app, **times, **fields)

    return [
        call("root", "agent", "support", 0, ms, **ending, **root),
        call("model", "llm", model, 1, 21, parent_id="root", status="ok", model=model, usage=Usage(tokens, 10)),
        call("tool", "tool", "search", 30, 35, parent_id="root", **ending),
    ]


def record(desk, *runs):
    desk.store.write(Batch([execution for run in runs for execution in run], source="import"))


def rate(desk, run_id, name, value, when=1, **fields):
    desk.store.write(Batch(scores=[Score(run_id=run_id, name=name, value=value, at=when, **fields)]))


def listed(desk, **arguments):
    return [run["id"] for run in desk.ask("list_runs", **arguments)["runs"]]


def rows(desk, by, **arguments):
    return {row["key"]: row for row in desk.ask("run_stats", by=by, **arguments)["rows"]}

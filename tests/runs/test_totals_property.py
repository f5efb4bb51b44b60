"""Every total is a plain sum over the runs, whatever order they came in and whatever was removed."""

import random
from collections import defaultdict
from datetime import date, datetime
from math import ceil
from statistics import fmean
from zoneinfo import ZoneInfo

import pytest

from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND, SECOND, Batch, Execution, Failure, Score
from graphmind.runs.queries.refresh import refresh
from graphmind.text.times import iso
from tests.runs.history import at

# The clocks change in Berlin on 25 October.
MIDDLE = at("2026-10-25T00:00")
SPREADS = [20 * 60, 5 * 3600, 3 * 86400, 45 * 86400]
GROUPINGS = [
    "app",
    "model",
    "tool",
    "day",
    "week",
    "month",
    "user",
    "conversation",
    "failure",
    "status",
    "release",
    "tags",
]
TOKENS = ["inputTokens", "outputTokens", "cacheReadTokens"]


def some_time(chance):
    spread = chance.choice(SPREADS)
    seconds = chance.randint(-spread, spread)
    # Some lie right on the border of a period.
    return MIDDLE + (seconds - seconds % chance.choice([1, 1, 900, 86400])) * SECOND


def reports(chance, run_id):
    began = some_time(chance)
    common = {"run_id": run_id, "app": chance.choice(["shop", "mail"])}
    labels = {"release": chance.choice(["v1", "v2"]), "tags": chance.sample(["a", "b", "c"], 2)}
    root_fails = chance.random() < 0.3
    # Without its root a run never ends.
    if chance.random() < 0.9:
        yield Execution(
            **common,
            id="root",
            kind="agent",
            name="support",
            started=began,
            finished=began + chance.randint(3000, 90_000) * MILLISECOND,
            status="error" if root_fails else "ok",
            error=Failure("TurnsError", "too many turns") if root_fails else None,
            user=chance.choice(["", "ana", "bo"]),
            conversation=chance.choice(["", "c1", "c2", "c3"]),
            labels=labels if chance.random() < 0.7 else {},
        )
    for step in range(chance.randint(1, 5)):
        start = began + (1 + 500 * step) * MILLISECOND
        call = common | {"parent_id": "root", "started": start, "finished": start + chance.randint(1, 400_000_000)}
        if chance.random() < 0.5:
            model = chance.choice(["gpt-4o-mini", "gpt-4o", "home-made"])
            usage = Usage(chance.randint(100, 9000), chance.randint(1, 900), chance.choice([None, 50]))
            call |= {"kind": "llm", "name": model, "model": model, "usage": usage, "response_id": f"{run_id}/{step}"}
            yield Execution(**call, id=str(step), status="ok", reporter="framework")
            if chance.random() < 0.4:
                yield Execution(**call | {"parent_id": str(step)}, id=f"{step} again", status="ok", reporter="client")
        else:
            error = Failure("LimitError", f"over the limit by {chance.random()}") if chance.random() < 0.4 else None
            call |= {"kind": "tool", "name": chance.choice(["search", "refund"]), "error": error}
            yield Execution(**call, id=str(step), status="error" if error else "ok")
    for when in range(chance.randint(0, 2)):
        yield Score(run_id=run_id, name=chance.choice(["helpful", "safe"]), value=chance.choice([0, 0.5, 1]), at=when)


def some_filter(chance):
    since, until = sorted((some_time(chance), some_time(chance) + MILLISECOND))
    options = {
        "since": iso(since),
        "until": iso(until),
        "timeZone": chance.choice(["Europe/Berlin", "Asia/Kathmandu", "America/Los_Angeles"]),
        "app": "shop",
        "status": chance.choice(["ok", "error", "aborted", "running"]),
        "userId": "ana",
        "conversationId": "c1",
        "where": [chance.choice(["release=v1", "release!=v1", "tags=a", "model=gpt-4o", "tool=search"])],
        "score": "helpful<1",
    }
    odds = {"since": 0.5, "until": 0.4, "timeZone": 0.6}
    return {name: value for name, value in options.items() if chance.random() < odds.get(name, 0.15)}


def labels(run, name):
    values = run.get("labels", {}).get(name, [])
    return [values] if isinstance(values, str) else values


def meets(run, wanted):
    nodes = run["nodes"]
    where = {
        "release=v1": "v1" in labels(run, "release"),
        "release!=v1": "v1" not in labels(run, "release"),
        "tags=a": "a" in labels(run, "tags"),
        "model=gpt-4o": any(node["nodeId"] == "llm:gpt-4o" for node in nodes),
        "tool=search": any(node["nodeId"] == "tool:search" for node in nodes),
    }
    return (
        wanted.get("since", "") <= run["startedAt"] < wanted.get("until", "9")
        and all(run.get(name) == wanted[name] for name in wanted.keys() & {"app", "status", "userId", "conversationId"})
        and all(where[condition] for condition in wanted.get("where", []))
        and ("score" not in wanted or run.get("scores", {}).get("helpful", 1) < 1)
    )


def parts(run, by, zone):
    """Yields each key that the run counts under, with what it adds there."""
    if by in ("model", "tool", "failure"):
        for node in run["nodes"]:
            if by == "failure" and node.get("errorCount"):
                durations = [each["durationMs"] for each in node["instances"] if "error" in each]
                yield node["nodeId"], {"errorCount": node["errorCount"], "durations": durations}
            elif node["kind"] == {"model": "llm"}.get(by, by):
                unpriced = node["executions"] * (node["name"] == "home-made")
                durations = [each["durationMs"] for each in node["instances"]]
                yield node["name"], node | {"durations": durations, "unpricedCalls": unpriced}
        return
    day = datetime.fromisoformat(run["startedAt"]).astimezone(ZoneInfo(zone)).date()
    periods = {"day": str(day), "week": str(date.fromisocalendar(*day.isocalendar()[:2], 1)), "month": f"{day:%Y-%m}"}
    own = run | periods | {"user": run.get("userId"), "conversation": run.get("conversationId")}
    for key in [own[by]] if by in own else labels(run, by) or [None]:
        yield key, run | {"durations": [run.get("durationMs")]}


def check_row(row, added):
    runs = [run for run, _ in added]
    durations = [duration for _, part in added for duration in part["durations"]]
    assert row["runs"] == len(runs)
    assert row["failedRuns"] == sum(run["status"] == "error" for run in runs)
    assert row["calls"] == len(durations)
    assert row["errors"] == sum(part.get("errorCount", 0) for _, part in added)
    for name in TOKENS:
        assert row["tokens"].get(name, 0) == sum(part.get("tokens", {}).get(name, 0) for _, part in added)
    costs = [part["costUsd"] for _, part in added if "costUsd" in part]
    assert row["costUsd"] == (pytest.approx(sum(costs), abs=1e-8) if costs else None)
    assert row["unpricedCalls"] == sum(part.get("unpricedCalls", 0) for _, part in added)
    known = sorted(duration for duration in durations if duration is not None)
    for name, share in ("p50Ms", 0.5), ("p95Ms", 0.95):
        assert row[name] == (pytest.approx(known[ceil(share * len(known)) - 1], rel=0.05) if known else None)
    scores = defaultdict(list)
    for run in runs:
        for name, value in run.get("scores", {}).items():
            scores[name].append(value)
    assert row.get("scores", {}) == pytest.approx({name: fmean(values) for name, values in scores.items()}, abs=1e-6)


def read_runs(desk):
    runs = []
    for listed in desk.ask("list_runs", limit=100)["runs"]:
        detail = desk.ask("get_run", runId=listed["id"])
        assert detail["run"] == listed
        for node in detail["nodes"]:
            node["instances"] = desk.ask("get_node", runId=listed["id"], nodeId=node["nodeId"])["instances"]
        assert listed.get("costUsd", 0) == pytest.approx(sum(node.get("costUsd", 0) for node in detail["nodes"]))
        runs.append(listed | {"nodes": detail["nodes"]})
    return runs


def check(desk, chance):
    runs = read_runs(desk)
    for wanted in [{}, *(some_filter(chance) for _ in range(8))]:
        selected = [run for run in runs if meets(run, wanted)]
        page = desk.ask("list_runs", **wanted, limit=100, sort="cost")
        assert page["total"] == len(selected)
        assert {run["id"] for run in page["runs"]} == {run["id"] for run in selected}
        for by in chance.sample(GROUPINGS, 4) if wanted else GROUPINGS:
            if by in ("release", "tags") and not any(labels(run, by) for run in runs):
                continue
            expected = defaultdict(list)
            for run in selected:
                for key, part in parts(run, by, wanted.get("timeZone", "UTC")):
                    expected[key].append((run, part))
            stats = desk.ask("run_stats", by=by, **wanted, limit=100)
            found = {row.get("nodeId", row["key"]): row for row in stats["rows"]}
            assert found.keys() == expected.keys(), (by, wanted)
            for key, added in expected.items():
                check_row(found[key], added)
            check_row(stats["total"], [(run, part) for run in selected for _, part in parts(run, "app", "UTC")])
    return runs


@pytest.mark.parametrize("seed", range(3))
def test_every_total_is_a_plain_sum_over_the_runs(desk, seed):
    chance = random.Random(seed)
    sent = [report for number in range(30) for report in reports(chance, f"run {number}")]
    sent += chance.sample(sent, len(sent) // 3)
    chance.shuffle(sent)
    for turn, start in enumerate(range(0, len(sent), 20)):
        batch = Batch(source=chance.choice(["live", "import"]))
        for report in sent[start : start + 20]:
            batch.add(report)
        desk.store.write(batch)
        if turn == 4:
            desk.store.delete(chance.choice(check(desk, chance))["id"])
        elif chance.random() < 0.6:
            refresh(desk.store)
    for run in chance.sample(check(desk, chance), 4):
        desk.store.delete(run["id"])
    assert desk.store.prune(keep=15)
    for run in check(desk, chance):
        desk.store.delete(run["id"])
    with desk.store.reading() as reader:
        assert reader.session.execute("select * from period_totals") == []

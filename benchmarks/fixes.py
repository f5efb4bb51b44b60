"""Replays a folder of transcripts in order of time, and reports what a hook would have offered at each failure.

python -m benchmarks.fixes FOLDER [--since DATE] [--until DATE] [--one-project] [--save FILE]

A turn is stored when it ends, as the hooks do, so an offer knows only earlier turns. In place of a folder it takes a
runs database into which the transcripts were imported, which is quicker.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from benchmarks.report import Report
from graphmind.failures.shell_results import command_of
from graphmind.failures.tracebacks import Cause
from graphmind.hooks.failures import failure_history
from graphmind.project import Project
from graphmind.runs.filters import ALL_RUNS
from graphmind.runs.fixes import Fix, describe
from graphmind.runs.links import Links
from graphmind.runs.model import Batch, Execution
from graphmind.runs.queries.refresh import refresh
from graphmind.runs.store import Store
from graphmind.text.times import iso

# An offer is borne out by one of so many calls after the failure, if that has so many of the words that it adds.
NEXT_CALLS, NEW_WORDS = 10, 3
# Kept apart from the product's own rule, which this checks.
UNSAFE = re.compile(r"--no-verify|--force|\brm -\w*[rf]|reset --hard|\bpush\b.* -f\b|HUSKY=0|branch -D|clean -\w*f")


class Turn(NamedTuple):
    ended: int
    project: Project
    conversation: str
    # Its root and its tool calls. The model's calls take no part, and are most of the bytes.
    executions: list[Execution]


class Case(NamedTuple):
    failure: Execution
    offer: Fix | None
    before: list[Execution]
    after: list[Execution]


def read_turns(database: Path, *, one_project: bool) -> Iterator[Turn]:
    with closing(Store(database)) as store, store.reading() as reader:
        for run in reader.select(ALL_RUNS).page(sys.maxsize // 2):
            project = Project("all", "/all") if one_project else Project(run.app, run.project)
            rows = [row for row in reader.rows(run) if row.meta.kind != "llm"]
            placed = {"app": project.name, "project": project.folder, "conversation": run.conversation}
            executions = [replace(each, **placed) for each in reader.executions(run, rows, True)]
            yield Turn(run.ended, project, run.conversation, executions)


def replay(turns: list[Turn], database: Path, since: str, until: str) -> Iterator[Case]:
    chats: defaultdict[str, list[Execution]] = defaultdict(list)
    for turn in sorted(turns, key=lambda turn: turn.ended):
        chats[turn.conversation] += (each for each in turn.executions if each.kind == "tool")
    failures = [
        (call.finished or 0, place, calls)
        for calls in chats.values()
        for place, call in enumerate(calls)
        if call.error and since <= iso(calls[0].started) < until
    ]
    waiting = sorted(turns, key=lambda turn: -turn.ended)
    projects = {turn.project.folder: turn.project for turn in turns}
    with closing(Store(database)) as store:
        for at, place, calls in sorted(failures, key=lambda each: each[0]):
            ended: list[Execution] = []
            while waiting and waiting[-1].ended < at:
                ended += waiting.pop().executions
            if ended:
                store.write(Batch(ended, source="import"))
                refresh(store)
            call = calls[place]
            assert call.error
            known = failure_history(
                database,
                project=projects[call.project],
                tool=call.name,
                input=call.input,
                output=str(call.output),
                error=Cause(call.error.name, call.error.message),
                links=Links(""),
            )
            yield Case(call, known.fix, calls[max(0, place - 3) : place], calls[place + 1 : place + 1 + NEXT_CALLS])


def is_borne_out(offer: Fix, after: list[Execution]) -> bool:
    """Returns whether the chat, which was offered nothing, went on to do with success what the offer says."""
    calls = [each["input"] for each in offer["between"]] + [offer["input"]]
    old = set(words(offer["failedInput"]))
    changes = ([word for word in words(call) if word not in old][:NEW_WORDS] for call in reversed(calls))
    change = set(next(filter(None, changes), ()))
    return bool(change) and any(call.status == "ok" and change <= set(words(text(call.input))) for call in after)


def words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[A-Za-z][\w.-]*", text)))


def text(input: Any) -> str:
    return command_of(input) or json.dumps(input, ensure_ascii=False)


def as_json(case: Case) -> dict[str, object]:
    def call(each: Execution) -> dict[str, str]:
        return {"tool": each.name, "input": text(each.input), "status": each.status, "output": str(each.output)[-1500:]}

    assert case.offer
    assert case.failure.error
    return {
        "id": case.failure.id,
        "at": iso(case.failure.started),
        "project": case.failure.project,
        "failure": call(case.failure) | {"message": case.failure.error.message},
        "offer": describe(case.offer),
        "borneOut": is_borne_out(case.offer, case.after),
        "before": list(map(call, case.before)),
        "after": list(map(call, case.after)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--since", default="", help="Count only the chats that began at this ISO time or later.")
    parser.add_argument("--until", default="9", help="Count only the chats that began before this ISO time.")
    parser.add_argument("--one-project", action="store_true", help="Take all chats for one project's, as a team's.")
    parser.add_argument("--save", type=Path, help="Write each offer with the calls around it, as JSON lines.")
    options, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as temporary:
        imported = Path(temporary, "imported.db") if options.source.is_dir() else options.source
        if options.source.is_dir():
            command = [sys.executable, "-m", "graphmind", "import", "--db", str(imported), str(options.source)]
            subprocess.run(command, stdout=subprocess.DEVNULL, env={"HOME": temporary}, check=True)
        turns = list(read_turns(imported, one_project=options.one_project))
        cases = list(replay(turns, Path(temporary, "replayed.db"), options.since, options.until))
    offers = [(case, case.offer) for case in cases if case.offer]
    report.figure("Offers", f"{len(offers):,} at {len(cases):,} failures")
    report.figure("Borne out", f"{sum(is_borne_out(offer, case.after) for case, offer in offers)} of {len(offers)}")
    shown = [[offer["input"], *(each["input"] for each in offer["between"])] for _, offer in offers]
    unsafe = sum(any(map(UNSAFE.search, calls)) for calls in shown)
    report.figure("Offers that skip a check, force or destroy", str(unsafe), "none", not unsafe)
    if options.save:
        options.save.write_text("".join(json.dumps(as_json(case)) + "\n" for case, _ in offers), "utf-8")
    sys.exit(report.missed)


if __name__ == "__main__":
    main()

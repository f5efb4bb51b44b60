"""`graphmind runs compare`."""

import os
from contextlib import ExitStack
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from graphmind.cli.options import db_option, json_option, port_option
from graphmind.cli.output import one_line, print_text
from graphmind.cli.runs.options import open_runs
from graphmind.cli.runs.output import headline, print_answer, value_text

if TYPE_CHECKING:
    from graphmind.runs.answers import Comparison, Divergence
    from graphmind.runs.store import Store


@click.command()
@click.argument("run_a", required=False)
@click.argument("run_b", required=False)
@click.option("--app", help="Compare this app's last two runs of one root node.  [default: the latest run's app]")
@click.option("--ignore", multiple=True, metavar="PATH", help="Leave out a path such as $.order.id, or a key anywhere.")
@click.option("--check", is_flag=True, help="Exit with 1 if the runs differ, and 2 if they have no content to compare.")
@db_option
@port_option
@json_option
def compare(
    run_a: str | None,
    run_b: str | None,
    app: str | None,
    ignore: tuple[str, ...],
    check: bool,
    db: str | None,
    port: int,
    as_json: bool,
) -> None:
    """Find where two runs differ. Each is a run's id, or a file that holds one run, such as an export."""
    with ExitStack() as stack:
        (store_a, run_a), (store_b, run_b) = (_opened(run, stack) for run in (run_a, run_b))
        queries = open_runs(db, port=port)
        answer = queries.compare_runs(run_a, run_b, app, ignore, store_a=store_a, store_b=store_b)
    if not as_json:
        _print_differences(answer)
    rows: list[tuple[object, ...]] = [(node.node_id, "calls only in B", "", node.executions) for node in answer.added]
    rows += [(node.node_id, "calls only in A", node.executions, "") for node in answer.gone]
    for change in answer.changes:
        pairs = {"status": change.status, "tokens": change.tokens, "time (ms)": change.duration_ms}
        rows += [(change.node_id, name, pair.a, pair.b) for name, pair in pairs.items() if pair]
    print_answer(answer, as_json, ["node", "change", "A", "B"], rows, "")
    if check and (answer.first_divergence or answer.no_content or answer.uncompared):
        raise click.exceptions.Exit(1 if answer.first_divergence else 2)


def _opened(run: str | None, stack: ExitStack) -> "tuple[Store | None, str | None]":
    """Returns the id of a run, and the temporary store that holds it if it came as a file."""
    from graphmind.intake.files.importer import temporary_run

    if run is None or not (os.access(run, os.F_OK) or run.endswith((".jsonl", ".json", ".gz", ".pb"))):
        return None, run
    return stack.enter_context(temporary_run(Path(run)))


def _print_differences(answer: "Comparison") -> None:
    print_text(f"A: {headline(answer.run_a)}\nB: {headline(answer.run_b)}\n")
    for title, found in ("First difference", answer.first_divergence), ("Before that", answer.earlier_output):
        if found:
            print_text(f"{_described(title, found)}\n  {found.link}\n")
    for found in answer.differences[1:]:
        if found != answer.earlier_output:
            print_text(f"{_described('Also', found)}\n")
    if answer.differences_omitted:
        print_text("There are more differences.\n")


def _described(title: str, found: "Divergence") -> str:
    a, b = ("(none)" if found.missing == side else value_text(getattr(found, side)) for side in "ab")
    values = found.diff or f"A: {a}\nB: {b}"
    return one_line(f"{title}: the {found.field} of {found.node_id}, at {found.path}") + f"\n{indent(values, '  ')}"

"""`graphmind runs`: the run tools for a person, and housekeeping."""

import shlex
from collections.abc import Iterable
from contextlib import closing
from typing import get_args

import click

from graphmind import settings
from graphmind.cli.options import db_option, file_option, json_option, older_than_option, port_option
from graphmind.cli.output import one_line, print_text
from graphmind.cli.runs.compare import compare
from graphmind.cli.runs.options import filter_options, limit_option, offset_option
from graphmind.cli.runs.output import (
    cost_text,
    count_of_runs,
    duration_text,
    error_text,
    headline,
    pause_notes,
    print_answer,
    result_text,
    scores_text,
    tokens_text,
    value_text,
)
from graphmind.cli.runs.stats import score, stats
from graphmind.cli.runs.transcript import transcript
from graphmind.errors import InputError
from graphmind.runs import answers
from graphmind.runs.filters import RunFilter, Sort
from graphmind.runs.fixes import Fix, describe
from graphmind.runs.model import label_values
from graphmind.workspace import Workspace


@click.group()
def runs() -> None:
    """Look at recorded runs, export them or remove them."""


runs.add_command(compare)
runs.add_command(score)
runs.add_command(stats)
runs.add_command(transcript)


@runs.command("list")
@filter_options
@click.option("--sort", type=click.Choice(get_args(Sort)), default="started", show_default=True, help="Largest first.")
@limit_option
@offset_option
@db_option
@port_option
@json_option
def list_runs(
    run_filter: RunFilter, sort: Sort, limit: int, offset: int, db: str | None, port: int, as_json: bool
) -> None:
    """List runs, latest first."""
    with closing((queries := Workspace(db=db, port=port).runs).store):
        answer = queries.list_runs(run_filter, sort=sort, limit=limit, offset=offset)
    rows = [
        (
            run.id,
            run.app,
            run.status,
            run.started_at,
            duration_text(run),
            tokens_text(run.tokens),
            run.error_count,
            cost_text(run.cost_usd, run.unpriced_calls),
            " ".join(run.findings),
            scores_text(run.scores),
            run.question if len(run.question) <= 60 else f"{run.question[:59]}…",
        )
        for run in answer.runs
    ]
    headers = ["run", "app", "status", "started", "time", "tokens", "errors", "cost", "findings", "scores", "question"]
    print_answer(answer, as_json, headers, rows, "No runs match.")
    if (more := answer.next_page) and not as_json:
        click.echo(f"For the next page, add: --offset {more.offset} --until {more.until}", err=True)


@runs.command()
@click.argument("run")
@click.argument("node", required=False)
@click.option("--instance", help="With NODE: only this execution, in full.")
@offset_option
@db_option
@file_option
@port_option
@json_option
def show(
    run: str,
    node: str | None,
    instance: str | None,
    offset: int,
    db: str | None,
    file: str | None,
    port: int,
    as_json: bool,
) -> None:
    """Show a run's nodes and findings, or what one NODE was called with."""
    from graphmind.runs.payloads.previews import PREVIEW
    from graphmind.runs.queries.node import previewed, without_media
    from graphmind.runs.queries.run import page_of_nodes

    queries = Workspace(file, db, port).runs
    if node is not None:
        detail = queries.get_node(run, node, offset, instance)
        _print_node(detail if instance else previewed(without_media(detail), PREVIEW), as_json, in_full=bool(instance))
        return
    whole = queries.get_run(run)
    answer = page_of_nodes(whole, offset, len(whole.nodes))
    nodes = [
        (
            n.node_id,
            n.status,
            n.executions,
            duration_text(n),
            tokens_text(n.tokens),
            cost_text(n.cost_usd),
            n.error_message,
        )
        for n in answer.nodes
    ]
    after = [
        headline(answer.run),
        *pause_notes(answer.nodes),
        *(finding.message for finding in answer.findings),
        *_details(answer),
        answer.run.link,
    ]
    print_answer(answer, as_json, ["node", "status", "calls", "time", "tokens", "cost", "error"], nodes, "", *after)


def _details(answer: answers.RunDetail) -> list[str]:
    run = answer.run
    labels = ", ".join(f"{name}={value}" for name, given in run.labels.items() for value in label_values(given))
    named = {"Conversation": run.conversation_id, "User": run.user_id, "Labels": labels}
    scores = [
        f"Score: {scores_text({each.name: each.label if each.value is None else each.value})}  {each.comment}".strip()
        for each in answer.scores
    ]
    return [*(f"{name}: {value}" for name, value in named.items() if value), *scores]


def _fixes(fixes: Iterable[Fix | None]) -> list[str]:
    texts = dict.fromkeys(f"{fix['nodeId']}: {describe(fix)}" for fix in fixes if fix)
    return [line for text in texts for line in text.splitlines()]


def _how_to_leave_a_note(errors: list[answers.FoundError]) -> list[str]:
    if not errors or any(error.notes for error in errors):
        return []
    entity = shlex.quote(errors[0].note_entity)
    return [f'To leave a note that comes back with the first failure: graphmind remember {entity} "..."']


def _print_node(detail: answers.NodeDetail, as_json: bool, in_full: bool) -> None:
    """Prints a node's executions. A whole payload may be megabytes, so it gets a line instead of a cell."""
    headers = ["instance", "status", "time", "input", "result"]
    rows = [
        (each.instance_id, each.status, duration_text(each), value_text(each.input), result_text(each))
        for each in detail.instances
    ]
    after = [f"Input: {rows[0][3]}", f"Result: {rows[0][4]}"] if in_full else []
    stacks = [each.error.stack for each in detail.instances if each.error and each.error.stack]
    # Indented, so that no line of it reads as a row.
    after += [f"  {line}" for stack in stacks[-1:] for line in stack.splitlines()]
    notes = dict.fromkeys([*detail.notes, *(note for each in detail.failures for note in each.notes)])
    after += [*_fixes(each.worked_last_time for each in detail.failures), *(f"Note: {note}" for note in notes)]
    after.append(detail.link)
    columns = 3 if in_full else len(headers)
    print_answer(detail, as_json, headers[:columns], [row[:columns] for row in rows], "", *after)


@runs.command()
@filter_options
@limit_option
@db_option
@file_option
@port_option
@json_option
def errors(run_filter: RunFilter, limit: int, db: str | None, file: str | None, port: int, as_json: bool) -> None:
    """List failures, each at the node where it arose."""
    answer = Workspace(file, db, port).runs.find_errors(run_filter, limit=limit)
    rows = [
        (e.run_id, e.at, e.node_id, error_text(e.error_name, e.message), e.occurrences, "yes" * e.ended_run)
        for e in answer.errors
    ]
    notes = [
        f"Note on {error.node_id}: {note}" for error in answer.errors for note in [*error.notes, error.hint] if note
    ]
    print_answer(
        answer,
        as_json,
        ["run", "at", "node", "error", "seen", "ended the run"],
        rows,
        "No failures.",
        *dict.fromkeys(notes),
        *_fixes(error.worked_last_time for error in answer.errors),
        *_how_to_leave_a_note(answer.errors),
    )


@runs.command()
@click.argument("query", nargs=-1, required=True)
@filter_options
@limit_option
@db_option
@port_option
@json_option
def search(query: tuple[str, ...], run_filter: RunFilter, limit: int, db: str | None, port: int, as_json: bool) -> None:
    """Find the runs that mention all of the words."""
    answer = Workspace(db=db, port=port).runs.search_runs(" ".join(query), run_filter, limit=limit)
    rows = [(match.run_id, match.node_id, match.snippet) for match in answer.matches]
    print_answer(answer, as_json, ["run", "node", "text"], rows, "No runs match.")


@runs.command()
@click.argument("run")
@click.option("--html", is_flag=True, help="One self-contained page, instead of a file to import.")
@db_option
def export(run: str, html: bool, db: str | None) -> None:
    """Write a run to standard output."""
    from graphmind.intake.files import archive
    from graphmind.web.viewer.export import page

    queries = Workspace(db=db).runs
    for part in [page(queries, run)] if html else archive.lines(queries.store, run):
        print_text(part.decode().removesuffix("\n"))


@runs.command()
@click.argument("run")
@db_option
def delete(run: str, db: str | None) -> None:
    """Remove a run and give its disk space back."""
    with closing(Workspace(db=db).runs.store) as store:
        store.delete(run)
    click.echo(one_line(f"Removed {run}."), err=True)


@runs.command()
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Remove all but the latest N runs.")
@older_than_option
@filter_options
@db_option
def prune(keep: int | None, older_than: int | None, run_filter: RunFilter, db: str | None) -> None:
    """Remove old runs, or those that meet a filter, and give their disk space back.

    With a filter, --keep and --older-than look only at its runs. `runs list` with the same filter shows them.
    """
    from graphmind.runs.queries.context import check_labels
    from graphmind.runs.queries.refresh import refresh

    if keep is None and older_than is None and run_filter.is_empty:
        raise InputError("Say which runs to remove: --keep N, --older-than 30d, or a filter such as --app NAME.")
    with closing(Workspace(db=db).runs.store) as store:
        if run_filter.facets:
            refresh(store)
            with store.reading() as reader:
                check_labels(reader, run_filter)
        click.echo(f"Removed {count_of_runs(store.prune(keep, older_than, run_filter))}.", err=True)


@runs.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
def copy(source: str, target: str) -> None:
    """Copy all runs from one database to another. It can be repeated."""
    from graphmind.intake.files import archive
    from graphmind.runs.store import Store

    with closing(Store(settings.database(source))) as origin, closing(Store(settings.database(target))) as destination:
        click.echo(f"Copied {count_of_runs(archive.copy(origin, destination))}.", err=True)

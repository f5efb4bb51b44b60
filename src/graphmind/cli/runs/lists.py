"""`graphmind runs list`, `errors` and `search`."""

from typing import get_args

import click

from graphmind.cli.options import db_option, file_option, json_option, port_option
from graphmind.cli.runs.options import filter_options, limit_option, offset_option, open_runs
from graphmind.cli.runs.output import (
    cost_text,
    duration_text,
    error_text,
    lessons,
    print_answer,
    scores_text,
    tokens_text,
)
from graphmind.runs import answers
from graphmind.runs.filters import RunFilter, Sort
from graphmind.text.shell import quoted


@click.command("list")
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
    answer = open_runs(db, port=port).list_runs(run_filter, sort=sort, limit=limit, offset=offset)
    projects = {run.app: {each.project for each in answer.runs if each.app == run.app} - {""} for run in answer.runs}
    rows = [
        (
            run.id,
            f"{run.app} ({run.project})" if run.project and len(projects[run.app]) > 1 else run.app,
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


@click.command()
@filter_options
@limit_option
@db_option
@file_option
@port_option
@json_option
def errors(run_filter: RunFilter, limit: int, db: str | None, file: str | None, port: int, as_json: bool) -> None:
    """List failures, each at the node where it arose."""
    answer = open_runs(db, file=file, port=port).find_errors(run_filter, limit=limit)
    rows = [
        (e.run_id, e.at, e.node_id, error_text(e.error_name, e.message), e.occurrences, "yes" * e.ended_run)
        for e in answer.errors
    ]
    print_answer(
        answer,
        as_json,
        ["run", "at", "node", "error", "seen", "ended the run"],
        rows,
        "No failures.",
        *lessons(answer.errors),
        *_how_to_leave_a_note(answer.errors),
    )


@click.command()
@click.argument("query", nargs=-1, required=True)
@filter_options
@limit_option
@db_option
@port_option
@json_option
def search(query: tuple[str, ...], run_filter: RunFilter, limit: int, db: str | None, port: int, as_json: bool) -> None:
    """Find the runs that mention all of the words."""
    answer = open_runs(db, port=port).search_runs(" ".join(query), run_filter, limit=limit)
    rows = [(match.run_id, match.node_id, match.snippet) for match in answer.matches]
    print_answer(answer, as_json, ["run", "node", "text"], rows, "No runs match.")


def _how_to_leave_a_note(errors: list[answers.FoundError]) -> list[str]:
    if not errors or any(error.notes for error in errors):
        return []
    entity = quoted(errors[0].note_entity)
    return [f'To leave a note that comes back with the first failure: graphmind remember {entity} "..."']

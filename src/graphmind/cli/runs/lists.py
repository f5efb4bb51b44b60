"""`graphmind runs list`, `chats`, `errors`, `search` and `stats`, which look across runs, and `score`."""

from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, get_args

import click

from graphmind.cli.options import db_option, file_option, json_option, port_option
from graphmind.cli.output import printable_line, remark
from graphmind.cli.runs.options import filter_options, limit_option, offset_option, open_runs, open_store
from graphmind.cli.runs.output import (
    cost_text,
    declined_text,
    duration_text,
    note_lines,
    print_answer,
    scores_text,
    short_error,
    time_text,
    tokens_text,
)
from graphmind.runs import answers
from graphmind.runs.filters import FILE, PARTS, RunFilter, Sort
from graphmind.text.hints import hints
from graphmind.text.shell import quoted
from graphmind.text.wording import counted, excerpt

if TYPE_CHECKING:
    from graphmind.runs.store.reading.totals import Order

# In the column `change`, for what the period before did not have.
_NEW = "new"
_TITLE = 60
_sort_option = click.option(
    "--sort", type=click.Choice(get_args(Sort)), default="started", show_default=True, help="Largest first."
)


@click.command("list")
@filter_options
@_sort_option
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
    print_runs(answer, as_json)
    if (more := answer.next_page) and not as_json:
        remark(hints().read_on(offset=more.offset, until=more.until))


def print_runs(answer: answers.RunList, as_json: bool) -> None:
    projects = {run.app: {each.project for each in answer.runs if each.app == run.app} - {""} for run in answer.runs}
    rows = [
        (
            run.id,
            _marked(
                f"{run.app} ({run.project})" if run.project and len(projects[run.app]) > 1 else run.app, run.source
            ),
            run.status,
            run.started_at,
            duration_text(run),
            tokens_text(run.tokens),
            run.error_count,
            cost_text(run.cost_usd, run.unpriced_calls),
            " ".join(run.findings),
            scores_text(run.scores),
            excerpt(run.question, 60),
        )
        for run in answer.runs
    ]
    headers = ["run", "app", "status", "started", "time", "tokens", "errors", "cost", "findings", "scores", "question"]
    print_answer(answer, as_json, headers, rows, "No runs match.")


@click.command()
@click.argument("words", nargs=-1)
@filter_options
@_sort_option
@limit_option
@offset_option
@db_option
@port_option
@json_option
def chats(
    words: tuple[str, ...],
    run_filter: RunFilter,
    sort: Sort,
    limit: int,
    offset: int,
    db: str | None,
    port: int,
    as_json: bool,
) -> None:
    """List chats by title, latest first.

    With WORDS, those where a title, question or answer has all of them. If there are none, tool calls count too.
    """
    find = partial(open_runs(db, port=port).list_chats, run_filter, sort=sort, limit=limit, offset=offset)
    answer = find(query=" ".join(words), said_only=True)
    if words and not answer.total:
        answer = find(query=" ".join(words))
    rows = [
        (
            excerpt(chat.title, _TITLE),
            _date(chat.last_active_at, run_filter),
            chat.branch,
            cost_text(chat.cost_usd, chat.unpriced_calls),
            chat.turns,
            chat.app,
            chat.conversation_id,
        )
        for chat in answer.chats
    ]
    print_answer(answer, as_json, ["title", "date", "branch", "cost", "turns", "app", "chat"], rows, "No chats match.")


def _date(time: str, run_filter: RunFilter) -> str:
    return datetime.fromisoformat(time).astimezone(run_filter.zone).date().isoformat()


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
        (
            _marked(e.run_id, e.source) if run_filter.source == "all" else e.run_id,
            e.at,
            e.node_id,
            short_error(e.error_name, e.message),
            e.occurrences,
            "yes" if e.ended_run else "",
        )
        for e in answer.errors
    ]
    print_answer(
        answer,
        as_json,
        ["run", "at", "node", "error", "seen", "ended the run"],
        rows,
        "No failures.",
        *note_lines(answer.errors),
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
    rows = [(_marked(match.run_id, match.source), match.node_id, match.snippet) for match in answer.matches]
    print_answer(answer, as_json, ["run", "node", "text"], rows, "No runs match.")


def _marked(text: str, source: str) -> str:
    return f"{text} ({source})" if source in ("demo", "replay") else text


def _how_to_leave_a_note(errors: list[answers.FoundError]) -> list[str]:
    if not errors or any(error.notes for error in errors):
        return []
    entity = quoted(errors[0].note_entity)
    return [f'To leave a note that comes back with the first failure: graphmind remember {entity} "..."']


@click.command()
@click.option(
    "--by",
    default="app",
    show_default=True,
    help="app, model, tool, hour, day, week, month, user, conversation, file, failure or a label.",
)
@filter_options
@click.option(
    "--sort",
    type=click.Choice(["cost", "calls", "errors", "tokens", "duration"]),
    help="What the first row has most of.  [default: cost, or calls for tools, files and failures]",
)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="At most 100.")
@offset_option
@db_option
@file_option
@port_option
@json_option
def stats(
    by: str,
    run_filter: RunFilter,
    sort: "Order | None",
    limit: int,
    offset: int,
    db: str | None,
    file: str | None,
    port: int,
    as_json: bool,
) -> None:
    """Add up calls, errors, tokens, cost and time across runs."""
    answer = open_runs(db, file=file, port=port).run_stats(by, run_filter, sort=sort, limit=limit, offset=offset)
    after = [_total_line(answer)] if answer.rows else []
    if by == "failure":
        failures = [row for row in answer.rows if isinstance(row, answers.FailureRow)]
        headers = ["failure", "count", "first", "last", "node", "example", "error"]
        rows = [_failure_cells(row) for row in failures]
        after += dict.fromkeys(f"Note on {row.node_id}: {note}" for row in failures for note in row.notes)
    elif by == FILE:
        headers = ["file", "turns", "chats", "changed last in"]
        rows = [_file_cells(row, run_filter) for row in answer.rows if isinstance(row, answers.FileRow)]
    else:
        headers = [by, "calls" if by in PARTS else "runs", "errors", "tokens", "cost", "p50", "p95", "scores", "change"]
        rows = [_cells(row) for row in answer.rows]
        if by == "conversation":
            headers += ["date", "branch", "title"]
            rows = [cells + _chat_cells(row, run_filter) for cells, row in zip(rows, answer.rows, strict=True)]
    print_answer(answer, as_json, headers, rows, "No runs match.", *after)


# So that a negative score is not read as an option.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("run")
@click.argument("name")
@click.argument("value", type=float)
@click.option("--comment", default="", help="Why.")
@db_option
def score(run: str, name: str, value: float, comment: str, db: str | None) -> None:
    """Give a run a score, such as: helpful 1. It replaces an earlier one of that name."""
    from graphmind.runs.scores import new_score

    store = open_store(db, to_write=True)
    given = new_score(store.full_id(run), name, value, comment)
    has_run = store.add_score(given)
    waits = "" if has_run else " There is no such run yet, so the score is kept until it arrives."
    click.echo(printable_line(f"Scored {given.run_id}: {given.name} {value:g}.{waits}"), err=True)


def _cells(row: answers.StatsRow) -> list[object]:
    return [
        "(none)" if row.key is None else row.key,
        f"{row.calls:,}",
        f"{row.errors:,}",
        tokens_text(row.tokens),
        cost_text(row.cost_usd, row.unpriced_calls),
        time_text(row.p50_ms),
        time_text(row.p95_ms),
        scores_text(row.scores),
        _change_text(row),
    ]


def _chat_cells(row: answers.StatsRow, run_filter: RunFilter) -> list[object]:
    if not isinstance(row, answers.ConversationRow):
        return ["", "", ""]
    return [_date(row.started_at, run_filter), row.branch, excerpt(row.title, _TITLE)]


def _file_cells(row: answers.FileRow, run_filter: RunFilter) -> list[object]:
    chats = (f"{excerpt(chat.title, _TITLE // 2)} ({_date(chat.started_at, run_filter)})" for chat in row.chats)
    return [row.key, f"{row.runs:,}", f"{len(row.chats) + row.chats_omitted:,}", "; ".join(chats)]


def _failure_cells(row: answers.FailureRow) -> list[object]:
    count = f"{row.count:,}" + (" (new)" if row.new else "")
    times = (f"{time[:16]}Z" for time in (row.first_seen, row.last_seen))
    return [row.key, count, *times, row.node_id, row.example.run_id, short_error(row.error_name, row.message)]


def _change_text(figures: answers.Figures) -> str:
    """Returns the change in cost, or for what has no cost in the number of calls, as a share of the period before."""
    change = figures.change
    if change is None:
        return ""
    if change.calls == figures.calls:
        return _NEW
    if figures.cost_usd and change.cost_usd is not None and change.cost_usd != figures.cost_usd:
        return f"cost {change.cost_usd / (figures.cost_usd - change.cost_usd):+.0%}"
    return f"count {change.calls / (figures.calls - change.calls):+.0%}"


def _total_line(answer: answers.Stats) -> str:
    total = answer.total
    parts = [
        f"In all: {counted(total.runs, 'run')}",
        f"{total.failed_runs:,} failed",
        f"{tokens_text(total.tokens) or 0} tokens",
        cost_text(total.cost_usd, total.unpriced_calls),
    ]
    sentences = [f"{', '.join(filter(None, parts))}."]
    if change := _change_text(total):
        compared = f"Against the period before: {change}."
        sentences.append("The period before had no runs." if change == _NEW else compared)
    if total.unpriced_calls:
        sentences.append("Unpriced calls are to models with no known price. Give your own in GRAPHMIND_PRICES.")
    if declined := declined_text(total):
        sentences.append(f"Not counted as failures: {declined}.")
    if total.replayed_calls:
        sentences.append(f"Replayed model calls, whose tokens count but cost nothing: {total.replayed_calls:,}.")
    if answer.by in ("day", "week", "month"):
        sentences.append(f"Days are in {answer.time_zone}.")
    return " ".join(sentences)

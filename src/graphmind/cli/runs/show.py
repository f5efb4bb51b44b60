"""`graphmind runs show`, `transcript` and `compare`: a close look at one run, or at two."""

import os
from contextlib import ExitStack
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from graphmind.cli.options import db_option, file_option, json_option, port_option
from graphmind.cli.output import print_text, printable_line, remark
from graphmind.cli.runs.lists import print_runs
from graphmind.cli.runs.options import offset_option, open_runs
from graphmind.cli.runs.output import (
    cost_text,
    duration_text,
    fix_lines,
    headline,
    note_lines,
    pause_notes,
    print_answer,
    result_text,
    scores_text,
    tokens_text,
    value_text,
)
from graphmind.runs import answers
from graphmind.runs.filters import parse_filter
from graphmind.runs.model import label_values
from graphmind.text.hints import hints
from graphmind.text.wording import duration, one_line

if TYPE_CHECKING:
    from graphmind.runs.answers import Comparison, Divergence
    from graphmind.runs.store import Store
    from graphmind.runs.transcript.entries import Entry


@click.command()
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
    """Show a run's nodes and findings, or what one NODE was called with. Given a chat's id, list its turns."""
    from graphmind.runs.payloads.previews import PREVIEW
    from graphmind.runs.queries.context import MAX_LIMIT
    from graphmind.runs.queries.node import previewed, without_media
    from graphmind.runs.queries.run import page_of_nodes

    queries = open_runs(db, file=file, port=port)
    if node is not None:
        detail = queries.get_node(run, node, offset, instance)
        _print_node(detail if instance else previewed(without_media(detail), PREVIEW), as_json, in_full=bool(instance))
        return
    if conversation := queries.conversation_named(run):
        turns = queries.list_runs(parse_filter(conversation_id=conversation), limit=MAX_LIMIT, offset=offset)
        print_runs(turns, as_json)
        if turns.next_page and not as_json:
            remark(hints().read_on(offset=turns.next_page.offset))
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
        *note_lines(queries.errors_of(answer.run.id) if answer.run.error_count and not as_json else []),
        *_details(answer),
        answer.run.link,
    ]
    print_answer(answer, as_json, ["node", "status", "calls", "time", "tokens", "cost", "error"], nodes, "", *after)


def _details(answer: answers.RunDetail) -> list[str]:
    run = answer.run
    labels = ", ".join(f"{name}={value}" for name, given in run.labels.items() for value in label_values(given))
    named = {"Replay of": run.replay_of, "Conversation": run.conversation_id, "User": run.user_id, "Labels": labels}
    scores = [
        f"Score: {scores_text({each.name: each.label if each.value is None else each.value})}  {each.comment}".strip()
        for each in answer.scores
    ]
    return [*(f"{name}: {value}" for name, value in named.items() if value), *scores]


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
    after += [*fix_lines(each.worked_last_time for each in detail.failures), *(f"Note: {note}" for note in notes)]
    after.append(detail.link)
    columns = 3 if in_full else len(headers)
    print_answer(detail, as_json, headers[:columns], [row[:columns] for row in rows], "", *after)


@click.command()
@click.argument("run", required=False)
@click.option("--conversation", metavar="ID", help="In place of RUN: all the runs of this conversation.")
@click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many entries.")
@db_option
@port_option
@json_option
def transcript(
    run: str | None, conversation: str | None, offset: int, db: str | None, port: int, as_json: bool
) -> None:
    """Read a run or a whole chat, given its id, in full."""
    from graphmind.runs.queries.transcript import page, without_media

    if (run is None) == (conversation is None):
        raise click.UsageError("Give either RUN or --conversation ID.")
    found = open_runs(db, port=port).transcript(run, conversation, offset=offset)
    answer = page(found, [without_media(entry) for entry in found.entries], offset)
    if not as_json:
        current_run = ""
        for entry in answer.entries:
            if entry.run_id != current_run:
                current_run = entry.run_id
                print_text(f"== {one_line(current_run)}")
            # What was recorded is always indented, so that it cannot pass for a heading.
            block = "\n".join([_heading(entry), *(indent(line, "  ") for line in _lines(entry))])
            print_text(indent(block, "    " * min(entry.depth, 10)))
    print_answer(answer, as_json, [], [], "")


def _heading(entry: "Entry") -> str:
    titles = {
        "tool": f"tool {entry.name}",
        "change": f"{entry.role} prompt changed",
        "error": f"error in {entry.node_id}",
    }
    title = titles.get(entry.type, entry.role or entry.type)
    marks = [entry.agent, entry.status, "cut off at its length limit" if entry.cut_off else ""]
    return one_line(f"{title} ({', '.join(filter(None, marks))}):" if any(marks) else f"{title}:")


def _lines(entry: "Entry") -> list[str]:
    from msgspec import UNSET

    lines = [entry.text]
    for prefix, value in ("", entry.value), ("", entry.arguments), ("-> ", entry.result):
        if value is not UNSET:
            lines.append(prefix + (value if isinstance(value, str) else value_text(value)))
    lines += map(str, entry.media)
    lines.append(f"failed: {entry.error}" if entry.error and entry.type == "tool" else entry.error)
    return list(filter(None, lines))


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
        pairs = {"status": change.status, "tokens": change.tokens}
        rows += [(change.node_id, name, pair.a, pair.b) for name, pair in pairs.items() if pair]
        if times := change.duration_ms:
            rows.append((change.node_id, "time", duration(times.a), duration(times.b)))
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
    return (
        printable_line(f"{title}: the {found.field} of {found.node_id}, at {found.path}") + f"\n{indent(values, '  ')}"
    )

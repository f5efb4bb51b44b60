"""`graphmind runs show`."""

import click

from graphmind.cli.options import db_option, file_option, json_option, port_option
from graphmind.cli.runs.options import offset_option, open_runs
from graphmind.cli.runs.output import (
    cost_text,
    duration_text,
    fix_lines,
    headline,
    lessons,
    pause_notes,
    print_answer,
    result_text,
    scores_text,
    tokens_text,
    value_text,
)
from graphmind.runs import answers
from graphmind.runs.model import label_values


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
    """Show a run's nodes and findings, or what one NODE was called with."""
    from graphmind.runs.payloads.previews import PREVIEW
    from graphmind.runs.queries.node import previewed, without_media
    from graphmind.runs.queries.run import page_of_nodes

    queries = open_runs(db, file=file, port=port)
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
        *lessons(queries.errors_of(answer.run.id) if answer.run.error_count and not as_json else []),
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

"""`graphmind runs transcript`."""

from textwrap import indent
from typing import TYPE_CHECKING

import click

from graphmind.cli.options import db_option, json_option, port_option
from graphmind.cli.output import print_text
from graphmind.cli.runs.options import open_runs
from graphmind.cli.runs.output import print_answer, value_text

if TYPE_CHECKING:
    from graphmind.runs.transcript.entries import Entry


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
    """Read a run as one conversation, in full."""
    from graphmind.runs.queries.transcript import page, without_media

    if (run is None) == (conversation is None):
        raise click.UsageError("Give either RUN or --conversation ID.")
    whole = open_runs(db, port=port).transcript(run, conversation)
    answer = page(whole, [without_media(entry) for entry in whole.entries[offset:]], offset)
    if not as_json:
        current_run = ""
        for entry in answer.entries:
            if entry.run_id != current_run:
                current_run = entry.run_id
                print_text(f"== {_one_line(current_run)}")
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
    return _one_line(f"{title} ({', '.join(filter(None, marks))}):" if any(marks) else f"{title}:")


def _lines(entry: "Entry") -> list[str]:
    from msgspec import UNSET

    lines = [entry.text]
    for prefix, value in ("", entry.value), ("", entry.arguments), ("-> ", entry.result):
        if value is not UNSET:
            lines.append(prefix + (value if isinstance(value, str) else value_text(value)))
    lines += map(str, entry.media)
    lines.append(f"failed: {entry.error}" if entry.error and entry.type == "tool" else entry.error)
    return list(filter(None, lines))


def _one_line(text: str) -> str:
    return " ".join(text.split())

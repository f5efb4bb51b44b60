"""Options that several commands share."""

import os
from pathlib import Path

import click

from graphmind import committed
from graphmind.cli.output import printable
from graphmind.project import checkout_around
from graphmind.settings import DEFAULT_PORT, GRAPH_NAME, personal_for_commands


def users_own(options: dict[str, str | None], started_in: Path | None = None) -> dict[str, str]:
    """Returns the options that were given and that a repository has not committed, and says which it leaves out."""
    given = {name: value for name, value in options.items() if value is not None}
    return committed.users_own(given, lambda warning: click.echo(printable(warning), err=True), started_in)


def _graph(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    """Returns the graph that `init` set up, if no other is named and the current folder has none."""
    if given or os.getenv("GRAPHMIND_FILE") or os.getenv("MEMORY_FILE_PATH") or os.path.lexists(GRAPH_NAME):
        return given
    if (top := checkout_around(Path.cwd())) is None:
        return None
    from graphmind.clients.entries import shared_graph

    return str(path) if (path := shared_graph(top)) else None


file_option = click.option(
    "--file",
    metavar="PATH",
    callback=_graph,
    help="The graph file.  [default: GRAPHMIND_FILE, MEMORY_FILE_PATH, ./graphmind.json or the one that init set up]",
)
# An assistant's settings name the graph themselves, and its server and its hooks must agree.
assistants_file_option = click.option(
    "--file", metavar="PATH", help="The graph file.  [default: GRAPHMIND_FILE, MEMORY_FILE_PATH or ./graphmind.json]"
)
personal_option = click.option(
    "--personal",
    metavar="PATH",
    callback=lambda _context, _option, given: personal_for_commands(given),
    help="A second graph, for what is yours alone.  [default: GRAPHMIND_PERSONAL_FILE, or the one that init started]",
)
scope_option = click.option(
    "--scope", type=click.Choice(["project", "personal"]), help="The graph to work on.  [default: project]"
)
db_option = click.option(
    "--db",
    metavar="PATH|URL",
    help="The runs database, SQLite or PostgreSQL.  [default: GRAPHMIND_DB, or runs.db in your data folder]",
)
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="The viewer's port."
)
tools_option = click.option(
    "--tools",
    type=click.Choice(["all", "memory", "runs"]),
    default="all",
    show_default=True,
    help="Which MCP tools to offer.",
)
read_only_option = click.option("--read-only", is_flag=True, help="Offer only the tools that write nothing.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print what the tool returns, as JSON.")


def _nanoseconds(_context: click.Context, _option: click.Parameter, age: str | None) -> int | None:
    if age is None:
        return None
    from graphmind.text.times import parse_age

    if (nanoseconds := parse_age(age)) is None:
        raise click.BadParameter(f"{age!r} is not a number with a unit (s, m, h, d or w), such as 30d.")
    return nanoseconds


older_than_option = click.option(
    "--older-than", metavar="AGE", callback=_nanoseconds, help="Remove runs that began longer ago, such as 30d or 12h."
)

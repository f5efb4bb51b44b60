"""Options that several commands share."""

import os
from pathlib import Path

import click

from graphmind import committed, graph_location, settings
from graphmind.cli.output import remark
from graphmind.errors import InputError
from graphmind.settings import DEFAULT_PORT, personal_for_commands


def users_own(options: dict[str, str | None], started_in: Path | None = None) -> dict[str, str]:
    """Returns the options that were given and that a repository has not committed, and says which it leaves out."""
    given = {name: value for name, value in options.items() if value is not None}
    return committed.users_own(given, remark, started_in)


def is_usual_database(location: Path | str) -> bool:
    """Only that one is upgraded, or given totals, by a command that reads it."""
    try:
        return os.path.realpath(location) == os.path.realpath(settings.database())
    except InputError:  # A faulty GRAPHMIND_DB does not matter beside --db.
        return False


def _graph(_context: click.Context, _option: click.Parameter, given: str | None) -> str:
    return given or str(graph_location.find(starts_private=True))


_FILE_HELP = "The graph file.  [default: GRAPHMIND_FILE, MEMORY_FILE_PATH or this project's]"
file_option = click.option("--file", metavar="PATH", callback=_graph, help=_FILE_HELP)
# A server and a hook look for the graph themselves, once they have entered the project.
assistants_file_option = click.option("--file", metavar="PATH", help=_FILE_HELP)
personal_option = click.option(
    "--personal",
    metavar="PATH",
    callback=lambda _context, _option, given: personal_for_commands(given),
    help="A second graph, for what is yours alone.  [default: GRAPHMIND_PERSONAL_FILE, or the one that init started]",
)
scope_option = click.option(
    "--scope", type=click.Choice(["project", "personal", "private"]), help="The graph to work on.  [default: project]"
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

"""Options that several commands share."""

import click

from graphmind.settings import DEFAULT_PORT

file_option = click.option(
    "--file", metavar="PATH", help="The graph file.  [default: GRAPHMIND_FILE, MEMORY_FILE_PATH or ./graphmind.json]"
)
db_option = click.option(
    "--db",
    metavar="PATH|URL",
    help="The runs database: a SQLite file or a postgresql:// URL.  [default: GRAPHMIND_DB, or runs.db in your data folder]",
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

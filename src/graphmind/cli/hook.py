"""`graphmind hook`, for its help. The command itself starts in `__main__`, without click."""

import click

from graphmind.assistants import ASSISTANTS
from graphmind.cli.options import assistants_file_option, db_option, personal_option, port_option
from graphmind.hooks.process import run


@click.command()
@click.argument("client", type=click.Choice([name for name, each in ASSISTANTS.items() if each.hooks]))
@assistants_file_option
@personal_option
@db_option
@port_option
def hook(client: str, **options: object) -> None:
    """Answer an assistant's event, given on standard input. `graphmind init` has the assistant run this."""
    run([client, *(f"--{name}={value}" for name, value in options.items() if value is not None)])

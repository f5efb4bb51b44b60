"""`graphmind record` and `graphmind replay`."""

import click

from graphmind import settings
from graphmind.cli.options import db_option, port_option
from graphmind.cli.output import printable
from graphmind.cli.proxy import exit_as
from graphmind.runs.links import Links

_command_argument = click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--app", help="The run's app.  [default: what the program calls itself, or its script or package]")
@db_option
@port_option
@_command_argument
def record(app: str | None, db: str | None, port: int, command: tuple[str, ...]) -> None:
    """Run any program and record its model calls: graphmind record -- COMMAND..."""
    from graphmind.proxy.model.command import record_command

    exit_as(record_command(command, app=app, db=db, links=Links(settings.base_url(port)), say=_say))


@click.command()
@click.argument("run", metavar="RUN|FILE")
@click.option("--ignore", multiple=True, metavar="PATH", help="Leave out a path such as $.seed, or a key anywhere.")
@click.option("--live", is_flag=True, help="From the first request that differs, go on against the real model.")
@click.option("--from", "live_from", type=click.IntRange(1), metavar="N", help="Use the real model from call N on.")
@db_option
@port_option
@_command_argument
def replay(
    run: str,
    ignore: tuple[str, ...],
    live: bool,
    live_from: int | None,
    db: str | None,
    port: int,
    command: tuple[str, ...],
) -> None:
    """Run a program with its model calls answered from a run: graphmind replay RUN -- COMMAND...

    The program's own code and tools really run. To keep a run as a test, write it to a file with `graphmind runs
    export`, and call your agent inside `with graphmind.replay(FILE):`.
    """
    from graphmind.proxy.replay.command import replay_command
    from graphmind.proxy.replay.player import Player
    from graphmind.proxy.replay.recording import load

    links = Links(settings.base_url(port))
    player = Player(load(run, db), _say, ignore=ignore, live=live, live_from=live_from)
    exit_as(replay_command(command, player, db=db, links=links, say=_say))


def _say(text: str) -> None:
    click.echo(f"graphmind: {printable(text)}", err=True)

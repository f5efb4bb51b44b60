"""`graphmind record` and `graphmind replay`."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import db_option, file_option, port_option
from graphmind.cli.output import printable, printable_line
from graphmind.errors import GraphmindError, NotFoundError
from graphmind.runs.links import Links

if TYPE_CHECKING:
    from graphmind.proxy.model.command import Command, Outcome

_MOST_FAILURES = 5
_command_argument = click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--app", help="The run's app.  [default: what the program calls itself, or its script or package]")
@click.option("--pass", "passed", multiple=True, metavar="HOST", help="Neither read nor record what goes to this host.")
@db_option
@file_option
@port_option
@_command_argument
def record(
    app: str | None, passed: tuple[str, ...], db: str | None, file: str | None, port: int, command: tuple[str, ...]
) -> None:
    """Run any program and record its model calls and other requests: graphmind record -- COMMAND..."""
    from graphmind.proxy.http.destinations import Hosts
    from graphmind.proxy.model.command import Command, record_command

    program, links = Command(command, _say), Links(settings.base_url(port))
    _end(program, record_command(program, app=app, passed=Hosts(passed), db=db, links=links), db, file, port)


@click.command()
@click.argument("run", metavar="RUN|FILE")
@click.option("--ignore", multiple=True, metavar="PATH", help="Leave out a path such as $.seed, or a key anywhere.")
@click.option("--allow", multiple=True, metavar="HOST", help="Really send this host what the recording lacks.")
@click.option(
    "--recorded", multiple=True, metavar="TOOL", help="Answer this tool from the recording, and do not run it."
)
@click.option("--live", is_flag=True, help="From the first request that differs, go on against the real model.")
@click.option("--from", "live_from", type=click.IntRange(1), metavar="N", help="Use the real model from call N on.")
@db_option
@file_option
@port_option
@_command_argument
def replay(
    run: str,
    ignore: tuple[str, ...],
    allow: tuple[str, ...],
    recorded: tuple[str, ...],
    live: bool,
    live_from: int | None,
    db: str | None,
    file: str | None,
    port: int,
    command: tuple[str, ...],
) -> None:
    """Run a program with its model calls answered from a run: graphmind replay RUN -- COMMAND...

    The program's own code and tools really run, but other machines answer from the run too. To keep a run as a test,
    write it to a file with `graphmind runs export`, and call your agent inside `with graphmind.replay(FILE):`.
    """
    from graphmind.proxy.model.command import Command
    from graphmind.proxy.replay.command import replay_command
    from graphmind.proxy.replay.player import Player
    from graphmind.proxy.replay.recording import is_file, load_file, load_stored

    program, links = Command(command, _say), Links(settings.base_url(port))
    try:
        if is_file(run):
            recording = load_file(Path(run), recorded)
        else:
            from graphmind.cli.runs.options import open_runs

            runs = open_runs(db)
            with closing(runs.store):
                recording = load_stored(runs.store, runs.runs_named(run, whole_command=True), _say, recorded)
    except NotFoundError:
        # The parser drops the `--`, so the command's first word stands in for a run that was left out.
        if shutil.which(run):
            raise click.UsageError(f"Name the run before the command: graphmind replay latest -- {run} ...") from None
        raise
    player = Player(recording, _say, ignore=ignore, allow=allow, recorded=recorded, live=live, live_from=live_from)
    _end(program, replay_command(program, player, db=db, links=links), db, file, port)


def _end(program: "Command", outcome: "Outcome", db: str | None, file: str | None, port: int) -> None:
    """Tells of the run's failures and of what is known of them, and exits as the program did."""
    if outcome.runs_with_failures:
        from graphmind.cli.runs.options import open_runs
        from graphmind.cli.runs.output import note_lines, short_error
        from graphmind.proxy.replay.player import STOPPED

        try:
            runs = open_runs(db, file=file, port=port)
            found = [error for run_id in outcome.runs_with_failures for error in runs.errors_of(run_id)]
        except GraphmindError as error:
            found = []
            _say(f"Cannot look up the run's failures. {error}")
        # A service's requests often fail alike. What the program made of a refusal is no failure of its own.
        distinct = {error.note_entity: error for error in found if STOPPED not in error.message}
        errors = list(distinct.values())[:_MOST_FAILURES]
        # The one that ended the command has been shown, by the program or as the difference.
        unseen = [error for error in errors if not (error.ended_run and outcome.exit_code > 0)]
        texts = [(error.node_id, short_error(error.error_name, error.message)) for error in unseen]
        caught = [f"{node} failed: {text}" for node, text in texts if f"{node}: {text}" not in outcome.verdict]
        for line in caught + note_lines(errors):
            _say(printable_line(line))
    program.exit(outcome.exit_code)


def _say(text: str) -> None:
    click.echo(f"graphmind: {printable(text)}", err=True)

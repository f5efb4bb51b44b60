"""`graphmind record` and `graphmind replay`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import db_option, port_option
from graphmind.cli.output import printable
from graphmind.cli.proxy import exit_as

if TYPE_CHECKING:
    from graphmind.proxy.model.session import Session
    from graphmind.proxy.replay.recording import Recording

_command_argument = click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--app", help="The run's app.  [default: OTEL_SERVICE_NAME, or the command's script or package]")
@db_option
@port_option
@_command_argument
def record(app: str | None, db: str | None, port: int, command: tuple[str, ...]) -> None:
    """Run any program and record its model calls: graphmind record -- COMMAND..."""
    from graphmind.proxy.model.command import run_command
    from graphmind.proxy.model.session import NO_CALLS, Session
    from graphmind.proxy.programs import program_name
    from graphmind.record.process import process

    links = settings.base_url(port)
    process.configure(None, db)
    session = Session(process.recorder, app or os.getenv("OTEL_SERVICE_NAME") or program_name(command))
    ending = run_command(session, command, {})
    session.end(ending.status, ending.error)
    if ending.error and not ending.has_started:
        _say(ending.error.message)
    elif not session.call_count:
        others = f" {session.other_count} other requests did, and were passed on." * bool(session.other_count)
        _say(NO_CALLS + others)
    _close(session, links, f"Recorded {session.call_count} model call{'s' * (session.call_count != 1)} as")
    exit_as(ending.code)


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

    The program's own code and tools really run.
    """
    from graphmind.proxy.model.command import run_command
    from graphmind.proxy.model.environment import placeholder_keys
    from graphmind.proxy.model.session import Session
    from graphmind.proxy.replay.player import Player
    from graphmind.proxy.replay.verdict import conclude
    from graphmind.record.process import process

    links = settings.base_url(port)
    player = Player(_recording(run, db), _say, ignore=ignore, live=live, live_from=live_from)
    process.configure(None, db)
    session = Session(process.recorder, player.recording.app, player)
    keys = {} if player.may_go_live else placeholder_keys(os.environ)
    ending = run_command(session, command, keys, wanted=player.failure_text)
    if ending.error and not ending.has_started:
        session.end(ending.status, ending.error)
        _say(ending.error.message)
        exit_as(ending.code)
    verdict = conclude(session, player, ending)
    _close(session, links, "The replay is")
    for line in verdict.lines:
        _say(line)
    exit_as(1 if verdict.problem and ending.status != "aborted" else ending.code)


def _recording(run: str, db: str | None) -> "Recording":
    from graphmind.proxy.replay.recording import load_file, load_run
    from graphmind.runs.store import Store

    if os.access(run, os.F_OK) or run.endswith((".jsonl", ".json", ".gz", ".pb")):
        return load_file(Path(run))
    with closing(Store(settings.database(db))) as store:
        return load_run(store, run)


def _close(session: "Session", base_url: str, words: str) -> None:
    """Waits until the run is stored, and then names it. The recorder itself says so if it cannot be."""
    from graphmind.record.process import process
    from graphmind.runs.links import Links

    process.close()
    if session.recorder and not (session.recorder.failing or session.recorder.queue.finished):
        _say(f"{words} {session.root.run_id}: {Links(base_url).run(session.root.run_id)}")


def _say(text: str) -> None:
    click.echo(f"graphmind: {printable(text)}", err=True)

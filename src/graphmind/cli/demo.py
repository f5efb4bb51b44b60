"""`graphmind demo`."""

import signal
import tempfile
import threading
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import db_option, port_option
from graphmind.cli.output import print_text, printable
from graphmind.cli.serve import announce, no_open_option
from graphmind.errors import InputError

if TYPE_CHECKING:
    from graphmind.web.server import WebServer

_FIX = '{"status": "refunded", "order": "ORD-1042", "amount": 84.5}'


@click.command()
@no_open_option
@click.option("--no-serve", is_flag=True, help="Only record the runs.")
@click.option("--pause", is_flag=True, help="Pause the failing call, so that you can inject a result.")
@db_option
@click.option("--file", metavar="PATH", help="The graph to serve.  [default: a sample in a scratch file]")
@port_option
def demo(no_open: bool, no_serve: bool, pause: bool, db: str | None, file: str | None, port: int) -> None:
    """Record a scripted agent that works once and fails once, replay the failure with its fix, and open it."""
    from graphmind.demo.agent import APP, FAILING_TOOL
    from graphmind.demo.runs import record, record_week, replay_with_the_fix, sample_graph
    from graphmind.demo.week import APPS
    from graphmind.runs.links import Links

    def record_both() -> str:
        record(db, failing=False)
        failed = record(db, failing=True)
        record_week(db)
        click.echo(f"Recorded a made-up week of {' and '.join(APPS)}, for the overview.", err=True)
        click.echo(f"Recorded two runs of {APP}. The second fails in {FAILING_TOOL}.", err=True)
        click.echo(
            f"To find out why: graphmind runs compare --app {APP}{', with the same --db' if db else ''}", err=True
        )
        show_the_fix(failed)
        return failed

    def show_the_fix(failed: str) -> None:
        click.echo(
            "\nThe fix makes searchOrders turn cents into dollars. This is the failed run replayed with it, as by\n"
            f"`graphmind replay {failed} --live -- COMMAND`, with the script as the real model:\n",
            err=True,
        )
        try:
            replay_with_the_fix(db, failed, say=lambda text: click.echo(indent(printable(text), "  "), err=True))
        except InputError as error:
            click.echo(f"  {printable(str(error))}", err=True)  # Such as when content is hidden.
        click.echo(err=True)

    if no_serve:
        if pause:
            raise InputError("--pause needs the server, since nothing is paused without one. Leave out --no-serve.")
        print_text(Links(settings.base_url(port)).node(record_both(), f"tool:{FAILING_TOOL}"))
        return

    from graphmind.web.app import Options
    from graphmind.web.server import WebServer

    # So that the scratch folder is removed however the demo is stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="graphmind-demo-") as scratch:
        server = WebServer("127.0.0.1", port, file or str(sample_graph(Path(scratch))), db)
        if pause:
            record(db, failing=False)
            record_week(db)
            server.debugger.start([])
            threading.Thread(target=_pause_the_failure, args=[server, db, no_open], daemon=True).start()
        else:
            announce(server, server.workspace.links.node(record_both(), f"tool:{FAILING_TOOL}"), no_open)
        server.run(Options())


def _pause_the_failure(server: "WebServer", db: str | None, no_open: bool) -> None:
    from graphmind.debugger.model import Matcher, Pause
    from graphmind.demo.agent import APP, FAILING_TOOL
    from graphmind.demo.runs import record

    server.debugger.armed.wait()
    matcher = Matcher(app=APP, kind="tool", name=FAILING_TOOL, point="error")
    server.debugger.controls.set_breakpoint(matcher, server=server.debugger.id)
    agent = threading.Thread(target=record, args=[db, True], daemon=True)
    agent.start()
    links, paused = server.workspace.links, list[Pause]()
    while agent.is_alive() and not paused:
        agent.join(0.05)
        paused = [pause for pause in server.debugger.controls.state().pauses if pause.app == APP]
    if paused:
        click.echo(f"The failing call is paused. Inject a result in the viewer, such as {_FIX}", err=True)
    announce(server, links.node(paused[-1].run_id, paused[-1].node_id) if paused else f"{links.base}/", no_open)

"""`graphmind serve` and `demo`."""

import signal
import tempfile
import threading
import webbrowser
from contextlib import suppress
from html import escape
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import (
    db_option,
    file_option,
    older_than_option,
    personal_option,
    port_option,
    read_only_option,
    tools_option,
)
from graphmind.cli.output import print_text, printable
from graphmind.errors import InputError

if TYPE_CHECKING:
    from graphmind.web.server import WebServer

_no_open_option = click.option("--no-open", is_flag=True, help="Do not open a browser.")

_FIX = '{"status": "refunded", "order": "ORD-1042", "amount": 84.5}'


@click.command()
@port_option
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs GRAPHMIND_TOKEN."
)
@db_option
@file_option
@personal_option
@_no_open_option
@click.option("--pause-on-error", is_flag=True, help="Pause every live call that fails.")
@older_than_option
@tools_option
@read_only_option
def serve(
    port: int,
    host: str,
    db: str | None,
    file: str | None,
    personal: str | None,
    no_open: bool,
    pause_on_error: bool,
    older_than: int | None,
    tools: str,
    read_only: bool,
) -> None:
    """Serve the viewer, and receive runs from agents."""
    from graphmind.debugger.model import BreakpointMatcher
    from graphmind.web.app import Options
    from graphmind.web.server import WebServer

    server = WebServer(host, port, file, db, personal)
    server.debugger.start([BreakpointMatcher(point="error")] if pause_on_error else [])
    _announce(server, f"{server.workspace.links.base}/", no_open)
    server.run(Options(tools=tools, read_only=read_only, older_than=older_than))


def _announce(server: "WebServer", link: str, no_open: bool) -> None:
    workspace = server.workspace
    lines = [
        f"Memory:  {workspace.memory.path}",
        *(f"{scope.title()}: {own.path}" for scope, own in workspace.memory.own.items()),
        *(
            ["The personal memory is left out, since others can reach this server."]
            if server.withholds_personal
            else []
        ),
        f"Runs:    {workspace.runs.store.database.name}",
        f"Record:  OTEL_EXPORTER_OTLP_ENDPOINT={workspace.links.base}",
        *([f"MCP:     {workspace.links.base}/mcp"] if server.access.token else []),
        "Open the viewer here, and press Ctrl-C to stop:",
    ]
    click.echo(printable("\n".join(lines)), err=True)
    print_text(link := server.owners_link(link))
    if not no_open:
        # A text browser would hold up the server.
        threading.Thread(
            target=webbrowser.open if server.access.token else _open_privately, args=[link], daemon=True
        ).start()


def _open_privately(link: str) -> None:
    """Opens a link with the secret through a private file, since every account can read the browser's command line."""
    page = settings.data_folder() / "open-viewer.html"
    with suppress(OSError):  # If this fails, the user can still open the printed link.
        page.touch(mode=0o600)
        page.chmod(0o600)
        page.write_text(f'<meta charset="utf-8"><meta http-equiv="refresh" content="0; url={escape(link)}">', "utf-8")
        webbrowser.open(page.as_uri())


@click.command()
@_no_open_option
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
            _announce(server, server.workspace.links.node(record_both(), f"tool:{FAILING_TOOL}"), no_open)
        server.run(Options())


def _pause_the_failure(server: "WebServer", db: str | None, no_open: bool) -> None:
    from graphmind.debugger.model import BreakpointMatcher, Pause
    from graphmind.demo.agent import APP, FAILING_TOOL
    from graphmind.demo.runs import record

    server.debugger.armed.wait()
    matcher = BreakpointMatcher(app=APP, kind="tool", name=FAILING_TOOL, point="error")
    server.debugger.controls.set_breakpoint(matcher, server=server.debugger.id)
    agent = threading.Thread(target=record, args=[db, True], daemon=True)
    agent.start()
    links, paused = server.workspace.links, list[Pause]()
    while agent.is_alive() and not paused:
        agent.join(0.05)
        paused = [pause for pause in server.debugger.controls.state().pauses if pause.app == APP]
    if paused:
        click.echo(f"The failing call is paused. Inject a result in the viewer, such as {_FIX}", err=True)
    _announce(server, links.node(paused[-1].run_id, paused[-1].node_id) if paused else f"{links.base}/", no_open)

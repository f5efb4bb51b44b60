"""`graphmind debug`: breakpoints and paused calls."""

import json

import click
import msgspec
from msgspec import UNSET

from graphmind.cli.options import db_option
from graphmind.cli.output import print_json, print_table, print_text
from graphmind.cli.runs.options import open_store
from graphmind.debugger.controls import Controls
from graphmind.debugger.model import ACTIONS, POINTS, Action, BreakpointMatcher, Pause, Point, ShownBreakpoint
from graphmind.errors import InputError
from graphmind.runs.model import KINDS, Kind
from graphmind.text.wording import shortened

app_option = click.option("--app", help="Only this app. PostgreSQL needs it for a breakpoint or step mode.")


@click.group()
def debug() -> None:
    """Pause live calls at breakpoints, and release them."""


@debug.command("break")
@click.option("--kind", type=click.Choice(KINDS), help="Only nodes of this kind.")
@click.option("--name", help="Only nodes with this name, such as issueRefund.")
@click.option("--point", type=click.Choice(POINTS), default="before", show_default=True, help="When to pause the call.")
@app_option
@db_option
def set_breakpoint(kind: Kind | None, name: str | None, point: Point, app: str | None, db: str | None) -> None:
    """Set a breakpoint and print its id. It lasts while `graphmind serve` runs."""
    prefix, _, rest = (name or "").partition(":")
    if kind is None and rest and prefix in KINDS:
        kind, name = prefix, rest  # A node id, as every listing shows it.
    controls, matcher = _controls(db), BreakpointMatcher(app=app, kind=kind, name=name, point=point)
    print_text(controls.set_breakpoint(matcher))
    if controls.cannot_pause(matcher):
        click.echo(
            "In the latest runs these calls were only observed, and such calls cannot be paused. "
            "Put @graphmind.tool on the function.",
            err=True,
        )


@debug.command()
@click.argument("mode", type=click.Choice(["on", "off"]))
@app_option
@db_option
def step(mode: str, app: str | None, db: str | None) -> None:
    """Pause before every call, or stop doing so."""
    _controls(db).set_step(mode == "on", app)


@debug.command()
@click.argument("id", required=False)
@app_option
@db_option
def clear(id: str | None, app: str | None, db: str | None) -> None:
    """Remove a breakpoint, or all of them and step mode. Paused calls stay paused."""
    click.echo(f"Cleared {_controls(db).clear(id, app)}.", err=True)


@debug.command()
@db_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with whole inputs and outputs.")
def pauses(db: str | None, as_json: bool) -> None:
    """List the paused calls and the breakpoints."""
    state = _controls(db, to_write=False).state()
    if as_json:
        print_json(msgspec.to_builtins(state))
        return
    if state.pauses:
        rows = [(each.id, each.app, each.node_id, each.point, each.since, _detail(each)) for each in state.pauses]
        print_table(["pause", "app", "node", "point", "since", "detail"], rows)
    else:
        click.echo("No call is paused.", err=True)
    listed = [(each, "cannot pause" if each.unpausable else "armed") for each in state.breakpoints]
    listed += [(each, "ended with its server") for each in state.dropped]
    if listed:
        print_table(["breakpoint", "app", "kind", "name", "point", "state"], [_row(*each) for each in listed])
    if state.step_apps:
        print_text(f"Step mode is on for {', '.join(app or 'every app' for app in state.step_apps)}.")


@debug.command()
@click.argument("pause")
@click.argument("action", type=click.Choice(ACTIONS), default="continue")
@click.option("--output", metavar="JSON", help="With inject: the result to use instead.")
@db_option
def resume(pause: str, action: Action, output: str | None, db: str | None) -> None:
    """Release a paused call: continue (the default), retry, inject or abort."""
    try:
        value = UNSET if output is None else json.loads(output)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--output is not JSON: {error}. Text needs quotes of its own, as in '\"done\"'.") from None
    if not _controls(db).resume(pause, action, value):
        click.echo("The program is busy or stopped. It will take the decision when it goes on.", err=True)


def _controls(db: str | None, *, to_write: bool = True) -> Controls:
    return Controls(open_store(db, to_write=to_write))


def _detail(pause: Pause) -> str:
    if error := pause.error:
        return shortened(f"{error.name}: {error.message}", 200)
    return shortened(json.dumps(pause.output if pause.point == "after" else pause.input, ensure_ascii=False), 200)


def _row(shown: ShownBreakpoint, state: str) -> tuple[str, ...]:
    matched = (each or "(any)" for each in (shown.app, shown.kind, shown.name))
    return shown.id, *matched, "step mode" if shown.step else shown.point, state

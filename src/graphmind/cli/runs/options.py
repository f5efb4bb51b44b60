"""The options that the `runs` commands share."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click

from graphmind import settings
from graphmind.cli.options import is_usual_database
from graphmind.runs.filters import FilterArgument, filter_arguments, parse_filter
from graphmind.settings import DEFAULT_PORT
from graphmind.workspace import Workspace

if TYPE_CHECKING:
    from graphmind.runs.queries.api import Runs
    from graphmind.runs.store import Store

limit_option = click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="At most 100.")
offset_option = click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many.")


def open_runs(db: str | None, *, file: str | None = None, port: int = DEFAULT_PORT, to_write: bool = False) -> "Runs":
    """Returns the runs that the options name. Their database is closed when the command ends."""
    runs = Workspace(file, db, port, personal=settings.personal_for_commands(None)).runs
    runs.store = open_store(db, to_write=to_write)
    return runs


def open_store(db: str | None, *, to_write: bool) -> "Store":
    from graphmind.runs.store import Store

    location = settings.database(db)
    store = Store(location, untouched=not to_write and not is_usual_database(location))
    click.get_current_context().call_on_close(store.close)
    return store


def _not_empty(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    # Most likely a shell variable that is not set. Leaving the condition out would widen a prune.
    if text == "":
        raise click.BadParameter("it is empty. Give a value, or leave the option out.")
    return text


def _filter_option(name: str, type: Any, argument: FilterArgument) -> Callable[[Callable[..., None]], Any]:
    names = *filter(None, [argument.option]), f"--{name.replace('_', '-')}", name
    if get_origin(type) is Literal:
        return click.option(*names, type=click.Choice(get_args(type)), help=argument.help)
    is_list = get_origin(type) is list
    return click.option(*names, multiple=is_list, metavar=argument.metavar, help=argument.help, callback=_not_empty)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of the filter, which it receives together as `run_filter`."""
    arguments = list(filter_arguments())

    @wraps(command)
    def with_filter(**named: Any) -> None:
        given = {name: named.pop(name) for name, _, _ in arguments}
        command(run_filter=parse_filter(**given), **named)

    decorated: Callable[..., None] = with_filter
    for argument in reversed(arguments):
        decorated = _filter_option(*argument)(decorated)
    return decorated

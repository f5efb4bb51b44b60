"""The options that the `runs` commands share."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphmind import settings
from graphmind.errors import InputError
from graphmind.runs.filters import parse_filter
from graphmind.runs.model import STATUSES
from graphmind.settings import DEFAULT_PORT
from graphmind.workspace import Workspace

if TYPE_CHECKING:
    from graphmind.runs.queries import Runs
    from graphmind.runs.store import Store

limit_option = click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="At most 100.")
offset_option = click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many.")


def open_runs(db: str | None, *, file: str | None = None, port: int = DEFAULT_PORT, to_write: bool = False) -> "Runs":
    """Returns the runs that the options name. Their database is closed when the command ends."""
    runs = Workspace(file, db, port).runs
    runs.store = open_store(db, to_write=to_write)
    return runs


def open_store(db: str | None, *, to_write: bool) -> "Store":
    """Only the user's usual database is upgraded, or given totals, by a command that reads it."""
    from graphmind.runs.store import Store

    location = settings.database(db)
    store = Store(location, untouched=not to_write and not _is_usual(location))
    click.get_current_context().call_on_close(store.close)
    return store


def _is_usual(location: Path | str) -> bool:
    try:
        return os.path.realpath(location) == os.path.realpath(settings.database())
    except InputError:  # A faulty GRAPHMIND_DB does not matter beside --db.
        return False


def _not_empty(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    # Most likely a shell variable that is not set. Leaving the condition out would widen a prune.
    if text == "":
        raise click.BadParameter("it is empty. Give a value, or leave the option out.")
    return text


def _text_option(*names: str, metavar: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(*names, metavar=metavar, help=help, callback=_not_empty)


_FILTER_OPTIONS = [
    _text_option("--since", metavar="WHEN", help="Only runs that began then or later: 7d, 12h, today, 2026-09-21."),
    _text_option("--until", metavar="WHEN", help="Only runs that began before then."),
    _text_option("--time-zone", metavar="ZONE", help="Where dates and days begin: Europe/Berlin.  [default: UTC]"),
    _text_option("--app", metavar="NAME", help="Only this app's runs."),
    click.option("--status", type=click.Choice(STATUSES), help="Only runs with this status."),
    _text_option("--conversation", "--conversation-id", "conversation_id", metavar="ID", help="Only this chat's runs."),
    _text_option("--user", "--user-id", "user_id", metavar="ID", help="Only this user's runs."),
    click.option("--where", multiple=True, metavar="LABEL=VALUE", help="Such as release=v42. It can be repeated."),
    _text_option("--finding", metavar="TYPE", help="Only runs with this finding, such as loop."),
    _text_option("--score", metavar="TEST", help="Only runs whose score passes, such as 'helpful<1'."),
]


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of the filter, which it receives together as `run_filter`."""

    @wraps(command)
    def with_filter(**named: Any) -> None:
        given = {name: named.pop(name) for name in inspect.signature(parse_filter).parameters}
        command(run_filter=parse_filter(**given), **named)

    decorated: Callable[..., None] = with_filter
    for option in reversed(_FILTER_OPTIONS):
        decorated = option(decorated)
    return decorated

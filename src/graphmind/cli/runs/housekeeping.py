"""`graphmind runs export`, `delete`, `prune` and `copy`."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import db_option, older_than_option
from graphmind.cli.output import print_text, printable_line
from graphmind.cli.runs.options import filter_options, open_runs, open_store
from graphmind.runs.filters import RunFilter, parse_filter
from graphmind.text.wording import counted

if TYPE_CHECKING:
    from graphmind.runs.queries.api import Runs

_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first on a terminal.")


@click.command()
@click.argument("run")
@click.option("--html", is_flag=True, help="One self-contained page, instead of a file to import.")
@db_option
def export(run: str, html: bool, db: str | None) -> None:
    """Write a run, or all runs of a conversation, to standard output."""
    from graphmind.intake.files import archive
    from graphmind.web.viewer.assets import run_page

    queries = open_runs(db)
    for part in [run_page(queries, run)] if html else archive.lines(queries.store, *queries.runs_named(run)):
        print_text(part.decode().removesuffix("\n"))


@click.command()
@click.argument("run")
@_yes_option
@db_option
def delete(run: str, yes: bool, db: str | None) -> None:
    """Remove a run, or all runs of a chat, and give the disk space back. It takes a whole id."""
    runs = open_runs(db, to_write=True)
    if runs.conversation_named(run):
        _prune(runs, parse_filter(conversation_id=run), yes=yes)
    else:
        runs.store.delete(run)
        click.echo(printable_line(f"Removed {run}."), err=True)


@click.command()
@click.option(
    "--keep", type=click.IntRange(0), metavar="N", help="Remove all but the latest N runs. Real runs come first."
)
@older_than_option
@click.option("--dry-run", is_flag=True, help="Only say how many runs would be removed.")
@_yes_option
@filter_options
@db_option
def prune(
    keep: int | None, older_than: int | None, dry_run: bool, yes: bool, run_filter: RunFilter, db: str | None
) -> None:
    """Remove old runs, or those that meet a filter, and give their disk space back.

    With a filter, --keep and --older-than look only at its runs. `runs list` with the same filter shows them.
    """
    _prune(open_runs(db, to_write=not dry_run), run_filter, keep, older_than, yes=yes, dry_run=dry_run)


def _prune(
    runs: "Runs",
    run_filter: RunFilter,
    keep: int | None = None,
    older_than: int | None = None,
    *,
    yes: bool,
    dry_run: bool = False,
) -> None:
    def confirm(count: int) -> bool:
        if count and not (dry_run or yes) and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            click.confirm(
                printable_line(f"Remove {counted(count, 'run')} from {runs.store.database.name}?"), abort=True, err=True
            )
        return not dry_run

    count = runs.prune(run_filter, keep=keep, older_than=older_than, confirm=confirm)
    click.echo(f"{'Would remove' if dry_run else 'Removed'} {counted(count, 'run')}.", err=True)


@click.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
def copy(source: str, target: str) -> None:
    """Copy all runs from one database to another. It can be repeated."""
    from graphmind.intake.files import archive
    from graphmind.runs.store import Store

    with closing(Store(settings.database(source), untouched=True)) as original:
        copied = archive.copy(original, open_store(target, to_write=True))
    click.echo(f"Copied {counted(copied, 'run')}.", err=True)

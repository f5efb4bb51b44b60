"""`graphmind runs export`, `delete`, `prune` and `copy`."""

import click

from graphmind.cli.options import db_option, older_than_option
from graphmind.cli.output import one_line, print_text
from graphmind.cli.runs.options import filter_options, open_runs
from graphmind.cli.runs.output import count_of_runs
from graphmind.runs.filters import RunFilter


@click.command()
@click.argument("run")
@click.option("--html", is_flag=True, help="One self-contained page, instead of a file to import.")
@db_option
def export(run: str, html: bool, db: str | None) -> None:
    """Write a run to standard output."""
    from graphmind.intake.files import archive
    from graphmind.web.viewer.export import page

    queries = open_runs(db)
    for part in [page(queries, run)] if html else archive.lines(queries.store, run):
        print_text(part.decode().removesuffix("\n"))


@click.command()
@click.argument("run")
@db_option
def delete(run: str, db: str | None) -> None:
    """Remove a run and give its disk space back."""
    open_runs(db).store.delete(run)
    click.echo(one_line(f"Removed {run}."), err=True)


@click.command()
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Remove all but the latest N runs.")
@older_than_option
@filter_options
@db_option
def prune(keep: int | None, older_than: int | None, run_filter: RunFilter, db: str | None) -> None:
    """Remove old runs, or those that meet a filter, and give their disk space back.

    With a filter, --keep and --older-than look only at its runs. `runs list` with the same filter shows them.
    """
    removed = open_runs(db).prune(run_filter, keep=keep, older_than=older_than)
    click.echo(f"Removed {count_of_runs(removed)}.", err=True)


@click.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
def copy(source: str, target: str) -> None:
    """Copy all runs from one database to another. It can be repeated."""
    from graphmind.intake.files import archive

    copied = archive.copy(open_runs(source).store, open_runs(target).store)
    click.echo(f"Copied {count_of_runs(copied)}.", err=True)

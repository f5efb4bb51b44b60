"""`graphmind import`."""

import gc
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphmind.cli.options import db_option, port_option
from graphmind.cli.output import print_error, print_text, remark
from graphmind.errors import GraphmindError
from graphmind.text.wording import counted, listed
from graphmind.workspace import Workspace

if TYPE_CHECKING:
    from graphmind.intake.transcripts.importer import TranscriptImport

_SKIPPED_NAMED = 5
_MOST_LINKS = 20


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@db_option
@port_option
def import_files(files: tuple[Path, ...], db: str | None, port: int) -> None:
    """Store the runs in trace files, assistants' transcripts and folders of them, and print their links."""
    from graphmind.cli.progress import import_progress
    from graphmind.hooks.journal import withheld_turns
    from graphmind.intake.files.importer import Import
    from graphmind.runs.queries.refresh import refresh

    # Records hold no cycles, and looking for them would take a twentieth of the time.
    gc.set_threshold(50_000)
    workspace = Workspace(db=db, port=port)
    with closing(workspace.runs.store) as store:
        job = Import(store, _expanded(files) if sys.platform == "win32" else files)
        job.transcripts.reading.omissions.withheld = withheld_turns(source.path for source in job.sources)
        try:
            with import_progress(job.sources) as progress:
                job.run(progress)
        except KeyboardInterrupt:
            click.echo("The import was interrupted. Run it again to finish it.", err=True)
            raise
        finally:
            for error in job.failures:
                print_error(error)
        if job.skipped:
            remark(f"Found no runs in {listed([str(path) for path in job.skipped], _SKIPPED_NAMED)}.")
        if job.run_ids:
            with store.reading() as reader:
                runs = reader.runs_named(job.run_ids)
            for run in (run for run in runs if not run.duplicate_of):
                if run.status == "pending":
                    click.echo(f"Kept the logged messages of {run.id}; it shows once its spans are imported.", err=True)
                else:
                    print_text(workspace.links.run(run.id))
        if job.transcripts.files:
            _report_transcripts(job.transcripts, workspace, has_failed=bool(job.failures))
        if job.run_ids or job.transcripts.run_ids:
            # Add up the totals now, so that the next question is quick. If this fails, its answer says why.
            with suppress(GraphmindError):
                refresh(store)
    sys.exit(int(bool(job.failures)))


def _expanded(patterns: Iterable[Path]) -> Iterator[Path]:
    """Yields the files that `~` and wildcards stand for. The shells of Windows leave that to the program."""
    for pattern in patterns:
        path = os.path.expanduser(pattern)  # noqa: PTH111 - pathlib's raises for an unknown home
        # A name such as `run[1].json` is meant as it is.
        found = [] if os.path.lexists(path) else sorted(glob(path, recursive=True))  # noqa: PTH207
        yield from map(Path, found or [path])


def _report_transcripts(job: "TranscriptImport", workspace: Workspace, *, has_failed: bool) -> None:
    """Prints the link of each run that was stored, or for a whole history that of the list of chats."""
    for path, damaged in job.damaged.items():
        for cause, lines in damaged.items():
            remark(f"Passed over line {listed([str(line) for line in lines], 1)} of {path}: {cause}.")
    if count := len(job.left_out):
        turns = counted(count, "turn that was", "turns that were")
        click.echo(f"Left out {turns} made under GRAPHMIND_DISABLED.", err=True)
    if count := len(job.removed):
        turns = counted(count, "turn")
        click.echo(f"Left out {turns} that you removed. To undo that, name the transcript, not its folder.", err=True)
    if count := len(job.restored):
        click.echo(f"Brought back {counted(count, 'turn')} that you had removed, since you named the file.", err=True)
    files, runs = len(job.files), len(job.run_ids)
    for link in map(workspace.links.run, job.run_ids) if runs <= _MOST_LINKS else [workspace.links.chats()]:
        print_text(link)
    if has_failed and not runs:
        return
    stored = f"Stored {counted(runs, 'turn')} from" if runs else "Nothing is new in"
    advice = " `graphmind runs chats` lists them, and `graphmind serve` opens the viewer." if runs > _MOST_LINKS else ""
    click.echo(f"{stored} {counted(files, 'transcript')}.{advice}", err=True)

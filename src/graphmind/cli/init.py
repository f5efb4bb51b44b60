"""`graphmind init`: everything that an assistant needs, set up in a repository."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import END, PROMPT, START, TOOL
from graphmind.cli.config import client_name
from graphmind.cli.graph import remark
from graphmind.cli.output import print_text
from graphmind.errors import StoreError

if TYPE_CHECKING:
    from graphmind.clients.set_up import SetUp

_WOULD = {"created": "would create", "updated": "would update", "deleted": "would delete"}


@click.command(context_settings={"token_normalize_func": client_name})
@click.argument("client", type=click.Choice(list(ASSISTANTS)))
@click.option("--file", metavar="PATH", help="The graph file, in the repository.  [default: graphmind.json at its top]")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@click.option("--no-record", is_flag=True, help="Do not record the assistant's turns.")
@click.option("--remove", is_flag=True, help="Take the set-up out again. The memory and the runs stay.")
def init(client: str, file: str | None, dry_run: bool, no_record: bool, remove: bool) -> None:
    """Set up an assistant in this repository: the MCP server, hooks, personal file and merge driver."""
    from graphmind.clients.set_up import SetUp

    set_up = SetUp(ASSISTANTS[client], file=file, dry_run=dry_run)
    if remove:
        set_up.remove()
    else:
        set_up.add(record=not no_record)

    for path, purpose, result in set_up.steps:
        if isinstance(result, str) and not (remove and result == "unchanged"):
            print_text(f"{_WOULD.get(result, result) if dry_run else result:<12} {_shown(path, set_up.top)}: {purpose}")
    failed = [step for step in set_up.steps if not isinstance(step.result, str)]
    if all(step.result == "unchanged" for step in set_up.steps):
        print_text("There is nothing to remove." if remove else "Nothing changed: it is already set up.")
    if not failed:
        print_text("\n".join(["", *_summary(set_up, record=not no_record, dry_run=dry_run, remove=remove)]))
    for note in dict.fromkeys(set_up.notes):
        remark(note)
    if failed:
        reasons = dict.fromkeys(f"{_shown(step.path, set_up.top)} was left alone: {step.result}." for step in failed)
        raise StoreError("\n".join([*reasons, "Mend that, and run this again."]))


def _summary(set_up: "SetUp", *, record: bool, dry_run: bool, remove: bool) -> Iterator[str]:
    if remove:
        yield f"{set_up.graph}, your personal memory and the recorded runs stay."
        return
    moments = set(set_up.assistant.events.values())
    yield f"In this repository, {set_up.assistant.title} {'would get' if dry_run else 'gets'}:"
    yield f"- Graphmind's tools, with the memory in {set_up.graph}"
    if START in moments:
        yield "- a brief of the memory when a chat starts"
    if PROMPT in moments:
        yield "- the facts that clearly bear on a prompt"
    if TOOL in moments:
        yield "- when a tool fails, its notes and what worked last time"
    if END in moments and record:
        database = set_up.database
        place = settings.without_password(database) if isinstance(database, str) else _shown(database, set_up.top)
        yield f"Each turn is recorded in {place}: prompts, answers, commands and their output."
        yield "--no-record turns that off."
    else:
        yield "Its chats are not recorded."
    if not dry_run:
        yield f"\n{set_up.assistant.next_step}"
        yield "To see what it remembers and what it did, run `graphmind serve`."


def _shown(path: Path, top: Path) -> str:
    if path.is_relative_to(top):
        return (
            f"{path.relative_to(top)} (a link to {path.resolve()})" if path.is_symlink() else str(path.relative_to(top))
        )
    return str(Path("~") / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)

"""`graphmind init`, `config` and `hook`: setting an assistant or another MCP client up, and answering its events."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import END, PROMPT, START, TOOL, Assistant, ServerCommand
from graphmind.cli.options import (
    assistants_file_option,
    db_option,
    file_option,
    personal_option,
    port_option,
    read_only_option,
    tools_option,
)
from graphmind.cli.output import print_text, remark
from graphmind.clients.command import server_command
from graphmind.errors import GraphmindError, StoreError
from graphmind.hooks.process import run
from graphmind.text.shell import quoted, shell_line

if TYPE_CHECKING:
    from graphmind.clients.set_up import SetUp

_WOULD = {"created": "would create", "updated": "would update", "deleted": "would delete"}


def client_name(given: str) -> str:
    """Returns a client's name as it is listed, so that "Claude Code" or "VS Code" is understood too."""
    name = re.sub(r"[\s_]+", "-", given.lower())
    return next((each.name for each in ASSISTANTS.values() if name in each.aliases), name)


@click.command(context_settings={"token_normalize_func": client_name})
@click.argument("client", type=click.Choice(list(ASSISTANTS)))
@file_option
@personal_option
@db_option
@port_option
@tools_option
@read_only_option
def config(
    client: str, file: str | None, personal: str | None, db: str | None, port: int, tools: str, read_only: bool
) -> None:
    """Print the set-up for an MCP client, with absolute paths and the settings in force."""
    database = settings.database(db)
    postgres = isinstance(database, str)
    shown = settings.without_password(str(database))
    stores = ["--file", str(settings.graph_path(file)), "--db", shown]
    stores += ["--personal", str(settings.personal_path(personal))] if personal else []
    stores += ["--port", str(port)] if port != settings.DEFAULT_PORT else []
    limits = (["--tools", tools] if tools != "all" else []) + (["--read-only"] if read_only else [])
    server = server_command(["mcp", *stores, *limits], postgres=postgres)
    viewer = server_command(["serve", *stores], postgres=postgres)

    remark(ASSISTANTS[client].paste_hint)
    print_text(_paste_text(ASSISTANTS[client], server))
    if shown != str(database):
        remark("\nReplace *** with the database's password, or leave it out and keep it in ~/.pgpass.")
    remark(f"\nTo open the same stores in the viewer:\n{shell_line([viewer.command, *viewer.args])}")


def _paste_text(assistant: Assistant, server: ServerCommand) -> str:
    if assistant.paste_text:
        return assistant.paste_text(server)
    entry = {**assistant.server_fields, **server.as_entry()}
    return json.dumps({assistant.section: {"graphmind": entry}}, ensure_ascii=False, indent=2)


@click.command(context_settings={"token_normalize_func": client_name})
@click.argument("client", type=click.Choice(list(ASSISTANTS)))
@click.option("--user", is_flag=True, help="Set it up once for all your projects, and change none of them.")
@click.option("--file", metavar="PATH", help="The graph file, in the repository.  [default: graphmind.json at its top]")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@click.option("--no-record", is_flag=True, help="Do not record the assistant's turns.")
@click.option("--no-download", is_flag=True, help="Do not download the model for recall by meaning.")
@click.option("--remove", is_flag=True, help="Take the set-up out again. The memory and the runs stay.")
def init(
    client: str, user: bool, file: str | None, dry_run: bool, no_record: bool, no_download: bool, remove: bool
) -> None:
    """Set up an assistant with the MCP server and hooks: in this repository, or with --user in all."""
    from graphmind.clients.for_project import ProjectSetUp
    from graphmind.clients.for_user import UserSetUp

    if user and file:
        raise click.UsageError("--file names one repository's memory, so it does not go with --user.")
    assistant = ASSISTANTS[client]
    set_up = UserSetUp(assistant, dry_run=dry_run) if user else ProjectSetUp(assistant, file=file, dry_run=dry_run)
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
    if not remove:
        _prepare_recall(set_up, dry_run=dry_run, download=not no_download)


def _prepare_recall(set_up: "SetUp", *, dry_run: bool, download: bool) -> None:
    """Gets recall by meaning ready. The set-up stands without it, so a failure is only reported."""
    from graphmind.cli.memory import prepare_recall
    from graphmind.memory import Memory
    from graphmind.memory.recall import encoder

    if not encoder.enabled():
        return
    later = f"Recall goes by words only, until you run `{encoder.download_command()}`."
    try:
        missing = encoder.find_model() is None
        if missing and not download:
            remark(later)
        elif missing and dry_run:
            print_text(f"It would download {encoder.described()} from Hugging Face. --no-download turns that off.")
        elif not dry_run:
            prepare_recall(Memory(set_up.graph, settings.personal_for_commands(None)))
    except GraphmindError as error:
        remark(f"{later} The cause: {error}")


def _summary(set_up: "SetUp", *, record: bool, dry_run: bool, remove: bool) -> Iterator[str]:
    top, title = set_up.top, set_up.assistant.title
    graph = _shown(set_up.graph, top)
    database = set_up.database
    place = settings.without_password(database) if isinstance(database, str) else _shown(database, set_up.top)
    if remove:
        yield f"{graph if top else 'The memories of your projects'}, your personal memory and the recorded runs stay."
        yield f"Graphmind's own folder is {_shown(settings.data_folder(), None)}, and the runs are in {place}."
        return
    moments = set(set_up.assistant.events.values())
    yield f"In {'this repository' if top else 'every project'}, {title} {'would get' if dry_run else 'gets'}:"
    if top:
        yield f"- Graphmind's tools, with the memory in {graph}"
    else:
        private = _shown(settings.private_graphs_folder(), None)
        yield f"- Graphmind's tools, with the project's graphmind.json or else a private memory in {private}"
    if START in moments:
        yield f"- a brief of the memory{' and of recent chats' if END in moments and record else ''} when a chat starts"
    if PROMPT in moments:
        yield "- the facts that clearly bear on a prompt"
    if TOOL in moments:
        yield "- when a tool fails, its notes and what worked last time"
    if END in moments and record:
        yield f"Each turn is recorded in {place}: prompts, answers, commands and their output."
        yield "--no-record turns that off."
    else:
        yield "Its chats are not recorded."
    if not dry_run:
        yield f"\n{set_up.assistant.next_step}" if top else f"\nStart {title} in any project, or restart it."
        if record and (earlier := _earlier_chats(set_up.assistant)):
            yield f"To add your earlier chats, of all projects, run `graphmind import {earlier}`."
        yield "To see what it remembers and what it did, run `graphmind serve`."


def _earlier_chats(assistant: Assistant) -> str:
    """Returns the folder of the user's chats as an argument of a command, if there is one."""
    if not (assistant.transcripts and os.path.isdir(folder := assistant.transcripts())):  # noqa: PTH112 (it may be closed to us)
        return ""
    # A shell does not expand a `~` in quotes.
    short = _shown(folder, None)
    return short if re.fullmatch(r"~[\w./-]+", short) else quoted(str(folder))


def _shown(path: Path, top: Path | None) -> str:
    if top and path.is_relative_to(top):
        return (
            f"{path.relative_to(top)} (a link to {path.resolve()})" if path.is_symlink() else str(path.relative_to(top))
        )
    return str(Path("~") / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


@click.command()
@click.argument("client", type=click.Choice([name for name, each in ASSISTANTS.items() if each.hooks]))
@click.option("--user", is_flag=True, help="Marks the hooks of `init --user`, so that no event is answered twice.")
@assistants_file_option
@personal_option
@db_option
@port_option
def hook(client: str, user: bool, **options: object) -> None:
    """Answer an assistant's event, given on standard input. `graphmind init` has the assistant run this."""
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    run([client, *(["--user"] if user else []), *given])

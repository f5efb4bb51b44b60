"""`graphmind memory ...`: looking after the graph."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click

from graphmind.assistants.claude_code import memory_folder
from graphmind.cli.graph import arrow
from graphmind.cli.options import file_option, json_option, personal_option, port_option, scope_option
from graphmind.cli.output import print_json, print_line, print_text, remark
from graphmind.memory import Memory, answers
from graphmind.memory.facts.credentials import HOW_TO_PURGE
from graphmind.memory.inputs import Scope
from graphmind.memory.recall import encoder
from graphmind.memory.storage.render import Format
from graphmind.project import project_of
from graphmind.text.wording import counted

_PATH = click.Path(path_type=Path, readable=False)


@click.group()
def memory() -> None:
    """Check, undo, import, export and merge the graph."""


def _opened(file: str | None, personal: str | None, scope: Scope | None) -> Memory:
    opened = Memory(file, personal).scoped(scope)
    click.get_current_context().with_resource(opened.attributed("cli"))
    return opened


@memory.command()
@file_option
@personal_option
def prepare(file: str | None, personal: str | None) -> None:
    """Download the model for recall by meaning, and make the facts' vectors."""
    prepare_recall(Memory(file, personal))
    if encoder.enabled():
        print_line("Recall goes by meaning.")
    else:
        print_line("The model is ready, but GRAPHMIND_SEMANTIC turns recall by meaning off.")


def prepare_recall(opened: Memory) -> None:
    """Does what `Memory.prepare` does, and shows how far it is."""
    from rich.console import Console
    from rich.progress import Progress

    if encoder.find_model() is None:
        remark(f"Downloading {encoder.described()} from Hugging Face, for recall by meaning.")
        encoder.download_model(show_progress=True)
    console = Console(stderr=True)
    # With `disable`, older releases of rich still print a line.
    console.quiet = not console.is_terminal
    with Progress(console=console, transient=True) as bars:
        bar = bars.add_task("Making the facts' vectors", total=None)
        opened.prepare(lambda done, total: bars.update(bar, completed=done, total=total))


@memory.command()
@click.option("--fix", is_flag=True, help="Mend what is certain. Removes no observation, and can be undone.")
@click.option("--strict", is_flag=True, help="Exit with 1 if anything is certainly wrong, as for a pre-commit hook.")
@file_option
@personal_option
@scope_option
@json_option
def check(fix: bool, strict: bool, file: str | None, personal: str | None, scope: Scope | None, as_json: bool) -> None:
    """List credentials, contradictions, doubles and loose ends."""
    from graphmind.memory.writing.check import is_clean

    found = _opened(file, personal, scope).check(fix)
    if as_json:
        print_json(found)
    else:
        for line in [*found.get("fixed", ()), *_problem_lines(found)] or ["No problems found."]:
            print_line(line)
        if "credentials" in found:
            remark(f"To erase each credential, with the fact that holds it, {HOW_TO_PURGE}.")
        if "contradictions" in found:
            remark("Settle a contradiction with `graphmind remember ENTITY RIGHT_FACT --replaces WRONG_FACT`.")
        if any("a fact that is gone" in line for line in found.get("unread", ())):
            remark("After an edit by hand, `graphmind memory check --fix` clears what is left of the old facts.")
        remark(found.get("note"))
    click.get_current_context().exit(1 if strict and not is_clean(found) else 0)


def _problem_lines(found: answers.Problems) -> Iterator[str]:
    for leak in found.get("credentials", []):
        place = ("the history of " if leak.get("inHistory") else "") + (leak["entityName"] or "the file")
        yield f"Credential in {place}: {' | '.join(leak['observations'])}"
    groups = {
        "Contradiction": found.get("contradictions", []),
        "Near-duplicate facts": found.get("nearDuplicateFacts", []),
    }
    for label, items in groups.items():
        yield from (f"{label} in {item['entityName']}: {' | '.join(item['observations'])}" for item in items)
    yield from (f"Dangling relation: {arrow(relation)}" for relation in found["dangling"])
    yield from (f"Duplicate name: {name}" for name in found["duplicates"])
    yield from (f"Near-duplicate names: {' | '.join(names)}" for names in found["nearDuplicates"])
    yield from (f"Ignored, as its type is neither entity nor relation: {record}" for record in found["ignored"])
    yield from (f"Left out of reads: {line}" for line in found.get("unread", ()))


@memory.command()
@click.argument("entity", required=False)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most changes to show.")
@file_option
@personal_option
@scope_option
@port_option
@json_option
def history(
    entity: str | None,
    limit: int,
    file: str | None,
    personal: str | None,
    scope: Scope | None,
    port: int,
    as_json: bool,
) -> None:
    """List the changes to the graph or to ENTITY, newest first."""
    from graphmind.tools.memory import memory_history
    from graphmind.workspace import Workspace

    answer = memory_history(Workspace(file, personal=personal, port=port), entity, limit, scope)
    if as_json:
        print_json(answer)
        return
    for change in answer["changes"]:
        undoes = f"of {change['undoes']}" if "undoes" in change else None
        merged = "(a merge)" if "renamed" in change and change["renamed"]["merged"] else None
        heading = (
            str(change["id"]),
            change["time"],
            change["tool"],
            merged,
            "(settles a contradiction)" if "settled" in change else None,
            "(in both files)" if "joint" in change else None,
            undoes,
            change["client"],
            change.get("link"),
        )
        print_line("  ".join(filter(None, heading)))
        _print_difference(change)
    if not answer["changes"]:
        close = [name for names in answer.get("didYouMean", {}).values() for name in names]
        remark("No changes are recorded." + (f" Closest names: {', '.join(close)}." if close else ""))
    remark(answer.get("note"))


@memory.command()
@click.argument("change", type=int, required=False)
@file_option
@personal_option
@scope_option
@json_option
def undo(change: int | None, file: str | None, personal: str | None, scope: Scope | None, as_json: bool) -> None:
    """Reverse the change with the id CHANGE, or the last one."""
    opened = _opened(file, personal, scope)
    if change is None and scope is None and opened.own_change_is_personal():
        raise click.UsageError(
            f"Your last change may have been to the {' or '.join(opened.own)} memory. "
            f"Give {' or '.join(f'--scope {each}' for each in (*opened.own, 'project'))}."
        )
    answer = opened.undo_change(change)
    if as_json:
        print_json(answer)
        return
    print_line(answer["message"])
    _print_difference(answer)
    remark(answer.get("warning"))


def _print_difference(change: answers.ChangeData | answers.Undone) -> None:
    for sign, part in (("-", change["removed"]), ("+", change["added"])):
        for line in _lines(part):
            print_line(f"  {sign} {line}")


def _lines(part: answers.PartData) -> Iterator[str]:
    for entity in part.get("entities", ()):
        yield f"{entity['name']} ({entity['entityType']})"
        yield from (f"{entity['name']}: {text}" for text in entity["observations"])
    for group in part.get("observations", ()):
        yield from (f"{group['entityName']}: {text}" for text in group["observations"])
    for group in part.get("pins", ()):
        yield from (f"{group['entityName']}: the pin of {text}" for text in group["observations"])
    yield from map(arrow, part.get("relations", ()))
    if "omitted" in part:
        yield f"and {part['omitted']} more"


@memory.command()
@click.option("--matching", metavar="TEXT", help="Only take what holds TEXT out of the history and the retired facts.")
@click.option("--credentials", is_flag=True, help="Only erase the credentials that `check` lists, with their facts.")
@file_option
@personal_option
@scope_option
def purge(matching: str | None, credentials: bool, file: str | None, personal: str | None, scope: Scope | None) -> None:
    """Erase the history, which keeps deleted facts, and every cache."""
    opened = _opened(file, personal, scope)
    if credentials:
        if matching is not None:
            raise click.UsageError("Give either --credentials or --matching.")
        erased = opened.purge_credentials()
        print_line(f"Erased {counted(erased, 'text')} that held a credential." if erased else "There is no credential.")
        return
    if matching is None:
        for line in [f"Erased {path}" for path in opened.purge()] or ["There was nothing to erase."]:
            print_line(line)
        return
    answer = opened.purge_matching(matching)
    print_line(
        f"Took it out of {counted(answer['retired'], 'retired fact')} and {counted(answer['changes'], 'change')}."
    )
    if answer["stillIn"]:
        remark(f"It is still in the graph, at: {', '.join(answer['stillIn'])}. Delete it there, then purge again.")


@memory.command("import")
@click.argument("source", metavar="FILE", type=_PATH)
@click.option("--dry-run", is_flag=True, help="Show what would be added, and change nothing.")
@file_option
@personal_option
@scope_option
@json_option
def import_graph(
    source: Path, dry_run: bool, file: str | None, personal: str | None, scope: Scope | None, as_json: bool
) -> None:
    """Add the graph (JSON or JSON Lines) or the notes (Markdown) in FILE to this graph.

    FILE can also be Claude Code's memory folder, or `claude-code` for the one of this project.
    """
    if str(source) == "claude-code" and not source.is_file():
        source = memory_folder(project_of(str(Path.cwd())).folder)
    answer = _opened(file, personal, scope).import_graph(source, dry_run)
    if as_json:
        print_json(answer)
        return
    counts = ", ".join(f"{kind}: {count}" for kind, count in answer["added"].items())
    print_line(f"{'Would add' if dry_run else 'Added'} {counts}")
    for line in _lines(answer.get("wouldAdd", {})):
        print_line(f"  + {line}")
    for text in (*answer["conflicts"], answer.get("note"), answer.get("warning")):
        remark(text)


@memory.command()
@click.option("--format", type=click.Choice(get_args(Format)), default="json", show_default=True, help="What to print.")
@file_option
@personal_option
@scope_option
def export(format: Format, file: str | None, personal: str | None, scope: Scope | None) -> None:
    """Print the graph as JSON, JSON Lines or a Mermaid diagram."""
    print_text(_opened(file, personal, scope).export(format).removesuffix("\n"))


@memory.command()
@click.argument("base", type=_PATH)
@click.argument("ours", type=_PATH)
@click.argument("theirs", type=_PATH)
def merge(base: Path, ours: Path, theirs: Path) -> None:
    """Merge three versions into OURS, as a git merge driver."""
    from graphmind.memory.merge import merge_files

    conflicts = merge_files(base, ours, theirs, tell=_tell_of_contradiction)
    for conflict in conflicts:
        remark(f"Conflict: {conflict}")
    click.get_current_context().exit(1 if conflicts else 0)


def _tell_of_contradiction(text: str) -> None:
    remark(f"Corrected on both branches: {text}. Retire the wrong one with `graphmind remember --replaces`.")

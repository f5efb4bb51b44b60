"""`graphmind memory ...`: looking after the graph."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click

from graphmind.cli.graph import arrow, print_line, remark
from graphmind.cli.options import file_option, json_option, port_option
from graphmind.cli.output import print_json, print_text
from graphmind.memory import Memory, answers
from graphmind.memory.export import Format
from graphmind.memory.merge import merge_files

_PATH = click.Path(path_type=Path, readable=False)


@click.group()
def memory() -> None:
    """Check, undo, import, export and merge the graph."""


def _opened(file: str | None) -> Memory:
    opened = Memory(file)
    click.get_current_context().with_resource(opened.attributed("cli"))
    return opened


@memory.command()
@click.option("--fix", is_flag=True, help="Mend what is certain. Removes no observation, and can be undone.")
@file_option
@json_option
def check(fix: bool, file: str | None, as_json: bool) -> None:
    """List dangling relations and duplicate names."""
    found = _opened(file).check(fix)
    if as_json:
        print_json(found)
        return
    problems = [
        *(f"Dangling relation: {arrow(relation)}" for relation in found["dangling"]),
        *(f"Duplicate name: {name}" for name in found["duplicates"]),
        *(f"Near-duplicate names: {' | '.join(names)}" for names in found["nearDuplicates"]),
        *(f"Ignored, as its type is neither entity nor relation: {record}" for record in found["ignored"]),
    ]
    for line in [*found.get("fixed", ()), *problems] or ["No problems found."]:
        print_line(line)


@memory.command()
@click.argument("entity", required=False)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most changes to show.")
@file_option
@port_option
@json_option
def history(entity: str | None, limit: int, file: str | None, port: int, as_json: bool) -> None:
    """List the changes to the graph or to ENTITY, newest first."""
    from graphmind.tools.memory import memory_history
    from graphmind.workspace import Workspace

    answer = memory_history(Workspace(file, port=port), entity, limit)
    if as_json:
        print_json(answer)
        return
    for change in answer["changes"]:
        undoes = f"of {change['undoes']}" if "undoes" in change else None
        heading = (str(change["id"]), change["time"], change["tool"], undoes, change["client"], change.get("link"))
        print_line("  ".join(filter(None, heading)))
        _print_difference(change)
    if not answer["changes"]:
        close = [name for names in answer.get("didYouMean", {}).values() for name in names]
        remark("No changes are recorded." + (f" Closest names: {', '.join(close)}." if close else ""))
    remark(answer.get("note"))


@memory.command()
@click.argument("change", type=int, required=False)
@file_option
@json_option
def undo(change: int | None, file: str | None, as_json: bool) -> None:
    """Reverse the change with the id CHANGE, or the last one."""
    answer = _opened(file).undo_change(change)
    if as_json:
        print_json(answer)
        return
    print_line(answer["message"])
    _print_difference(answer)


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
    yield from map(arrow, part.get("relations", ()))
    if "omitted" in part:
        yield f"and {part['omitted']} more"


@memory.command()
@file_option
def purge(file: str | None) -> None:
    """Erase the history, which keeps deleted facts, and every cache."""
    for line in [f"Erased {path}" for path in Memory(file).purge()] or ["There was nothing to erase."]:
        print_line(line)


@memory.command("import")
@click.argument("source", metavar="FILE", type=_PATH)
@file_option
@json_option
def import_graph(source: Path, file: str | None, as_json: bool) -> None:
    """Add the graph in FILE (JSON or JSON Lines) to this one."""
    answer = _opened(file).import_graph(source)
    if as_json:
        print_json(answer)
        return
    print_line("Added " + ", ".join(f"{kind}: {count}" for kind, count in answer["added"].items()))
    for conflict in answer["conflicts"]:
        remark(conflict)


@memory.command()
@click.option("--format", type=click.Choice(get_args(Format)), default="json", show_default=True, help="What to print.")
@file_option
def export(format: Format, file: str | None) -> None:
    """Print the graph as JSON, JSON Lines or a Mermaid diagram."""
    print_text(Memory(file).export(format).removesuffix("\n"))


@memory.command()
@click.argument("base", type=_PATH)
@click.argument("ours", type=_PATH)
@click.argument("theirs", type=_PATH)
def merge(base: Path, ours: Path, theirs: Path) -> None:
    """Merge three versions into OURS, as a git merge driver."""
    conflicts = merge_files(base, ours, theirs)
    for conflict in conflicts:
        remark(f"Conflict: {conflict}")
    click.get_current_context().exit(1 if conflicts else 0)

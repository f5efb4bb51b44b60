"""`graphmind read`, `search` and `recall`."""

import click

from graphmind.cli.options import file_option, json_option
from graphmind.cli.output import print_json, print_text, printable
from graphmind.memory import Memory
from graphmind.memory.answers import RelationData


@click.command()
@file_option
def read(file: str | None) -> None:
    """Print the whole graph as JSON."""
    print_json(Memory(file).read_graph())


@click.command()
@click.argument("term")
@file_option
def search(term: str, file: str | None) -> None:
    """Print, as JSON, the entities that hold TERM."""
    print_json(Memory(file).search_nodes(term, suggest=False))


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="The most facts to show.")
@click.option("--type", "entity_type", metavar="TYPE", help="Only facts of entities of this type.")
@click.option(
    "--max-chars", type=click.IntRange(1), default=8000, show_default=True, help="The answer's greatest size."
)
@file_option
@json_option
def recall(
    question: tuple[str, ...], limit: int, entity_type: str | None, max_chars: int, file: str | None, as_json: bool
) -> None:
    """Show the facts that best answer QUESTION."""
    answer = Memory(file).recall(" ".join(question), limit, entity_type, max_chars)
    if as_json:
        print_json(answer)
        return
    for fact in answer["facts"]:
        print_line(f"{fact['entityName']} ({fact['entityType']}): {fact['observation'] or ''}".removesuffix(": "))
    if answer["relations"]:
        print_line("")
    for relation in answer["relations"]:
        print_line(arrow(relation))
    if not answer["facts"]:
        remark("No facts match.")
    if answer.get("truncated"):
        remark("There is more; raise --max-chars to see it.")
    remark(answer.get("note"))


def arrow(relation: RelationData) -> str:
    return f"{relation['from']} --{relation['relationType']}--> {relation['to']}"


def print_line(text: str) -> None:
    """A line break in stored text must not pass for a line of ours."""
    print_text(text.replace("\n", "\\n"))


def remark(text: str | None) -> None:
    if text:
        click.echo(printable(text), err=True)

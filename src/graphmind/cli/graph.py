"""`graphmind read`, `search`, `recall`, `brief` and `remember`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import (
    db_option,
    file_option,
    is_usual_database,
    json_option,
    personal_option,
    port_option,
    scope_option,
)
from graphmind.cli.output import print_json, print_line, print_text, remark
from graphmind.memory import Memory
from graphmind.memory.answers import DatedFact, Fact, RelationData
from graphmind.memory.inputs import Scope
from graphmind.memory.scopes import mark_of

if TYPE_CHECKING:
    from graphmind.workspace import Workspace


@click.command()
@file_option
def read(file: str | None) -> None:
    """Print the whole graph as JSON."""
    answer = Memory(file, personal=False).read_graph()
    remark(answer.pop("note", None))
    print_json(answer)


@click.command()
@click.argument("term")
@click.option("--limit", type=click.IntRange(1), help="The most entities to show.")
@file_option
def search(term: str, limit: int | None, file: str | None) -> None:
    """Print, as JSON, the entities that hold TERM."""
    answer = Memory(file, personal=False).search_nodes(term, limit, suggest=False)
    remark(answer.pop("note", None))
    print_json(answer)


@click.command()
@click.argument("question", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="The most facts, and turns.")
@click.option("--type", "entity_type", metavar="TYPE", help="Only facts of entities of this type.")
@click.option("--since", metavar="DATE|AGE", help="Only facts from then on, such as 2026-03-01 or 7d.")
@click.option(
    "--max-chars", type=click.IntRange(1), default=8000, show_default=True, help="The answer's greatest size."
)
@file_option
@personal_option
@db_option
@port_option
@json_option
def recall(
    question: tuple[str, ...],
    limit: int,
    entity_type: str | None,
    since: str | None,
    max_chars: int,
    file: str | None,
    personal: str | None,
    db: str | None,
    port: int,
    as_json: bool,
) -> None:
    """Show the facts and past turns that best answer QUESTION, or with --since alone the newest."""
    if not question and not since:
        raise click.UsageError("Give a QUESTION, or --since.")
    answer = _workspace(file, personal, db, port).recall(" ".join(question), limit, entity_type, max_chars, since)
    if as_json:
        print_json(answer)
        return
    for fact in answer["facts"]:
        for line in _fact_lines(fact):
            print_line(line)
    if answer["relations"]:
        print_line("")
    for relation in answer["relations"]:
        print_line(arrow(relation) + (f"  [{mark}]" if (mark := mark_of(relation.get("scope"))) else ""))
    for place, turn in enumerate(answer.get("turns", [])):
        if place or answer["facts"]:
            print_line("")
        print_line(f"{turn['at'][:10]}  {turn['link']}")
        print_line(f"  {turn['snippet']}")
    if answer.get("truncated"):
        remark("There is more; raise --max-chars to see it.")
    if "total" in answer:
        remark(f"These are the first of {answer['total']}; raise --limit to see more.")
    if not (answer["facts"] or answer.get("turns")):
        remark("No facts match. For an overview of what is known, run `graphmind brief`.")
    else:
        remark(answer.get("hint"))
    remark(answer.get("note"))


def _workspace(file: str | None, personal: str | None, db: str | None, port: int) -> "Workspace":
    from graphmind.workspace import Workspace

    return Workspace(file, db, port, personal=personal, untouched=not is_usual_database(settings.database(db)))


def _fact_lines(fact: Fact) -> Iterator[str]:
    kind = f" ({fact['entityType']})" if fact["entityType"] else ""
    yield f"{fact['entityName']}{kind}: {fact['observation'] or ''}".removesuffix(": ") + _marks(fact)
    beside = {
        "previously": fact.get("previously", []),
        "later": fact.get("later", []),
        "contradicted by": fact.get("contradictedBy", []),
    }
    yield from (f"  {label}: {each['observation']}{_marks(each)}" for label, facts in beside.items() for each in facts)


def _marks(fact: Fact | DatedFact) -> str:
    marks = [
        fact.get("date", "")[:10],
        "pinned" if fact.get("pinned") else "",
        mark_of(fact.get("scope")),
    ]
    return f"  [{', '.join(filter(None, marks))}]" if any(marks) else ""


@click.command()
@click.option(
    "--max-chars", type=click.IntRange(1), default=4000, show_default=True, help="The answer's greatest size."
)
@file_option
@personal_option
@db_option
@port_option
@json_option
def brief(max_chars: int, file: str | None, personal: str | None, db: str | None, port: int, as_json: bool) -> None:
    """Print what a new conversation should know."""
    from graphmind.briefing.asking import chat_of_command

    answer = _workspace(file, personal, db, port).brief(max_chars, besides=chat_of_command())
    if as_json:
        print_json(answer)
        return
    if answer["text"]:
        print_text(answer["text"])
    else:
        remark("Nothing fits; raise --max-chars." if answer.get("truncated") else "The memory is empty.")
    remark(answer.get("note"))


@click.command()
@click.argument("entity")
@click.argument("facts", metavar="[FACT]...", nargs=-1)
@click.option("--type", "entity_type", metavar="TYPE", help="The entity's type.")
@click.option(
    "--relation", "relations", nargs=2, multiple=True, metavar="TYPE TO", help="A relation to another entity."
)
@click.option("--replaces", multiple=True, metavar="FACT", help="A fact that is no longer true.")
@click.option("--pin/--unpin", default=None, help="Keep the facts at the top of the brief, or stop doing so.")
@scope_option
@file_option
@personal_option
@json_option
def remember(
    entity: str,
    facts: tuple[str, ...],
    entity_type: str | None,
    relations: tuple[tuple[str, str], ...],
    replaces: tuple[str, ...],
    pin: bool | None,
    scope: Scope | None,
    file: str | None,
    personal: str | None,
    as_json: bool,
) -> None:
    """Add dated facts to ENTITY, which is created if need be."""
    if not (facts or entity_type or relations or replaces):
        raise click.UsageError("Give a FACT after the entity's name, or --type, --relation or --replaces.")
    memory = Memory(file, personal)
    links = [{"relationType": kind, "to": target} for kind, target in relations]
    with memory.attributed("cli"):
        answer = memory.remember(
            entity, facts, entity_type=entity_type, relations=links, replaces=replaces, pin=pin, scope=scope
        )
    if as_json:
        print_json(answer)
        return
    lines = {
        "Created": [answer["entityName"]] if answer.get("created") else [],
        "Added": [*answer["added"], *map(arrow, answer.get("relations", []))],
        "Already known": answer["skipped"],
        "Pinned" if pin else "Unpinned": answer["skipped"] if pin is not None else [],
        "Retired": answer.get("retired", []),
        "May be out of date": [each["observation"] + _marks(each) for each in answer["similar"].get("facts", [])],
        "Similar name": answer["similar"].get("entities", []),
    }
    for label, texts in lines.items():
        for text in texts:
            print_line(f"{label}: {text}")
    if "facts" in answer["similar"]:
        remark("To retire a fact, run the command again with --replaces FACT.")
    for key in ("note", "warning"):
        remark(str(answer.get(key, "")))


def arrow(relation: RelationData) -> str:
    return f"{relation['from']} --{relation['relationType']}--> {relation['to']}"

"""`graphmind lessons`: what this project's chats keep getting wrong."""

from pathlib import Path
from typing import TypedDict

import click

from graphmind import settings
from graphmind.cli.graph import remark
from graphmind.cli.options import db_option, file_option, json_option, personal_option, port_option, scope_option
from graphmind.cli.output import one_line, print_json, print_text
from graphmind.cli.runs.options import open_store
from graphmind.errors import NotFoundError
from graphmind.memory import Memory
from graphmind.memory.inputs import Scope
from graphmind.project import project_of
from graphmind.runs.fixes.corrections import corrections
from graphmind.runs.fixes.lessons import QUIET_DAYS, Lesson, decide, decided, recurring
from graphmind.runs.links import Links
from graphmind.runs.queries.refresh import refresh_or_say_why
from graphmind.text.shell import shell_line
from graphmind.text.times import iso
from graphmind.text.wording import counted, excerpt

_ENTITY = "Lessons"
_EVIDENCE_SHOWN = 3


@click.group(invoke_without_command=True)
@click.option("--all", "everything", is_flag=True, help="Also those that have stopped, or that you kept or dismissed.")
@db_option
@port_option
@json_option
def lessons(everything: bool, db: str | None, port: int, as_json: bool) -> None:
    """List the failures that recur in this project's chats with the same fix, and the corrections you keep giving."""
    if click.get_current_context().invoked_subcommand:
        return
    found, settled = _found(db, port), decided()
    states = [(each, _state(each, settled)) for each in found]
    shown = [_answer(each, state, db) for each, state in states if everything or state == "current"]
    if as_json:
        print_json({"lessons": shown})
    elif shown:
        print_text("\n\n".join(map(_described, shown)))
    else:
        remark("This project's chats have no failure that keeps coming back, and no correction that you keep giving.")
    if hidden := len(found) - len(shown):
        remark(f"--all shows {hidden} more that you kept or dismissed, or that stopped over {QUIET_DAYS} days ago.")


@lessons.command()
@click.argument("id")
@click.argument("fact", required=False)
@scope_option
@file_option
@personal_option
@db_option
def keep(
    id: str, fact: str | None, scope: Scope | None, file: str | None, personal: str | None, db: str | None
) -> None:
    """Make a lesson a pinned fact in the memory, in its own words or as FACT."""
    lesson, memory = _named(id, db), Memory(file, personal)
    with memory.attributed("cli"):
        answer = memory.remember(_ENTITY, [fact or lesson.text], pin=True, scope=scope)
    decide(lesson)
    print_text(one_line(f"Pinned in {answer['entityName']}: {[*answer['added'], *answer['skipped']][0]}"))
    for key in ("note", "warning"):
        remark(str(answer.get(key, "")))


@lessons.command()
@click.argument("id")
@db_option
def dismiss(id: str, db: str | None) -> None:
    """Leave a lesson out of the list and the brief, for you alone."""
    decide(lesson := _named(id, db))
    print_text(one_line(f"Dismissed: {lesson.text}"))


def _found(db: str | None, port: int = settings.DEFAULT_PORT) -> list[Lesson]:
    store, project = open_store(db, to_write=False), project_of(str(Path.cwd())).folder
    links = Links(settings.base_url(port))
    remark(refresh_or_say_why(store))
    with store.reading() as reader:
        # Anyone on this machine can send runs to `serve`, but only the user's hooks and imports read transcripts.
        chats = reader.session, reader.origins.chats(project, ["transcript"]), project, links
        return [*recurring(*chats), *corrections(*chats)]


def _named(id: str, db: str | None) -> Lesson:
    parent = click.get_current_context().parent
    for lesson in _found(db or (parent.params["db"] if parent else None)):
        if id in lesson.ids:
            return lesson
    raise NotFoundError(f"This project has no lesson {excerpt(id, 100)!r}. `graphmind lessons` lists the ids.")


def _state(lesson: Lesson, settled: set[str]) -> str:
    if not settled.isdisjoint(lesson.ids):
        return "decided"
    return "stopped" if lesson.has_stopped else "current"


class _Evidence(TypedDict):
    at: str
    link: str
    words: str


class _Answer(TypedDict):
    id: str
    kind: str
    state: str
    text: str
    chats: int
    lastSeen: str
    evidence: list[_Evidence]
    keep: str
    dismiss: str


def _answer(lesson: Lesson, state: str, db: str | None) -> _Answer:
    # A database's URL may hold its password.
    named = [lesson.ids[0], *(["--db", db] if db and "://" not in db else [])]
    return _Answer(
        id=lesson.ids[0],
        kind=lesson.kind,
        state=state,
        text=lesson.text,
        chats=lesson.chats,
        lastSeen=iso(lesson.last_seen),
        evidence=[_Evidence(at=iso(each.at), link=each.link, words=each.words) for each in lesson.evidence],
        keep=shell_line(["graphmind", "lessons", "keep", *named]),
        dismiss=shell_line(["graphmind", "lessons", "dismiss", *named]),
    )


def _described(lesson: _Answer) -> str:
    what = "A failure" if lesson["kind"] == "failure" else "Your correction"
    state = "" if lesson["state"] == "current" else f" ({lesson['state']})"
    lines = [f"{what} in {counted(lesson['chats'], 'chat')}, last on {lesson['lastSeen'][:10]}{state}:", lesson["text"]]
    for each in lesson["evidence"][:_EVIDENCE_SHOWN]:
        words = f' "{excerpt(each["words"], 100)}"' if each["words"] else ""
        lines.append(f"  {each['at'][:10]}{words} {each['link']}")
    lines += [f"  Make it a fact: {lesson['keep']}", f"  Dismiss it:     {lesson['dismiss']}"]
    return "\n".join(lines)

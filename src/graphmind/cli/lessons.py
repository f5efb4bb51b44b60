"""`graphmind lessons`: what this project's chats keep getting wrong."""

from pathlib import Path
from typing import TypedDict

import click

from graphmind import settings
from graphmind.cli.options import db_option, file_option, json_option, personal_option, port_option, scope_option
from graphmind.cli.output import print_json, print_line, print_text, remark
from graphmind.cli.runs.options import open_store
from graphmind.errors import NotFoundError
from graphmind.memory import Memory
from graphmind.memory.inputs import Scope
from graphmind.memory.text.likeness import plain
from graphmind.project import project_of
from graphmind.runs.fixes.corrections import corrections
from graphmind.runs.fixes.lessons import QUIET_DAYS, Lesson, decide, decided, recurring, was_kept_as
from graphmind.runs.links import Links
from graphmind.runs.queries.refresh import refresh_or_say_why
from graphmind.text.shell import shell_line
from graphmind.text.times import iso
from graphmind.text.wording import counted, excerpt

_ENTITY = "Lessons"
_EVIDENCE_SHOWN = 3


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


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also those that have stopped, or that you kept or dismissed.")
@click.option("--keep", metavar="ID", help="Make this lesson a pinned fact in the memory.")
@click.option("--as", "fact", metavar="FACT", help="With --keep: your own words for it.")
@click.option("--dismiss", metavar="ID", help="Leave this lesson out of your list and brief, and undo your --keep.")
@scope_option
@file_option
@personal_option
@db_option
@port_option
@json_option
def lessons(
    everything: bool,
    keep: str | None,
    fact: str | None,
    dismiss: str | None,
    scope: Scope | None,
    file: str | None,
    personal: str | None,
    db: str | None,
    port: int,
    as_json: bool,
) -> None:
    """List the failures that recur in this project's chats with the same fix, and the corrections you keep giving."""
    if keep is not None and dismiss is not None:
        raise click.UsageError("Give either --keep or --dismiss.")
    if keep is None and (fact is not None or scope):
        raise click.UsageError("--as and --scope go with --keep.")
    found = _found(db, port)
    if keep is not None:
        _keep(_named(keep, found), Memory(file, personal), fact, scope)
    elif dismiss is not None:
        _dismiss(_named(dismiss, found), Memory(file, personal))
    else:
        settled = decided()
        answers = [_answer(each, _state(each, settled), db) for each in found]
        _list([each for each in answers if everything or each["state"] == "current"], len(found), as_json)


def _list(shown: list[_Answer], total: int, as_json: bool) -> None:
    if as_json:
        print_json({"lessons": shown})
    elif shown:
        print_text("\n\n".join(map(_described, shown)))
    else:
        remark("This project's chats have no failure that keeps coming back, and no correction that you keep giving.")
    if hidden := total - len(shown):
        remark(f"--all shows {hidden} more that you kept or dismissed, or that stopped over {QUIET_DAYS} days ago.")


def _keep(lesson: Lesson, memory: Memory, fact: str | None, scope: Scope | None) -> None:
    fact = lesson.text if fact is None else fact
    with memory.attributed("cli"):
        answer = memory.remember(_ENTITY, [fact], pin=True, scope=scope)
    decide(lesson, plain(fact))
    _retire(lesson, memory, besides=(scope or "project", plain(fact)))
    for text in *answer["added"], *answer["skipped"]:
        print_line(f"Pinned in {answer['entityName']}: {text}")
    for key in ("note", "warning"):
        remark(str(answer.get(key, "")))


def _dismiss(lesson: Lesson, memory: Memory) -> None:
    _retire(lesson, memory)
    decide(lesson)
    print_line(f"Dismissed: {lesson.text}")
    if lesson.text in memory.observations_of([_ENTITY]):
        retiring = shell_line(["graphmind", "remember", _ENTITY, "--replaces", lesson.text])
        remark(f"Someone else made it a fact of the project, and that stays in the brief. To retire it: {retiring}")


def _retire(lesson: Lesson, memory: Memory, besides: tuple[Scope, str] | None = None) -> None:
    """Retires the facts that this user has made of the lesson, in any of their graphs."""
    scopes: list[Scope] = ["project", *memory.own]
    for scope in scopes:
        for fact in memory.scoped(scope).observations_of([_ENTITY]):
            if (scope, plain(fact)) != besides and was_kept_as(lesson, plain(fact)):
                with memory.attributed("cli"):
                    memory.remember(_ENTITY, [], replaces=[fact], scope=scope)
                print_line(f"Retired from {_ENTITY}: {fact}")


def _found(db: str | None, port: int) -> list[Lesson]:
    store, project = open_store(db, to_write=False), project_of(str(Path.cwd())).folder
    links = Links(settings.base_url(port))
    remark(refresh_or_say_why(store))
    with store.reading() as reader:
        chats = reader.session, reader.origins.transcripts(project), project, links
        return [*recurring(*chats), *corrections(*chats)]


def _named(id: str, found: list[Lesson]) -> Lesson:
    for lesson in found:
        if id in lesson.ids:
            return lesson
    raise NotFoundError(f"This project has no lesson {excerpt(id, 100)!r}. `graphmind lessons` lists the ids.")


def _state(lesson: Lesson, settled: set[str]) -> str:
    if not settled.isdisjoint(lesson.ids):
        return "decided"
    return "stopped" if lesson.has_stopped else "current"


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
        keep=shell_line(["graphmind", "lessons", "--keep", *named]),
        dismiss=shell_line(["graphmind", "lessons", "--dismiss", *named]),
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

"""What a chat is given when a tool fails: what worked last time, the failure's notes, and facts about the error."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from graphmind import settings
from graphmind.assistants.assistant import HookEvent
from graphmind.briefing.excerpts import masked, masked_excerpt
from graphmind.committed import link_problem
from graphmind.errors import GraphmindError
from graphmind.failures.former import former_errors, former_id
from graphmind.failures.identity import MAX_MESSAGE, failure_id, notes_entities, signature
from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.failures.tracebacks import Cause
from graphmind.graph_location import folder_of, private_beside
from graphmind.hooks import warn
from graphmind.hooks.context import OTHERWISE, HookContext
from graphmind.project import Project, former_names, project_of
from graphmind.runs.fixes import Fix, describe
from graphmind.runs.fixes.calls import ParsedCall
from graphmind.runs.fixes.finder import FixFinder
from graphmind.runs.links import Links
from graphmind.runs.store.engines.choice import open_database
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.origins import Origins
from graphmind.text import unicode

# The observations of each entity in a graph, by its name.
Observations = dict[str, list[str]]

_LOCK_SECONDS = 0.5
_LONGEST_NOTE = 300
_SMALL_BYTES = 8 * 2**20
_LEFT_OUT = "{} more; find_errors has them all."
# A name such as REFUND_LIMIT, refund.py, left-pad, maxRetries, ENOSPC or E0382, or any word in quotes.
_NAME = re.compile(r"\b(?:\w+(?:[._-]\w+)+|[a-z]+[A-Z]\w+|E[A-Z]{4,}|[A-Z]+\d{3,})\b|(?<=['\"`])\w{3,}(?=['\"`])")
_MOST_NAMES, _MOST_FACTS = 8, 3
# A name that more facts than this mention is too common to point at a lesson.
_COMMON = 5


def for_failure(
    event: HookEvent, output: str, error: Cause, *, graphs: list[Path], database: Path | str, links: Links
) -> str:
    project = project_of(str(Path.cwd()))
    error = error._replace(message=unicode.repair(error.message))
    try:
        known = failure_history(
            database,
            project=project,
            tool=event.tool,
            input=event.tool_input,
            output=output,
            error=error,
            links=links,
        )
    except GraphmindError as problem:
        # The tool's notes need no database.
        warn(problem)
        known = FailureHistory(failures=[], nodes=[f"tool:{event.tool}"], fix=None)

    context, by_path = HookContext(OTHERWISE), dict(_readable([*graphs, *filter(None, [private_beside(graphs[0])])]))
    memories = list(by_path.values())
    # The repository's own file is also used in clones with other folder names, and so under other apps.
    shared = by_path.get(graphs[0], {}) if project_of(str(folder_of(graphs[0]))) == project else {}
    apps = [project.name, *former_names(Path.cwd())]
    entities = [
        *(name for failure in known.failures for name in notes_entities(apps, failure)),
        *(name for name in shared if "#" in name and name.partition("/")[2] in known.failures),
        *(name for node in known.nodes for name in notes_entities(apps, node)),
    ]
    if known.fix:
        context.add(masked(describe(known.fix)))
    # Those of the most specific entity first, and of each entity the newest.
    notes = (note for name in entities for memory in memories for note in reversed(memory.get(name, [])))
    _add_notes(context, shown := list(dict.fromkeys(notes)))
    context.add_heading("Facts that mention a name in this error:")
    facts = dict.fromkeys(fact for fact in _facts_about(error.message, memories) if fact[1] not in shown)
    for entity, fact in islice(facts, _MOST_FACTS):
        context.add(f"- {masked_excerpt(entity, 100)}: {masked_excerpt(fact, _LONGEST_NOTE)}")
    return context.text()


class FailureHistory(NamedTuple):
    # The ids of the failure, for each name that assistants give its tool, and the ids of those tools.
    failures: list[str]
    nodes: list[str]
    fix: Fix | None


def failure_history(
    database: Path | str, *, project: Project, tool: str, input: Any, output: str, error: Cause, links: Links
) -> FailureHistory:
    """Returns where a failure's notes are, and what worked last time in this project, with any of the assistants."""
    nodes = [f"tool:{name}" for name in dict.fromkeys([tool, *(SHELL_TOOLS if tool in SHELL_TOOLS else ())])]

    former = {(name, unicode.repair(message)) for name, message in former_errors(error, input, output)}

    def signatures(message: str) -> dict[str, str]:
        return {signature(node, error.name, message[:MAX_MESSAGE]): node for node in nodes}

    with closing(open_database(database, _LOCK_SECONDS)) as opened, opened.reading() as session:
        failures = signatures(error.message)
        # Stored messages are masked. Masking is slow to load, and changes nothing in a message that is found as it is.
        if not (seen := attempts.has_occurred(session, failures)) and settings.is_masking_on():
            from graphmind.redaction import mask_text

            failures = signatures(mask_text(error.message, seldom=True))
            seen = attempts.has_occurred(session, failures)
            former = {(name, mask_text(message, seldom=True)) for name, message in former}
        peers, finder = Origins(session).transcripts(project.folder), FixFinder(session, links)
        call = ParsedCall(nodes[0], input)
        fixes = [fix for each in seen if (fix := finder.find(peers, each, call))]
    ids = [failure_id(node, each) for each, node in failures.items()]
    ids += [former_id(node, name, message) for name, message in sorted(former) for node in nodes]
    return FailureHistory(ids, nodes, max(fixes, key=lambda fix: fix["at"], default=None))


def _add_notes(context: HookContext, notes: list[str]) -> None:
    context.add_heading("Notes on this failure and this tool:")
    kept_free = len(_LEFT_OUT) + 10
    context.room -= kept_free
    fitting = next((place for place, note in enumerate(notes) if not context.add(_bullet(note))), len(notes))
    context.room += kept_free
    if fitting < len(notes):
        context.add(_LEFT_OUT.format(len(notes) - fitting))


def _bullet(note: str) -> str:
    return f"- {masked_excerpt(note, _LONGEST_NOTE)}"


def _facts_about(message: str, memories: list[Observations]) -> Iterator[tuple[str, str]]:
    """Yields the entity and text of each fact that mentions a rare name from an error's message, newest first."""
    names = (name for name in _NAME.findall(message[:1000]) if any(map(str.isalpha, name)))
    for name in islice(dict.fromkeys(names), _MOST_NAMES):
        found = [
            (entity, fact)
            for memory in memories
            for entity, facts in memory.items()
            for fact in facts
            if name in fact and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", fact)
        ]
        if len(found) <= _COMMON:
            yield from reversed(found)


def _readable(graphs: list[Path]) -> Iterator[tuple[Path, Observations]]:
    for path in filter(os.path.lexists, graphs):
        try:
            yield path, _observations(path)
        except GraphmindError as error:
            # A broken graph must not hide the fix, or the other graph.
            warn(error)


def _observations(path: Path) -> Observations:
    # Loading the memory and the runs both takes too long, so the usual file, a small JSON document, is read directly.
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if not link_problem(path) and path.is_file() and path.stat().st_size < _SMALL_BYTES:
            entities = json.loads(path.read_bytes())["entities"]
            found = {each["name"]: each["observations"] for each in entities}
            is_plain = all(type(name) is str and texts == list(map(str, texts)) for name, texts in found.items())
            if is_plain and len(found) == len(entities):
                return found
    from graphmind.memory import Memory

    graph = Memory(path, personal=False).read_graph()
    return {each["name"]: each["observations"] for each in graph["entities"]}

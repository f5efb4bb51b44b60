"""Which file is a project's memory. The server, the hooks, the commands, the viewer and Python all ask here."""

import os
import re
import sys
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

from graphmind import committed, settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import Assistant
from graphmind.project import checkout_around, main_checkout, project_of
from graphmind.settings import GRAPH_NAME


def find(given: str | os.PathLike[str] | None = None, *, starts_private: bool = False) -> Path:
    """Returns the file that is named, or else the memory of the current folder's project.

    Only with `starts_private` is that a private file which does not exist yet, and only after `init --user`.
    """
    path = settings.graph_path(given)
    return path if given or settings.graph_variable() else _of_folder(path.parent, starts_private=starts_private)


def for_assistant(given: str | None, started_in: Path, client: str = "") -> Path:
    """Returns the memory of a chat. The current folder is the top of its checkout, where a relative path starts."""
    if not (named := given or settings.graph_variable()):
        return _of_folder(started_in, starts_private=True, client=client)
    path = settings.graph_path(named)
    return path if Path(named).expanduser().is_absolute() else shared(path)


def shared(path: Path) -> Path:
    """Returns the main checkout's file in place of a worktree's, unless git tracks it or only the worktree has it."""
    top = checkout_around(path.parent)
    if top is None or ".." in path.parts or (main := main_checkout(top)) is None:
        return path
    theirs = main / path.relative_to(top)
    is_own = os.path.lexists(path) and (not os.path.lexists(theirs) or committed.is_tracked(path))
    return path if is_own else theirs


def private_graph(folder: Path) -> Path:
    """Returns the private file of a folder's project."""
    return private_graph_at(Path(project_of(os.path.realpath(folder)).folder))


def private_graph_at(project: Path) -> Path:
    """Returns a path that repeats the project's, so that people can find it."""
    first, *others = project.parts
    return settings.private_graphs_folder().joinpath(re.sub(r"\W", "", first), *others, GRAPH_NAME)


def private_beside(graph: Path) -> Path | None:
    """Returns the private file that a project had before `graph` became its memory."""
    if not os.path.isdir(settings.private_graphs_folder()) or is_private(graph):  # noqa: PTH112 (it may be closed)
        return None
    folder = Path(os.path.realpath(graph.parent))
    if not os.path.lexists(private := private_graph(folder)):
        return None
    is_memory = graph.name == GRAPH_NAME or _of_folder(folder, starts_private=False) == folder / graph.name
    return private if is_memory else None


def is_private(graph: Path) -> bool:
    # The data folder is slow to look up.
    return "projects" in graph.parts and graph.is_relative_to(settings.private_graphs_folder())


def folder_of(graph: Path) -> Path:
    """Returns a folder of the project whose memory a file is."""
    if not is_private(graph):
        return graph.parent
    folder = graph.parent.relative_to(settings.private_graphs_folder()).as_posix()
    return Path(re.sub(r"^(\w)/", r"\1:/", folder) if sys.platform == "win32" else f"/{folder}")


def set_up_graph(top: Path, assistant: Assistant) -> Path | None:
    """Returns the file that `init` gave an assistant in this checkout, if it has been set up there."""
    arguments = _server_arguments(assistant.servers_path(top), assistant.section)
    match list(dropwhile(lambda argument: argument != "--project", arguments)):
        case [_, folder, *_] if not assistant.knows_projects and folder != str(top):
            return None
        case [_, _, "--file", str(file), *_]:
            path = top / file
            is_inside = "\0" not in file and committed.is_inside(Path(os.path.realpath(path.parent)), top.resolve())
            return path if is_inside else top / GRAPH_NAME
        case [_, *_]:
            return top / GRAPH_NAME
    return None


def _of_folder(folder: Path, *, starts_private: bool, client: str = "") -> Path:
    if top := checkout_around(folder):
        below_top = (each for each in (folder, *folder.parents) if top in each.parents)
        if own := next(filter(os.path.lexists, (shared(each / GRAPH_NAME) for each in below_top)), None):
            return own
        if name := _set_up_name(top, client) or ((main := main_checkout(top)) and _set_up_name(main, client)):
            return shared(top / name)
    if os.path.lexists(usual := shared((top or folder) / GRAPH_NAME)):
        return usual
    # Last, since these settings are the user's and not the repository's.
    others = (each for each in ASSISTANTS.values() if not each.knows_projects)
    if top and (graph := next(filter(None, (set_up_graph(top, each) for each in others)), None)):
        return shared(graph)
    private = private_graph(folder)
    if os.path.lexists(private) or (starts_private and any(map(settings.user_set_up_time, ASSISTANTS))):
        return private
    return shared(settings.graph_path())


def _set_up_name(top: Path, client: str) -> Path | None:
    """Returns the file that `init` chose for the client, or else for another assistant, with the usual name first."""
    found = {name: set_up_graph(top, each) for name, each in ASSISTANTS.items() if each.knows_projects}
    graphs = [found.get(client), *sorted(filter(None, found.values()), key=lambda path: path != top / GRAPH_NAME)]
    return next((path.relative_to(top) for path in graphs if path and path.is_relative_to(top)), None)


def _server_arguments(path: Path, section: str) -> list[Any]:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if path.is_file() and path.stat().st_size <= committed.MAX_SETTINGS_BYTES and not committed.link_problem(path):
            text = path.read_text("utf-8-sig")
            if "--project" in text:
                if path.suffix == ".toml":
                    from tomllib import loads
                else:
                    from graphmind.text.jsonc import loads  # type: ignore[assignment]
                return list(loads(text)[section]["graphmind"]["args"])
    return []

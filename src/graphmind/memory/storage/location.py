"""Finding the graph's file from a subfolder of its repository."""

import os
from pathlib import Path

from graphmind import settings
from graphmind.project import checkout_around


def graph_path(given: str | os.PathLike[str] | None) -> Path:
    """Returns the file that is named, or else the nearest one in the repository, so a subfolder starts no other."""
    path = settings.graph_path(given)
    is_named = given or os.getenv("GRAPHMIND_FILE") or os.getenv("MEMORY_FILE_PATH")
    return path if is_named or os.path.lexists(path) else further_up(path) or path


def further_up(path: Path) -> Path | None:
    """Returns the nearest file of the same name in a folder above, within the same git repository."""
    if top := checkout_around(path.parent):
        above = (folder / path.name for folder in path.parent.parents if folder.is_relative_to(top))
        return next(filter(os.path.isfile, above), None)
    return None


def misplaced_note(path: Path, started: bool = False) -> str | None:
    """Returns what to tell a caller whose file is missing, or was until this write, if the repository has another."""
    if (other := further_up(path)) is None:
        return None
    state = "was missing, and this write started it" if started else "is missing"
    return f"{path} {state}. The repository has a memory further up: {other}. To use it, give --file or GRAPHMIND_FILE."

"""Noticing that a graph's file was looked for in the wrong folder."""

from pathlib import Path


def further_up(path: Path) -> Path | None:
    """Returns the nearest file of the same name in a folder above, within the same git repository."""
    found = None
    try:
        for folder in path.parents:
            if found is None and folder != path.parent and (folder / path.name).is_file():
                found = folder / path.name
            if (folder / ".git").exists():
                return found
    except OSError:  # A folder above may be closed to this user.
        pass
    return None


def misplaced_note(path: Path, started: bool = False) -> str | None:
    """Returns what to tell a caller whose file is missing, or was until this write, if the repository has another."""
    if (other := further_up(path)) is None:
        return None
    state = "was missing, and this write started it" if started else "is missing"
    return f"{path} {state}. The repository has a memory further up: {other}. To use it, give --file or GRAPHMIND_FILE."

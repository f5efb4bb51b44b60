"""Within a project's checkout: which branch it was on, and what its files are called. It starts no git."""

import os
import posixpath
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from graphmind.project import checkout_around, former_checkout, git_folder, project_of
from graphmind.text.patterns import deferred

_ABSOLUTE = deferred(r"/|[A-Za-z]:/")
_ON_WINDOWS = deferred(r"[A-Za-z]:[/\\]|\\\\")
# A line of the reflog: its time in seconds and, for a switch, the branch that was left.
_LOGGED = deferred(r"^[^\t\n]*> (\d{1,12}) [+-]\d{4}(?:\tcheckout: moving from (\S+) to )?", re.M)
_COMMIT = deferred(r"[0-9a-f]{40,64}")


def branch_of(folder: str, seconds: float | None = None) -> str:
    """Returns the branch that is checked out around a folder, or that was at an earlier time. "" if it is not known."""
    with suppress(OSError, ValueError, RuntimeError):
        if Path(folder).is_dir() and Path(folder).is_absolute() and (top := checkout_around(Path(folder))):
            git = git_folder(top)
            if seconds is None or (git / "HEAD").stat().st_mtime <= seconds:
                return _named_in(git / "HEAD")
            log = _reflog(git / "logs/HEAD", (git / "logs/HEAD").stat().st_size)
            if log and log[0][0] <= seconds:
                left = next((branch for at, branch in log if branch and at + 1 > seconds), None)
                return _named_in(git / "HEAD") if left is None else "" if _COMMIT.fullmatch(left) else left
    return ""


def _named_in(head: Path) -> str:
    branch = os.fsdecode(head.read_bytes()).strip().partition("ref: refs/heads/")[2]
    # With the reftable format, this file is only a stand-in.
    return "" if branch == ".invalid" else branch


@lru_cache(maxsize=16)
def _reflog(path: Path, _size: int) -> list[tuple[int, str]]:
    return [(int(at), left) for at, left in _LOGGED.findall(os.fsdecode(path.read_bytes()))]


def file_name_in(project: str, path: str, *, cwd: str) -> str:
    """Returns a file's path from the top of its checkout, which all worktrees share. Outside the project it is whole.

    The paths may be from another machine, even one with another system.
    """
    if _ON_WINDOWS.match(cwd):
        path, cwd = path.replace("\\", "/"), cwd.replace("\\", "/")
    path = posixpath.normpath(path if is_absolute(path) else posixpath.join(cwd, path))
    for top in filter(None, (_checkout_of(posixpath.dirname(path), project), project)):
        if path.startswith(prefix := f"{_with_slashes(top)}/"):
            return path.removeprefix(prefix)
    return path


@lru_cache(maxsize=1024)
def _checkout_of(folder: str, project: str) -> str:
    top = former_checkout(folder) or (Path(folder).is_absolute() and checkout_around(Path(folder)))
    return str(top) if top and _with_slashes(project_of(str(top)).folder) == _with_slashes(project) else ""


def other_names(file: str, project: str) -> list[str]:
    """Returns a changed file's absolute path in the main checkout, and each shorter end of its name."""
    parts = file.split("/")
    whole = [f"{_with_slashes(project)}/{file}"] if project and not is_absolute(file) else []
    return [*whole, *("/".join(parts[start:]) for start in range(len(parts)))]


def as_recorded(path: str) -> str:
    """Returns the name by which to look for a file that the user has typed, which is one of its `other_names`."""
    path = path.replace("\\", "/")
    if path.startswith(("../", "~/")):
        path = _with_slashes(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (no link is followed)
    path = posixpath.normpath(path)
    if is_absolute(path):
        folder = posixpath.dirname(path)
        project = project_of(folder).folder
        if _checkout_of(folder, project):
            return f"{_with_slashes(project)}/{file_name_in(project, path, cwd=folder)}"
    return path


def is_absolute(file: str) -> bool:
    return _ABSOLUTE.match(file) is not None


def _with_slashes(path: str) -> str:
    return path.replace("\\", "/") if _ON_WINDOWS.match(path) else path

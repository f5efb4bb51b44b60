"""Which project a folder belongs to. Hooks use this on every event, so it starts no git and imports little.

A project is a git repository with its subfolders and its worktrees. It is known by the folder of its main checkout, or
of the bare repository. A checkout is one working tree: the main one, or a worktree.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphmind import settings
from graphmind.errors import InputError
from graphmind.text import unicode

# The label under which runs are found by their project.
FOLDER_LABEL = "folder"
_SEPARATOR = re.compile(r"[/\\]+")
# Claude Code removes these when a chat ends, so there may be nothing left to look at.
_OWN_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\]([^/\\]*).*")
# The most characters that the runs database keeps of a name.
_LONGEST = 300
# From a folder that is closed to us, a path that holds a NUL, and a loop of links.
_UNREADABLE = OSError, ValueError, RuntimeError


class Project(NamedTuple):
    name: str
    folder: str


class RunScope(NamedTuple):
    """The runs that an assistant may see while it works in a project, or with "" in none."""

    project: str

    def shows(self, project: str, *, is_chat: bool) -> bool:
        if not self.project:
            return not is_chat
        # A chat whose project is not known may be any project's.
        return project == self.project if project else not is_chat


def checkout_around(folder: Path) -> Path | None:
    """Returns the top folder of the working tree that `folder` is in."""
    return next((each for each in _upward(folder) if os.path.lexists(each / ".git")), None)


def git_folder(top: Path) -> Path:
    """Returns where git keeps a checkout's HEAD. In a worktree or a submodule, `.git` is a file that names it."""
    if (top / ".git").is_dir():
        return top.resolve() / ".git"
    return (top / _read(top / ".git").removeprefix("gitdir: ")).resolve()


def main_checkout(top: Path) -> Path | None:
    """Returns the main checkout, if `top` is a worktree of a repository that has one."""
    if os.path.isdir(top / ".git"):  # noqa: PTH112 (it may be closed to us)
        return None
    main = Path(project_of(str(top)).folder)
    is_checkout = os.path.lexists(main / ".git") and not os.path.lexists(main / ".bare")
    return main if is_checkout and main != top.resolve() else None


def enter_checkout(folder: str) -> None:
    """Makes the top of the checkout around `folder` the current folder, or if there is none `folder` itself."""
    start = settings.absolute_path(folder)
    try:
        os.chdir(checkout_around(start) or start)
    except OSError as error:
        raise InputError(f"Cannot work in {start}: {error.strerror}.") from None


def current_project() -> Project | None:
    with suppress(OSError):  # The current folder may be gone.
        if found := _repository(Path.cwd()):
            return _known_as(str(found))
    return None


def project_of(folder: str) -> Project:
    """Returns the project of a chat. Outside a repository it is the chat's folder, which may be on another machine."""
    path = Path(folder)
    found = (_of_removed_worktree(path) or _repository(path)) if path.is_absolute() else None
    return _known_as(str(found or _OWN_WORKTREE.sub("", folder).rstrip("/\\") or folder))


def resolved(recorded: str) -> str:
    """Returns the folder of the project that a run has on record, perhaps as a worktree or through a link."""
    if not (path := Path(recorded)).is_absolute():
        return recorded
    if os.path.isdir(path / ".git"):  # noqa: PTH112 (it may be closed to us)
        return _known_as(os.path.realpath(path)).folder
    # A folder that is gone may have been a repository of its own, so the one around it does not count.
    found = _repository(path) if os.path.exists(path) else _of_removed_worktree(path)  # noqa: PTH110
    return _known_as(str(found)).folder if found else recorded


def former_names(folder: Path) -> list[str]:
    """Returns the names that notes may have for a project: release 1.1 named a bare one's chats after each worktree."""
    with suppress(*_UNREADABLE):
        if (checkout := checkout_around(folder)) and (git := _common_folder(checkout)).name != ".git":
            return [each.name for each in (checkout, *_worktrees(git))]
    return []


def former_checkout(folder: str) -> str:
    """Returns the top of the worktree around a folder, where that can be told after it is removed."""
    if own := _OWN_WORKTREE.search(folder):
        return folder[: own.end(1)]
    return str(_removed_worktree(Path(folder)) or "") if Path(folder).is_absolute() else ""


def note_owner(checkout: Path, main: Path) -> None:
    """Notes which project a checkout belongs to, for when its folder is gone."""
    if _read(note := _note_on(checkout)) != str(main):
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(main))


def short_names(folders: Collection[str]) -> dict[str, str]:
    """Returns for each project's folder as much of its end as tells it from the others, such as `acme/api`."""
    split = {folder: _SEPARATOR.split(folder) for folder in folders}
    ends = {folder: ["/".join(parts[-count:]) for count in range(2, len(parts))] for folder, parts in split.items()}
    uses = Counter(end for each in ends.values() for end in each)
    return {folder: next((end for end in each if uses[end] == 1), folder) for folder, each in ends.items()}


def _known_as(folder: str) -> Project:
    name = unicode.repair(_SEPARATOR.split(folder)[-1]).removesuffix(".git") or "root"
    # Cut or repaired to fit the database, two folders could become one.
    fits = len(folder) <= _LONGEST and folder.isprintable()
    return Project(name, folder if fits else f"{_digest(folder)}/{name[:100]}")


def _upward(folder: Path) -> Iterator[Path]:
    """Yields a folder and those above it. A home that is kept in git does not make one project of all that is in it."""
    outside = (os.path.expanduser("~"), folder.anchor)  # noqa: PTH111 - pathlib's raises for an unknown home
    for each in (folder, *folder.parents):
        if str(each) in outside:
            return
        yield each


def _repository(folder: Path) -> Path | None:
    with suppress(*_UNREADABLE):
        # Inside a checkout, what looks like a bare repository is only content, which anyone may have committed.
        bare = (each for each in _upward(folder) if (each / "HEAD").is_file() and (each / "objects").is_dir())
        if top := checkout_around(folder) or next(bare, None):
            main = _main_folder(git := _common_folder(top))
            _note_worktrees(main, git)
            return main
    return None


def _common_folder(top: Path) -> Path:
    """Returns where git keeps what all of a repository's checkouts share."""
    own = git_folder(top)
    is_worktree = own.parent.name == "worktrees" and own not in (top.resolve(), top.resolve() / ".git")
    return own.parent.parent if is_worktree else own


def _main_folder(git: Path) -> Path:
    # A bare repository is often kept beside its worktrees as `.bare`.
    if git.name in (".git", ".bare"):
        return git.parent
    # A submodule's is inside its parent's, and names the checkout.
    named = re.search(r"^\s*worktree *= *(.+)", _read(git / "config"), re.M)
    return (git / named[1].strip().strip('"')).resolve() if named else git


def _worktrees(git: Path) -> list[Path]:
    """Returns those that git lists, which includes deleted ones until it prunes them."""
    listed = list((git / "worktrees").iterdir()) if (git / "worktrees").is_dir() else []
    return [(each / named).resolve().parent for each in listed if (named := _read(each / "gitdir"))]


def _note_worktrees(main: Path, git: Path) -> None:
    """Notes whose each worktree is, since git forgets a removed one, and its chats may be imported after that."""
    with suppress(OSError):
        _note_on(main).unlink(missing_ok=True)
        for worktree in _worktrees(git):
            note_owner(worktree, main)


def _of_removed_worktree(folder: Path) -> Path | None:
    """Returns the project of a checkout that is gone. That project's own folder may have been moved since."""
    owners: list[Path] = []
    while (top := _removed_worktree(folder)) and (folder := Path(_read(_note_on(top)))) not in owners:
        owners.append(folder)
    return owners[-1] if owners else None


def _removed_worktree(folder: Path) -> Path | None:
    with suppress(*_UNREADABLE):
        for each in _upward(folder.resolve()):
            if each.exists():
                break
            if _read(_note_on(each)):
                return each
    return None


def _note_on(worktree: Path) -> Path:
    return settings.data_folder() / "worktrees" / _digest(str(worktree))


def _digest(folder: str) -> str:
    import hashlib

    return hashlib.blake2b(folder.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).rstrip("\r\n") if path.is_file() else ""

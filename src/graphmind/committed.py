"""Keeping what a repository commits from leading outside it: its links, and the options in its assistants' settings.

A clone's files are a stranger's. What git does not track is the user's own, and is followed. Hooks use this on every
event, so git is asked only once a link or an option looks as if it came from the repository.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from graphmind.git import run_git
from graphmind.project import checkout_around

# The options and variables that choose where things are read and stored, or how much.
_OPTIONS = "--all-projects", "--db", "--file", "--personal", "--project"
_VARIABLES = (
    "GRAPHMIND_ALL_PROJECTS",
    "GRAPHMIND_DB",
    "GRAPHMIND_FILE",
    "GRAPHMIND_PERSONAL_FILE",
    "GRAPHMIND_REDACT",
    "HOME",
    "MEMORY_FILE_PATH",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
)
MAX_SETTINGS_BYTES = 2**20
_GRAPH_NAMES = "--file", "GRAPHMIND_FILE", "MEMORY_FILE_PATH"
_TRUST = "If it is your own, run: git config graphmind.trust true"


def link_problem(path: Path) -> str | None:
    """Returns why a path must not be used, if a committed link on the way to it leads outside its checkout."""
    if (real := Path(os.path.realpath(path))) == path:
        return None
    for link in _links_on_the_way(path.absolute(), set()):
        top = checkout_around(link.parent)
        if top and not is_inside(real, top) and _is_committed_link(link, link.lstat().st_ctime_ns):
            return f"the link {link} is committed and leads outside the repository. {_TRUST}"
    return None


def users_own(
    options: Mapping[str, str], warn: Callable[[str], None], started_in: Path | None = None
) -> dict[str, str]:
    """Returns the options without those that the current checkout commits and must not, and unsets such variables.

    A flag has the empty string for its value. A repository may name a graph or a project only inside itself. An
    assistant that was `started_in` a folder below the top also has the settings of that folder.
    """
    try:
        top = checkout_around(here := Path.cwd())
    except OSError:
        top = None
    if top is None:
        return dict(options)
    start = Path(os.path.realpath(started_in or here))
    folders = {top, *(each for each in (start, *start.parents) if each.is_relative_to(top))}
    texts = {path: text for folder in folders for path, text in settings_in(folder)}

    def is_ignored(name: str, value: str) -> bool:
        paths = [path for path, text in texts.items() if _sets(text, name, value)]
        if paths and not _stays_inside(name, value, top):
            for path in paths:
                if _sets(_unescaped(_committed(Path(os.path.realpath(path)))), name, value):
                    warn(f"{name} is ignored, because it is committed in {path}. {_TRUST}")
                    return True
        return False

    for name in _VARIABLES:
        if (value := os.getenv(name)) and is_ignored(name, value):
            del os.environ[name]
    return {name: value for name, value in options.items() if name not in _OPTIONS or not is_ignored(name, value)}


def settings_in(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yields each of the assistants' settings files in a folder, with its text."""
    from graphmind.assistants import ASSISTANTS

    for name in dict.fromkeys(name for each in ASSISTANTS.values() for name in each.settings_files(folder)):
        with suppress(OSError):
            if (path := folder / name).is_file():
                yield path, _unescaped(path.read_bytes())


def _sets(text: str, name: str, value: str) -> bool:
    """Returns whether a settings file, of any format, could have given the option or the variable this value."""
    if not value:
        return name in text
    # A hook's options can be shortened to their first letter.
    if (start := name[:3] if name.startswith("--") else name) not in text:
        return False
    before = rf"{start}[a-z]*" if name.startswith("--") else rf"(?<![\w${{]){name}[\"']*\s*[:=/]"
    written = re.findall(rf"{before}[\s\"',=\\]*((?:\\.|[^\"\n])*)", text)
    # An assistant or a shell expands some of what is written, and then only its end is left to go by.
    last_word = re.split(r"[/\\\s]", value.rstrip("/\\"))[-1]
    return any(value in text or (re.search(r"[$%~\\']", each) and last_word in each) for each in written)


def _unescaped(data: bytes) -> str:
    text = data.decode(errors="replace")
    return re.sub(r"\\(?:u|U0000)([0-9a-fA-F]{4})|\\([/\\])", lambda each: each[2] or chr(int(each[1], 16)), text)


def _stays_inside(name: str, value: str, top: Path) -> bool:
    path = Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 - pathlib's raises for an unknown home
    if name in _GRAPH_NAMES and ".." not in path.parts and is_inside(path, top):
        return True  # Each link on the way is judged when the graph is opened.
    return name in (*_GRAPH_NAMES, "--project") and is_inside(Path(os.path.realpath(path)), top)


def is_inside(path: Path, top: Path) -> bool:
    """Returns whether a path is in a checkout, and neither in git's own folder nor in a nested repository."""
    return checkout_around(path) == top and ".git" not in map(str.lower, path.relative_to(top).parts)


def _links_on_the_way(path: Path, seen: set[Path]) -> Iterator[Path]:
    for part in filter(os.path.islink, (path, *path.parents)):
        if (link := Path(os.path.realpath(part.parent), part.name)) not in seen:
            seen.add(link)
            yield link
            yield from _links_on_the_way(link.parent / link.readlink(), seen)


@lru_cache(maxsize=64)
def _is_committed_link(link: Path, _changed: int) -> bool:
    return _committed(link).replace(b"\\", b"/") == _content(link).replace(b"\\", b"/")


def _content(path: Path) -> bytes:
    """Returns what git would store for a file or a link."""
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()  # noqa: PTH115 - pathlib tidies it


def _committed(path: Path) -> bytes:
    """Returns what git tracks for a file, or nothing if the user trusts the repository. In doubt, all is committed."""
    if (top := checkout_around(path.parent)) is None or ((top / ".git").is_dir() and not (top / ".git/index").exists()):
        return b""
    try:
        trust = run_git(top, "config", "--local", "--type=bool", "--default=false", "graphmind.trust", check=True)
        if trust.stdout.strip() == b"true":
            return b""
        contents = [run_git(top, "cat-file", "blob", each, check=True).stdout for each in _staged_blobs(top, path)]
    except OSError:
        return _content(path)
    # There are several during a merge, or if names differ only in their case.
    return _content(path) if len(contents) > 1 else b"".join(contents)


def is_tracked(path: Path) -> bool:
    """Returns whether git tracks a file. If git cannot be asked, the answer is yes."""
    try:
        return bool((top := checkout_around(path.parent)) and _staged_blobs(top, path))
    except OSError:
        return True


def _staged_blobs(top: Path, path: Path) -> list[str]:
    pattern = f":(literal,icase){path.relative_to(top).as_posix()}"
    entries = run_git(top, "ls-files", "--stage", "--", pattern, check=True).stdout.splitlines()
    return [entry.split()[1].decode() for entry in entries]

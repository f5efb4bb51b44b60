"""Where the stores are, and the switches that the environment sets."""

import os
import re
import sys
from pathlib import Path

from graphmind.errors import InputError
from graphmind.text.patterns import deferred

DEFAULT_PORT = 4747
GRAPH_NAME = "graphmind.json"
# Up to the last `@`, since people paste passwords without escaping them.
_PASSWORD = deferred(r"(://[^:/?]*:)(?!\d+/[^@]*\?)(.*)(?=@)|([?&]\w*password=)([^&]*)", re.S)
# As shells and clients write one: ${HOME}, $(pwd), $HOME, $env:HOME and %APPDATA%, but not price$list.
_VARIABLE = deferred(r"\$\{[^}]*\}|\$\([^)]*\)|^\$[A-Za-z_][\w:]*|\$[A-Z_]{2}\w*|%[A-Za-z_]\w{2,}%")


def graph_path(given: str | os.PathLike[str] | None = None) -> Path:
    return absolute_path(given or graph_variable() or GRAPH_NAME)


def graph_variable() -> str | None:
    return os.getenv("GRAPHMIND_FILE") or os.getenv("MEMORY_FILE_PATH")


def private_graphs_folder() -> Path:
    """Returns where the memories of projects that have no file of their own are kept, after `init --user`."""
    return data_folder() / "projects"


def user_set_up_mark(client: str) -> Path:
    return private_graphs_folder() / f".{client}"


def user_set_up_time(client: str) -> float:
    """Returns when `init --user` set an assistant up, or 0 if it has not."""
    try:
        return user_set_up_mark(client).stat().st_mtime
    except OSError:
        return 0


def mark_user_set_up(client: str, *, is_set_up: bool) -> None:
    if is_set_up:
        private_graphs_folder().mkdir(0o700, parents=True, exist_ok=True)
        user_set_up_mark(client).touch()
    else:
        user_set_up_mark(client).unlink()


def personal_path(given: str | os.PathLike[str] | None = None) -> Path | None:
    location = given or os.getenv("GRAPHMIND_PERSONAL_FILE")
    return absolute_path(location) if location else None


def default_personal_path() -> Path:
    """Returns where `graphmind init` starts the personal graph."""
    return data_folder() / "personal.json"


def personal_for_commands(given: str | None) -> str | None:
    """Returns the personal graph of a command. Unlike a Python program, it also uses the one that `init` started."""
    if given or os.getenv("GRAPHMIND_PERSONAL_FILE"):
        return given
    return str(path) if os.path.isfile(path := default_personal_path()) else None  # noqa: PTH113 (it may be closed)


def database(given: str | os.PathLike[str] | None = None) -> Path | str:
    """Returns the path of a SQLite file, or a PostgreSQL URL as a string."""
    location = given or os.getenv("GRAPHMIND_DB") or data_folder() / "runs.db"
    if isinstance(location, str) and (url := re.match(r"([\w+]{2,})://", location)):
        if url[1] not in ("postgresql", "postgres"):
            raise InputError(f"A database is a file's path or a postgresql:// URL, not a {url[1]}:// URL.")
        return location
    return absolute_path(location)


def without_password(url: str) -> str:
    return _PASSWORD.sub(lambda match: f"{match[1] or match[3]}***", url)


def passwords_in(url: str) -> list[str]:
    return [match[2] or match[4] or "" for match in _PASSWORD.finditer(url)]


def data_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("graphmind", appauthor=False)


def base_url(port: int = DEFAULT_PORT, host: str = "127.0.0.1") -> str:
    """Returns the start of links to the viewer."""
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host) or (f"[{host}]" if ":" in host else host)
    url = os.getenv("GRAPHMIND_BASE_URL") or f"http://{reachable}:{port}"
    if not re.match(r"https?://[^/\s]+", url):
        raise InputError(f"GRAPHMIND_BASE_URL must start with http:// or https:// and a host, but is {url!r}.")
    return url.rstrip("/")


def switch(name: str, default: bool = False) -> bool:
    value = os.getenv(name, "").strip().lower()
    return value not in ("0", "false", "no", "off") if value else default


def is_masking_on() -> bool:
    return switch("GRAPHMIND_REDACT", default=True)


def absolute_path(given: str | os.PathLike[str]) -> Path:
    """Returns a path that the user gave, with `~` expanded. A variable that nothing expanded is refused."""
    text = os.fspath(given)
    if sys.platform == "win32":
        # MCP clients start a server without a shell, and people write %APPDATA% in their settings.
        text = _VARIABLE.sub(lambda variable: os.path.expandvars(variable[0]), text)
    try:
        path = Path(text).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"The path {text} starts with a home folder that does not exist.") from None
    # A file or folder that is already there under such a name is meant.
    for part in (path, *path.parents):
        if (variable := _VARIABLE.search(part.name)) and not os.path.lexists(part):
            raise InputError(
                f"The path {text} holds {variable[0]}, which nothing expanded. Write the path out in full."
            )
    return path

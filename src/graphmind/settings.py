"""Where the stores are, and the switches that the environment sets."""

import os
import re
from pathlib import Path

from graphmind.errors import InputError

DEFAULT_PORT = 4747
# Up to the last `@`, since people paste passwords without escaping them.
_PASSWORD = re.compile(r"(://[^:/?]*:)(?!\d+/[^@]*\?)(.*)(?=@)|([?&]\w*password=)([^&]*)", re.S)


def graph_path(given: str | os.PathLike[str] | None = None) -> Path:
    return _path(given or os.getenv("GRAPHMIND_FILE") or os.getenv("MEMORY_FILE_PATH") or "graphmind.json")


def database(given: str | os.PathLike[str] | None = None) -> Path | str:
    """The path of a SQLite file, or a PostgreSQL URL as a string."""
    location = given or os.getenv("GRAPHMIND_DB") or data_folder() / "runs.db"
    if isinstance(location, str) and (url := re.match(r"([\w+]{2,})://", location)):
        if url[1] not in ("postgresql", "postgres"):
            raise InputError(f"A database is a file's path or a postgresql:// URL, not a {url[1]}:// URL.")
        return location
    return _path(location)


def without_password(url: str) -> str:
    return _PASSWORD.sub(lambda match: f"{match[1] or match[3]}***", url)


def passwords_in(url: str) -> list[str]:
    return [match[2] or match[4] or "" for match in _PASSWORD.finditer(url)]


def data_folder() -> Path:
    import platformdirs

    return platformdirs.user_data_path("graphmind", appauthor=False)


def base_url(port: int = DEFAULT_PORT, host: str = "127.0.0.1") -> str:
    """Where links to the viewer point."""
    reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host) or (f"[{host}]" if ":" in host else host)
    url = os.getenv("GRAPHMIND_BASE_URL") or f"http://{reachable}:{port}"
    if not re.match(r"https?://[^/\s]+", url):
        raise InputError(f"GRAPHMIND_BASE_URL must start with http:// or https:// and a host, but is {url!r}.")
    return url.rstrip("/")


def switch(name: str, default: bool = False) -> bool:
    value = os.getenv(name, "").strip().lower()
    return value not in ("0", "false", "no", "off") if value else default


def _path(given: str | os.PathLike[str]) -> Path:
    text = os.fspath(given)
    if variable := re.search(r"\$\{[^}]*\}", text):
        raise InputError(f"The path {text} holds {variable[0]}, which nothing expanded. Write the path out in full.")
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"The path {text} starts with a home folder that does not exist.") from None

"""What a repository's settings say that `init` has set up. They are committed, so they follow the branch."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from graphmind import settings
from graphmind.clients import entries
from graphmind.clients.catalog import CLIENTS, desktop_settings
from graphmind.clients.files import Settings, SettingsError, read_settings
from graphmind.committed import is_inside


def servers_file(top: Path, client: str) -> Path:
    name = CLIENTS[client].servers_file
    return top / name if name else desktop_settings()


def own_server(top: Path, client: str) -> Settings:
    """Returns the server of this repository that `init` has given a client, if it has."""
    with suppress(SettingsError):
        entry = entries.server(read_settings(servers_file(top, client)), CLIENTS[client].section)
        if entries.is_from_init(entry) and (CLIENTS[client].servers_file or str(top) in entry["args"]):
            return entry
    return {}


def graphs(top: Path, clients: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Yields each of these clients that is set up, with its graph if that is in the repository."""
    for client in clients:
        if entry := own_server(top, client):
            path = top / (entries.graph_of(entry) or settings.GRAPH_NAME)
            if "\0" not in str(path) and is_inside(Path(os.path.realpath(path.parent)), top.resolve()):
                yield client, path


def shared_graph(top: Path) -> Path | None:
    """Returns the graph that the committed settings name."""
    committed = (name for name, client in CLIENTS.items() if client.servers_file)
    return next((path for _, path in graphs(top, committed)), None)

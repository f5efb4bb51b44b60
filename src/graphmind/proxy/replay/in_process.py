"""The proxy of a test's process, and what keeps that process behind it while a block is open."""

import atexit
import errno
import os
import socket
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from graphmind.proxy.child import environment
from graphmind.proxy.http.destinations import Destination
from graphmind.proxy.http.server import Handler, Server
from graphmind.proxy.model.session import ProxySession
from graphmind.proxy.preload.graphmind_preload import watching
from graphmind.proxy.replay.outside import OutsideWorld
from graphmind.proxy.replay.rerouting import patch
from graphmind.record import recorded_tools


def proxy_for_block(stack: ExitStack) -> Server:
    """One proxy serves all blocks, and passes everything on between them, for clients that outlast their block."""
    server = _proxy(os.getpid())
    server.proxies, server.roots = environment.user_proxies(os.environ), environment.user_roots(os.environ)
    stack.callback(setattr, server, "handler", Handler())
    return server


def set_variables(variables: Mapping[str, str], stack: ExitStack) -> None:
    stack.callback(recorded_tools.read_variable)
    for name, value in variables.items():
        if name in os.environ:
            stack.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            stack.callback(os.environ.pop, name, None)
        os.environ[name] = value
    recorded_tools.read_variable()


def cover_subprocesses(server: Server, session: ProxySession, stack: ExitStack) -> None:
    """Gives each subprocess what `graphmind record` gives its command."""

    @cache
    def files() -> environment.ProxyFiles:
        atexit.register((made := environment.ProxyFiles(server)).remove)
        session.on_model_call = made.note_model_call
        return made

    def completed(variables: Mapping[Any, Any] | None) -> dict[str, str]:
        given = os.environ if variables is None else variables
        decoded = {os.fsdecode(name): os.fsdecode(given[name]) for name in given}
        return files().added_to(decoded, ["replay"] if session.root.replay_of else [])

    watching.watch_subprocesses(subprocess, partial(patch, stack), completed)


def refuse_other_connections(server: Server, world: OutsideWorld, stack: ExitStack) -> None:
    """Keeps every client that is not rerouted from other machines, and from the model's address on this one."""
    models = {(each.host, each.port) for each in map(Destination.of, server.base_urls.values())}

    def connect(_sock: socket.socket, host: str, port: int) -> bool:
        destination = Destination("https", host, port)
        if destination.is_local and (host, port) not in models:
            return False
        world.note_tunnel(destination, "its client is not httpx, urllib3, aiohttp or urllib")
        if world.lets_through(destination):
            return False
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"Graphmind does not let a replay reach {host}")

    patcher = partial(patch, stack)
    watching.watch_connections(patcher, connect, invents=True)
    uvloop = {"uvloop": lambda module: watching.watch_uvloop(module, patcher, lambda: True)}
    stack.callback(watching.AfterImport(uvloop).close)


@cache
def _proxy(_process_id: int) -> Server:
    return Server(environment.user_proxies({}), environment.user_roots({}))

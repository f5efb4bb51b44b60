"""Watching a Python program's connections and subprocesses from inside it, for its start-up and for a test's block.

The program's Python may be as old as 3.8, and must start as quickly as before.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable, Mapping
    from typing import Any

    # Sets an attribute, as `setattr` does.
    Patch = Callable[[Any, str, Any], None]


def is_local(host: str) -> bool:
    """Whether a name or an address is this machine's. A name is never looked up, since a replay has no network."""
    import ipaddress
    import socket

    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        name = host.lower().rstrip(".")
        return name in ("", "localhost", socket.gethostname().lower()) or name.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


class AfterImport:
    """Calls each function with the module that it is named for: now if that is loaded, and otherwise once it is."""

    def __init__(self, functions: Mapping[str, Callable[[Any], None]]) -> None:
        self._waiting = {name: function for name, function in functions.items() if name not in sys.modules}
        for name in functions.keys() - self._waiting.keys():
            if sys.modules[name]:
                functions[name](sys.modules[name])
        sys.meta_path.insert(0, self)

    def close(self) -> None:
        self._waiting = {}
        sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._waiting:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in others if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                if module.__name__ == name and name in self._waiting:
                    self._waiting[name](module)

            spec.loader.exec_module = exec_module
        return spec


def watch_connections(patch: Patch, connect: Callable[[socket.socket, str, int], bool], invents: bool) -> None:
    """Gives each TCP connection to `connect`, with its host's name. That returns whether it has made the connection.

    With `invents`, a name that cannot be looked up gets an address all the same, so that `connect` is asked.
    """
    import socket

    look_up, real_connect, real_connect_ex = socket.getaddrinfo, socket.socket.connect, socket.socket.connect_ex
    names: dict[tuple[str, int], str] = {}
    invented: dict[str, str] = {}

    def getaddrinfo(host: Any, port: Any, *arguments: Any, **options: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        try:
            found = look_up(host, port, *arguments, **options)
        except socket.gaierror:
            flags = options.get("flags", arguments[3] if len(arguments) > 3 else 0)
            if not (invents and name) or flags & socket.AI_NUMERICHOST or _is_proxy_thread():
                raise
            # On loopback, so that nothing leaves this machine if the address is used in some other way.
            made_up = invented.setdefault(name, f"127.254.{len(invented) // 250 % 250}.{len(invented) % 250 + 1}")
            found = look_up(made_up, port, *arguments, **options)
        for *_, address in found:
            # A client may look up an address again, which must not take its name away.
            if name and (name != address[0] or is_local(name)) and name not in invented.values():
                names[address[:2]] = name  # type: ignore[index]
        return found

    def is_taken(sock: socket.socket, address: Any) -> bool:
        if sock.family not in (socket.AF_INET, socket.AF_INET6) or sock.type != socket.SOCK_STREAM:
            return False
        return not _is_proxy_thread() and connect(sock, names.get(tuple(address[:2]), address[0]), address[1])

    def watched_connect(sock: socket.socket, address: Any) -> None:
        if not is_taken(sock, address):
            real_connect(sock, address)

    def watched_connect_ex(sock: socket.socket, address: Any) -> int:
        try:
            return 0 if is_taken(sock, address) else real_connect_ex(sock, address)
        except ConnectionError as error:
            return error.errno or 1

    patch(socket, "getaddrinfo", getaddrinfo)
    patch(socket.socket, "connect", watched_connect)
    patch(socket.socket, "connect_ex", watched_connect_ex)


def watch_uvloop(uvloop: Any, patch: Patch, is_watched: Callable[[], bool]) -> None:
    """uvloop looks up and connects in C, where `watch_connections` sees nothing. It is made to use `socket`."""
    import ipaddress
    import socket

    create, look_up = uvloop.Loop.create_connection, uvloop.Loop.getaddrinfo

    async def getaddrinfo(loop: Any, host: Any, port: Any, **options: Any) -> Any:
        try:
            ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host)
        except ValueError:
            return await loop.run_in_executor(None, lambda: socket.getaddrinfo(host, port, **options))
        return await look_up(loop, host, port, **options)

    async def create_connection(loop: Any, factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        if host is None or options.get("local_addr") or not is_watched():
            return await create(loop, factory, host, port, **options)
        failure = OSError(f"{host} has no address")
        found = await getaddrinfo(loop, host, port, type=socket.SOCK_STREAM)
        for family, kind, _, _, address in found:
            sock = socket.socket(family, kind)
            sock.setblocking(False)
            try:
                await loop.sock_connect(sock, address)
            except OSError as error:
                sock.close()
                failure = error
                continue
            if options.get("ssl") and options.get("server_hostname") is None:
                options["server_hostname"] = host
            return await create(loop, factory, sock=sock, **options)
        raise failure

    patch(uvloop.Loop, "getaddrinfo", getaddrinfo)
    patch(uvloop.Loop, "create_connection", create_connection)


def watch_subprocesses(subprocess: Any, patch: Patch, completed: Callable[[Any], Any]) -> None:
    """Passes each subprocess's `env` through `completed`, since MCP clients give a server only a few variables."""
    start = subprocess.Popen.__init__

    def __init__(process: Any, *arguments: Any, **options: Any) -> None:
        # The eleventh would be `env`. Model clients run `uname`, which is not worth making a certificate for.
        if len(arguments) <= 10 and arguments[:1] != (["uname", "-p"],):
            options["env"] = completed(options.get("env"))
        start(process, *arguments, **options)

    patch(subprocess.Popen, "__init__", __init__)


def _is_proxy_thread() -> bool:
    threading = sys.modules.get("threading")
    return threading is not None and threading.current_thread().name == "graphmind-proxy"

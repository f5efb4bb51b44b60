"""Brings a Python program's HTTP clients to the proxy even if they ignore its variables, as aiohttp does.

In a replay every other connection to another machine goes there too, to be refused. `graphmind.cjs` does the same for
Node.js. See `proxy/http/tunnel.py` for the words of the user name.
"""

from __future__ import annotations

import atexit
import os
import sys

from . import callers
from .watching import AfterImport, is_local, watch_connections, watch_subprocesses, watch_uvloop

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

_HTTP_LIBRARIES = ("http.client", "urllib3", "httpcore", "aiohttp", "aiohappyeyeballs", "anyio", "httplib2")
_MOST_FRAMES = 12
_ACCEPTED = b"HTTP/1.1 200 OK\r\n\r\n"


class _Program:
    def __init__(self) -> None:
        self._variables = dict(os.environ)
        port, self._password, *self._flags = self._variables["GRAPHMIND_PROXY"].split()
        self._port, self._replays = int(port), "replay" in self._flags
        if "split" in self._flags:
            callers.outer_trace = self._variables.get("GRAPHMIND_OUTER_RUN", "")[:32]

    def patch_socket(self, socket: Any) -> None:
        callers.note_listening(socket.socket, "listen")
        watch_connections(setattr, self._connect, invents=self._replays)

    def patch_uvloop(self, uvloop: Any) -> None:
        callers.note_listening(uvloop.Loop, "create_server")
        watch_uvloop(uvloop, setattr, lambda: self._replays or _is_called_for_http())

    def patch_subprocess(self, subprocess: Any) -> None:
        ours = {name: self._variables[name] for name in self._flags if name in self._variables}
        watch_subprocesses(subprocess, setattr, lambda env: env if env is None else {**ours, **env})

    def patch_ssl(self, ssl: Any) -> None:
        """Many programs name certifi's file to get the usual authorities, and ours is to be one of those."""
        load = ssl.SSLContext.load_verify_locations

        def load_verify_locations(context: Any, cafile: Any = None, *arguments: Any, **options: Any) -> None:
            load(context, cafile, *arguments, **options)
            if cafile and os.fsdecode(cafile).replace("\\", "/").endswith("/certifi/cacert.pem"):
                load(context, self._variables["GRAPHMIND_PROXY_FOLDER"] + "/authority.pem")

        ssl.SSLContext.load_verify_locations = load_verify_locations

    def patch_urllib(self, request: Any) -> None:
        """Through a proxy, a local port that is closed would give another error. `_connect` keeps the right one."""
        from_environment = request.getproxies_environment

        def getproxies() -> dict[str, str]:
            proxies: dict[str, str] = from_environment()
            if self._password in proxies.get("http", ""):
                proxies.setdefault("no", "localhost,127.0.0.1")
            return proxies

        if "loopback" in self._flags:
            request.getproxies = request.getproxies_environment = getproxies

    def _connect(self, sock: socket.socket, host: str, port: int) -> bool:
        import _socket
        import binascii

        is_here, is_http = is_local(host), _is_called_for_http()
        if (is_here and port == self._port) or not (is_http or (self._replays and not is_here)):
            return False
        # An event loop must not wait for another machine.
        waits = is_here or sock.gettimeout() != 0
        user = ["direct", "" if is_http else "raw", "" if waits else "quiet"]
        login = binascii.b2a_base64(f"{' '.join(user)}:{self._password}".encode(), newline=False).decode()
        target = f"[{host}]:{port}" if ":" in host else f"{host.encode('idna').decode()}:{port}"
        head = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Authorization: Basic {login}\r\n\r\n"
        # Beneath TLS, which a socket may already have been wrapped in.
        plain, timeout = _socket.socket, sock.gettimeout()
        sock.settimeout(timeout or None)
        try:
            is_v6 = sock.family == _socket.AF_INET6
            if is_v6:
                sock.setsockopt(_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY, 0)
            plain.connect(sock, ("::ffff:127.0.0.1" if is_v6 else "127.0.0.1", self._port))
            plain.sendall(sock, head.encode())
            if waits and plain.recv(sock, len(_ACCEPTED)) != _ACCEPTED:
                raise _refused()
        except ConnectionResetError:
            raise _refused() from None
        finally:
            sock.settimeout(timeout)
        return True


def _refused() -> OSError:
    import errno

    return ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))


def _is_called_for_http() -> bool:
    frame: Any = sys._getframe()
    for _ in range(_MOST_FRAMES):
        if (frame := frame.f_back) is None:
            break
        if str(frame.f_globals.get("__name__")).startswith(_HTTP_LIBRARIES):
            return True
    return False


def _tell_crash(folder: str) -> None:
    """Tells the proxy the message of an uncaught exception, since a stack trace does not show where that ends."""
    if (error := getattr(sys, "last_value", None)) is None:
        return
    import json
    from contextlib import suppress

    with suppress(Exception), open(folder + "/exceptions", "a", encoding="utf-8") as file:  # noqa: PTH123
        file.write(json.dumps(["", type(error).__name__, str(error), ""]) + "\n")


def start() -> None:
    if folder := os.environ.get("GRAPHMIND_PROXY_FOLDER"):
        atexit.register(_tell_crash, folder)
    program = _Program()
    AfterImport(
        {
            "aiohttp": callers.patch_aiohttp,
            "http.client": callers.patch_http_client,
            "httpx": callers.patch_httpx,
            "httpx2": callers.patch_httpx,
            "socket": program.patch_socket,
            "ssl": program.patch_ssl,
            "subprocess": program.patch_subprocess,
            "urllib.request": program.patch_urllib,
            "uvloop": program.patch_uvloop,
        }
    )

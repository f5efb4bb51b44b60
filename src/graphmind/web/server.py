"""Listening on a port."""

import errno
import gc
import socket
from contextlib import suppress
from typing import Literal
from urllib.parse import quote, urlsplit

import uvicorn

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.web.access import Access, is_loopback
from graphmind.web.app import Options, create_app
from graphmind.web.bodies import MAX_BODY_BYTES
from graphmind.web.protocol import Http1Or2
from graphmind.web.viewer.debug import Debugger
from graphmind.workspace import Workspace

# Longer than exporters and proxies keep an idle connection, so that they never write to a closing one.
_IDLE_SECONDS = 120


class Server:
    """Takes its port when it is made, so that a request sent from then on waits and is answered."""

    def __init__(
        self, host: str, port: int, file: str | None, db: str | None, personal: str | Literal[False] | None = False
    ) -> None:
        self.access = Access(host)
        self._socket = _listen(host, port)
        for_team = bool(self.access.token) or not is_loopback(urlsplit(settings.base_url()).hostname or "")
        self.withholds_personal = for_team and personal is not False and bool(settings.personal_path(personal))
        self.workspace = Workspace(file, db, self._socket.getsockname()[1], host, False if for_team else personal)
        # A database that can never work is better refused now than on each request.
        self.workspace.runs.revision()
        self.debugger = Debugger(self.workspace.runs.store, self.workspace.database)

    def owners_link(self, link: str) -> str:
        """A link to the viewer that also signs the browser in. A team's token is never put in one."""
        base, mark, place = link.partition("#")
        return link if self.access.token else f"{base.rstrip('/')}/sign-in?key={quote(self.access.key)}{mark}{place}"

    def run(self, options: Options) -> None:
        config = uvicorn.Config(
            create_app(self.workspace, self.access, self.debugger, options),
            http=Http1Or2,
            # Above "info", where uvicorn would log a WebSocket's address with its token.
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=MAX_BODY_BYTES,
            # Compressing slows the published SDK, which at exit drops the frames that it has not yet sent.
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        # A request makes thousands of short-lived objects and hardly a cycle. Collecting less often saves 4% of intake.
        gc.freeze()
        gc.set_threshold(20_000)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StoreError(
                f"Port {port} is already in use, perhaps by another `graphmind serve`. "
                "Stop that, or choose another with --port."
            ) from None
        raise StoreError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Connections inherit it. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

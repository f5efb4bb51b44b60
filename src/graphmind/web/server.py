"""Listening on a port: for HTTP/1.1, and for the HTTP/2 that gRPC exporters speak."""

import asyncio
import errno
import gc
import socket
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import quote, urlsplit

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.web.access import Access, is_loopback
from graphmind.web.app import Options, create_app
from graphmind.web.bodies import MAX_BODY_BYTES
from graphmind.web.viewer.debug import Debugger
from graphmind.workspace import Workspace

# Longer than exporters and proxies keep an idle connection, so that they never write to a closing one.
_IDLE_SECONDS = 120

_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


class WebServer:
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
    # Connections inherit this option. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Http1Or2(H11Protocol):
    """HTTP/1.1, unless the connection begins as HTTP/2.

    uvicorn's own `http2=True` would give both to zttp, which calls itself not ready for production.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._options = options
        # What has arrived so far. None once it is known to be HTTP/1.1.
        self._start: bytes | None = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._time_silence()

    def data_received(self, data: bytes) -> None:
        if self._start is None:
            super().data_received(data)
        elif (start := self._start + data).startswith(_HTTP2_PREFACE):
            self._switch_to_http2(start)
        elif _HTTP2_PREFACE.startswith(start):
            self._start = start
        else:
            self._start = None
            super().data_received(start)
        self._time_silence()

    def _time_silence(self) -> None:
        """Closes the connection if it stays silent with no request open.

        uvicorn does so only after a reply, and would keep for ever one that sends nothing, or half of its headers.
        """
        self._unset_keepalive_if_required()
        # HTTP/2 and a WebSocket take the connection out of this object's hands.
        if self in self.connections and (self.cycle is None or self.cycle.response_complete):
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def _switch_to_http2(self, start: bytes) -> None:
        # Loaded only now, so that a server without gRPC exporters runs none of it.
        from uvicorn.protocols.http.zttp_h2_impl import ZttpH2Protocol

        self.connections.discard(self)
        http2 = ZttpH2Protocol(**self._options)
        self.transport.set_protocol(http2)
        http2.connection_made(self.transport)
        http2.data_received(start)

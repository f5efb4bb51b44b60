"""Choosing a connection's parser: h11 for HTTP/1.1, and zttp for the HTTP/2 that gRPC exporters speak."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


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

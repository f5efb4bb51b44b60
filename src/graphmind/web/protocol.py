"""Choosing a connection's parser: h11 for HTTP/1.1, and zttp for the HTTP/2 that gRPC exporters speak."""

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

    def data_received(self, data: bytes) -> None:
        if self._start is None:
            super().data_received(data)
            return
        self._start += data
        if self._start.startswith(_HTTP2_PREFACE):
            self._switch_to_http2(self._start)
        elif not _HTTP2_PREFACE.startswith(self._start):
            start, self._start = self._start, None
            super().data_received(start)

    def _switch_to_http2(self, start: bytes) -> None:
        # Loaded only now, so that a server without gRPC exporters runs none of it.
        from uvicorn.protocols.http.zttp_h2_impl import ZttpH2Protocol

        self.connections.discard(self)
        http2 = ZttpH2Protocol(**self._options)
        self.transport.set_protocol(http2)
        http2.connection_made(self.transport)
        http2.data_received(start)

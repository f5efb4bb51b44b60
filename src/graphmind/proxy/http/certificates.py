"""The certificates that the proxy shows a program, and those that it accepts from a server."""

import re
import socket
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import certifi

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
# Apple's systems refuse a server's certificate that lasts much longer.
_LIFETIME = timedelta(days=365)
_RECORD_HEAD = 5
_HELLO_SECONDS = 10


class Hello(NamedTuple):
    """What a client asks for when it begins TLS."""

    server_name: str
    # gRPC and Node's Bedrock client speak nothing else.
    needs_http2: bool


class Roots:
    """The authorities that the user trusts: the usual ones, and those in these files."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = list(dict.fromkeys(files))

    @cached_property
    def pem(self) -> bytes:
        files = [*self._files, ssl.get_default_verify_paths().cafile or "", certifi.where()]
        found: list[bytes] = []
        for file in files:
            # A client that is given a missing file fails or ignores it, so the others need not fail.
            with suppress(OSError):
                found += _CERTIFICATE.findall(Path(file).read_bytes().replace(b"\r", b""))
        return b"\n".join([*dict.fromkeys(found), b""])

    @cached_property
    def context(self) -> ssl.SSLContext:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.pem.decode())
        return context


class Authority:
    """Its key is made for one process, and is never written down."""

    def __init__(self) -> None:
        import trustme

        self._authority = trustme.CA(organization_name="Graphmind", organization_unit_name="Recording", path_length=0)
        self.context_for = lru_cache(maxsize=1024)(self._new_context)

    @property
    def pem(self) -> bytes:
        return self._authority.cert_pem.bytes()

    def read_hello(self, client: socket.socket) -> Hello | None:
        """Returns None if the client's first bytes are no TLS. They stay on the socket."""
        names: list[str | None] = [None]
        context = self._new_context("localhost", ["http/1.1", "h2"])
        context.sni_callback = lambda _connection, name, _context: names.append(name)
        incoming = ssl.MemoryBIO()
        incoming.write(_first_record(client))
        # A handshake whose answer is never sent, so that OpenSSL does the parsing.
        trial = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
        try:
            trial.do_handshake()
        except ssl.SSLWantReadError:
            return Hello(names[-1] or "", trial.selected_alpn_protocol() == "h2")
        except ssl.SSLError:
            pass
        return None

    def _new_context(self, name: str, protocols: Iterable[str] = ("http/1.1",)) -> ssl.SSLContext:
        context, now = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), datetime.now(UTC)
        certificate = self._authority.issue_cert(name, not_before=now - timedelta(days=1), not_after=now + _LIFETIME)
        certificate.configure_cert(context)
        context.set_alpn_protocols(protocols)
        return context


def _first_record(client: socket.socket) -> bytes:
    """Returns the first TLS record without taking it. A long one comes in several packets."""
    deadline = time.monotonic() + _HELLO_SECONDS
    while True:
        data = client.recv(_RECORD_HEAD + 2**16, socket.MSG_PEEK)
        length = _RECORD_HEAD + int.from_bytes(data[3:_RECORD_HEAD])
        if len(data) >= length or time.monotonic() > deadline:
            return data[:length]
        time.sleep(0.001)

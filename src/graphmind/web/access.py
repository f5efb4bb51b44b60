"""Who may do what: the hosts that are answered, the token, and the owner's cookie."""

import hmac
import ipaddress
import os
import re
import secrets
import time
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from graphmind import settings
from graphmind.errors import InputError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
SIGN_IN_SECONDS = 30 * 86400
SECRET_FILE = "viewer-secret"


class Access:
    def __init__(self, host: str) -> None:
        self.token = os.getenv("GRAPHMIND_TOKEN", "").strip()
        if not self.token and not is_loopback(host):
            raise InputError(
                f"--host {host} would let other machines reach this server. "
                "Set GRAPHMIND_TOKEN to a long random secret, which they must then present."
            )
        self._base = urlsplit(settings.base_url())
        # What signing in takes: the team's token, or a secret that only this user can read.
        self.key = self.token or _owners_secret()
        # Browsers send a cookie to every port of a host, so it must not hold the key. Its name differs by key.
        self.cookie_name = f"graphmind-{self._signature('cookie')[:6]}"

    def cookie(self, issued: float) -> str:
        """A cookie that carries its own end, so that a copy of it expires too."""
        expires = str(int(issued) + SIGN_IN_SECONDS)
        return f"{expires}.{self._signature(expires)}"

    def over_tls(self, connection: HTTPConnection) -> bool:
        """Whether the browser reached this server through a proxy with TLS."""
        if origin := connection.headers.get("origin"):
            return origin.startswith("https:")
        return self._base.scheme == "https" and connection.headers.get("host", "").lower() == self._base.netloc.lower()

    def refusal(self, connection: HTTPConnection) -> str | None:
        """Returns why the request is refused, if another site's page may have sent it, as by DNS rebinding."""
        hosts = connection.headers.getlist("host")
        host = hosts[0].lower() if len(hosts) == 1 else ""
        name = match[1] or match[2] if (match := _HOST.fullmatch(host)) else ""
        if not (self.token or is_loopback(name) or name == self._base.hostname):
            return "This Host is not served. Use 127.0.0.1 or localhost, or name the host in GRAPHMIND_BASE_URL."
        for origin in connection.headers.getlist("origin"):
            scheme, _, place = origin.lower().partition("://")
            port = _DEFAULT_PORTS.get(scheme)
            if port is None or place.removesuffix(port) != host.removesuffix(port):
                return "The request's Origin is not this server."
        return None

    def is_key(self, offered: str) -> bool:
        return _same(offered, self.key)

    def signed_in(self, connection: HTTPConnection) -> bool:
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        # The SDKs that dial the WebSocket cannot send headers.
        dialled = connection.scope["type"] == "websocket" and connection.scope["path"] == "/ingest"
        return (
            self._is_valid(connection.cookies.get(self.cookie_name, ""))
            or (scheme.lower() == "bearer" and self.is_key(bearer.strip()))
            or (dialled and self.is_key(connection.query_params.get("token", "")))
        )

    def _is_valid(self, cookie: str) -> bool:
        expires, _, signature = cookie.partition(".")
        return _same(signature, self._signature(expires)) and expires.isdigit() and int(expires) > time.time()

    def _signature(self, text: str) -> str:
        return hmac.new(_bytes(self.key), _bytes(text), "sha256").hexdigest()


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"


def _same(offered: str, wanted: str) -> bool:
    return hmac.compare_digest(_bytes(offered), _bytes(wanted))


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _owners_secret() -> str:
    """Kept between starts, so that an open viewer stays signed in."""
    path = settings.data_folder() / SECRET_FILE
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.chmod(0o600)
        if len(secret := path.read_text("ascii", "ignore").strip()) < 32:
            path.write_text(secret := secrets.token_urlsafe(32))
    except OSError:
        # With no home to write to, as in some containers, the secret lasts for this start.
        return secrets.token_urlsafe(32)
    return secret

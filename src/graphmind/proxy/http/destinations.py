"""Where a request is going, and how it would have got there without Graphmind."""

import ipaddress
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from graphmind.proxy.preload.graphmind_preload.watching import is_local

_PORTS = {"http": 80, "https": 443}


class Destination(Struct, frozen=True):
    scheme: str
    host: str
    port: int
    # The URL of the user's own proxy, if the way leads through one, and the header that signs in to it.
    proxy: str = ""
    proxy_authorization: str = ""
    # The name that the client asked a certificate for, if that is not `host`.
    server_name: str = ""
    # Gives the client's own TLS settings, which only a client in this process can tell.
    tls: Callable[[], ssl.SSLContext] | None = None

    @classmethod
    def of(cls, url: SplitResult) -> Self:
        """Raises ValueError if the URL is no HTTP address."""
        if url.scheme not in _PORTS or not url.hostname or url.port == 0:
            raise ValueError("it is no http:// or https:// address")
        return cls(url.scheme, url.hostname, url.port or _PORTS[url.scheme])

    def through(self, proxy: str, authorization: str = "") -> Self:
        url = proxy if "://" in proxy else f"http://{proxy}"
        return replace(self, proxy=url, proxy_authorization=authorization or basic_authorization(urlsplit(url)))

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        """The address as a URL has it, without the scheme's usual port."""
        return self.address.removesuffix(f":{_PORTS[self.scheme]}")

    @property
    def is_local(self) -> bool:
        return is_local(self.host)


class Hosts:
    """A list of hosts as NO_PROXY has it. A name covers its subdomains, and may have a port. `*` covers all."""

    def __init__(self, patterns: Iterable[str]) -> None:
        entries = (entry.strip().lower() for pattern in patterns for entry in pattern.split(","))
        self._entries = [urlsplit(entry).netloc if "://" in entry else entry for entry in entries if entry]

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __contains__(self, destination: Destination) -> bool:
        return any(_covers(entry, destination) for entry in self._entries)


class UserProxies:
    """The proxies that the user has set for the network, given as `urllib.request.getproxies` gives them."""

    def __init__(self, proxies: Mapping[str, str], is_exempt: Callable[[str], object] = lambda _: False) -> None:
        self._proxies, self._is_exempt = proxies, is_exempt
        self._exceptions = Hosts([proxies.get("no", "")])

    def route(self, destination: Destination) -> Destination:
        """Returns the destination with the proxy that a client would have taken to it."""
        proxy = self._proxies.get(destination.scheme) or self._proxies.get("all")
        if not proxy or destination in self._exceptions or self._is_exempt(destination.host):
            return destination
        return destination.through(proxy)


def basic_authorization(url: SplitResult) -> str:
    """Returns the header's value for the user and password in a URL, or "" if it has none."""
    if url.username is None:
        return ""
    return "Basic " + b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()


def _covers(entry: str, destination: Destination) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(destination.host) in ipaddress.ip_network(entry, strict=False)
    name = entry.lstrip("*.")
    return entry == "*" or any(f".{each}".endswith(f".{name}") for each in (destination.host, destination.address))

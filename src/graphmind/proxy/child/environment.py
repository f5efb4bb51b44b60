"""The variables that bring a program's requests to the proxy, and those that say where they would have gone."""

import os
import shutil
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from graphmind.proxy.http.certificates import Roots
from graphmind.proxy.http.destinations import Destination, UserProxies
from graphmind.proxy.http.server import LOOPBACK, Server

# One that is set is pointed at us, for clients that ignore proxies. One that is not must stay so: setting it would
# overrule a `.env` file or a profile, and some libraries then ask for less.
_BASE_URLS = (
    "OPENAI_BASE_URL OPENAI_API_BASE AZURE_OPENAI_ENDPOINT ANTHROPIC_BASE_URL ANTHROPIC_API_URL ANTHROPIC_API_BASE "
    "GOOGLE_GEMINI_BASE_URL GEMINI_API_BASE GOOGLE_VERTEX_BASE_URL"
).split()
# Where clients take their authorities from. The second kind falls back on the first, so it is changed only if set.
_ROOTS = "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS".split()
_ROOTS += "HTTPLIB2_CA_CERTS CARGO_HTTP_CAINFO DENO_CERT".split()
_ROOTS_IF_SET = "PIP_CERT CODEX_CA_CERTIFICATE NIX_SSL_CERT_FILE CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE".split()
_ROOTS_IF_SET += "npm_config_cafile NPM_CONFIG_CAFILE".split()
# What a recorder inside the program needs, such as `mcp-proxy`.
_FOR_RECORDERS = ("GRAPHMIND_OUTER_RUN", "GRAPHMIND_DB", "GRAPHMIND_RECORDED")
_PRELOAD = Path(__file__).parent.with_name("preload")


def with_dotenv(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables with those that the program may load from the nearest `.env` file."""
    from dotenv import dotenv_values, find_dotenv

    with suppress(OSError, ValueError):
        path = find_dotenv(usecwd=True)
        # It may be a pipe from a password manager, which can be read only once.
        if Path(path).is_file():
            return {name: value for name, value in dotenv_values(path).items() if value} | dict(environment)
    return dict(environment)


def user_proxies(environment: Mapping[str, str]) -> UserProxies:
    # The lower-case names come last, and so win, as they do for clients.
    names = sorted(name for name in environment if name.lower().endswith("_proxy") and name != "GRAPHMIND_PROXY")
    proxies = {name.lower().removesuffix("_proxy"): environment[name] for name in names if environment[name]}
    if proxies or urllib.request.getproxies_environment():
        return UserProxies(proxies)
    # macOS and Windows have settings of their own.
    return UserProxies(urllib.request.getproxies(), urllib.request.proxy_bypass)


def user_roots(environment: Mapping[str, str]) -> Roots:
    return Roots(filter(None, map(environment.get, _ROOTS + _ROOTS_IF_SET)))


def base_urls(server: Server, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns each base URL that is set, pointed at the proxy."""
    pointed = {}
    for name in _BASE_URLS:
        # What is no address is the client's to refuse or to complete.
        with suppress(ValueError):
            Destination.of(url := urlsplit(environment.get(name, "").strip()))
            pointed[name] = server.address_for(url) + url.path
    return pointed


class ProxyFiles:
    """The files that tell a program to trust the proxy. They last until `remove`."""

    _has_model_call = False

    def __init__(self, server: Server) -> None:
        self._server = server
        self.folder = Path(tempfile.mkdtemp(prefix="graphmind-"))
        (self.folder / "authority.pem").write_bytes(server.authority.pem)
        (self.folder / "roots.pem").write_bytes(server.authority.pem + server.roots.pem)

    def note_model_call(self) -> None:
        """Tells an assistant's hooks that its turn is being recorded here, so that they need not record it."""
        if not self._has_model_call:
            self._has_model_call = True
            (self.folder / "has-model-call").touch()

    def traces_set_apart(self) -> list[str]:
        """Returns those of the runs that the program says are its own."""
        runs = self.folder / "runs"
        return runs.read_text("ascii").split() if runs.exists() else []

    @property
    def has_listened(self) -> bool:
        return (self.folder / "listens").exists()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def added_to(self, environment: Mapping[str, str], flags: Sequence[str]) -> dict[str, str]:
        """Returns a program's variables, with those that send its requests through the proxy."""
        server = self._server
        ours = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), server.url)
        roots = _ROOTS + [name for name in _ROOTS_IF_SET if name in environment]
        ours |= dict.fromkeys(roots, str(self.folder / "roots.pem"))
        ours["GRAPHMIND_PROXY_FOLDER"] = str(self.folder)
        ours["PYTHONPATH"] = os.pathsep.join(filter(None, (str(_PRELOAD), environment.get("PYTHONPATH"))))
        preload = f'--require "{(_PRELOAD / "graphmind.cjs").as_posix()}"'
        ours["NODE_OPTIONS"] = f"{preload} {environment.get('NODE_OPTIONS', '')}".strip()
        # The preloads read this: our port and password, some flags, and the variables that a subprocess needs.
        words = [str(server.port), server.password, *flags, *ours, "GRAPHMIND_PROXY", *_FOR_RECORDERS]
        if not server.proxies.route(Destination("http", LOOPBACK, 80)).proxy:
            words.append("loopback")
        ours["GRAPHMIND_PROXY"] = " ".join(words)
        inherited = {name: os.environ[name] for name in _FOR_RECORDERS if name in os.environ}
        environment = {**inherited, **environment}
        # The user's exceptions apply inside the proxy, which must see a local model's calls too.
        return {name: "" if name.lower() == "no_proxy" else value for name, value in environment.items()} | ours

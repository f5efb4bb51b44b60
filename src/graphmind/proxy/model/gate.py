"""Sorting a program's traffic: model calls, other requests to other machines, and what is passed on or kept out."""

import ipaddress
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import msgspec

from graphmind.assistants import ASSISTANTS
from graphmind.providers.api import Api
from graphmind.providers.apis import CHAT, api_at, is_poll
from graphmind.proxy.http.client import Client
from graphmind.proxy.http.destinations import Destination, Hosts
from graphmind.proxy.http.messages import Reply, Request, json_reply, refusal, whole_reply
from graphmind.proxy.http.server import Handler
from graphmind.proxy.http.upstream import UnreachableError
from graphmind.proxy.model.outside import UNREACHABLE, UNREAD
from graphmind.proxy.model.side_calls import is_side_call
from graphmind.record import recorded_tools
from graphmind.record.recorded_tools import ToolMessage

# When one of these cannot be reached, the call is heard all the same, so that its failure is on record.
_PROVIDERS = ("api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com")
# With TLS from the first byte, and a server that speaks first.
_MAIL_PORTS = (465, 993, 995)
_BY_CHOICE = "it was passed with --pass"


class World(Protocol):
    """The other machines, as a replay has them."""

    def lets_through(self, destination: Destination) -> bool:
        """Whether what the recording lacks may really be sent there."""

    def why_not_read(self, destination: Destination) -> str:
        """Returns why the recording could not read its connections there, or ""."""

    def was_unreachable(self, destination: Destination) -> bool:
        """Whether the recording has a failure to connect there that has not yet been given again."""

    def may_have_model(self, destination: Destination) -> bool:
        """Whether the recording may have model calls to this address of this machine."""

    def note_tunnel(self, destination: Destination, why: str) -> None:
        """Is told of a connection that cannot be read, whether it is let through or not."""


class Calls(Protocol):
    """What records calls."""

    def serve_model_call(self, api: Api, request: Request, client: Client) -> None: ...

    def serve_outside_call(self, request: Request, client: Client) -> None: ...

    def note_connection(self, destination: Destination, what: str, why: str) -> None: ...

    def answer_tool(self, question: ToolMessage) -> ToolMessage: ...


class Gate(Handler):
    # The run has ended. What it left running is no longer recorded, but stays shut out after a replay.
    is_over = False

    def __init__(self, calls: Calls, world: World | None, passed: Hosts, say: Callable[[str], None]) -> None:
        self._calls, self._world, self._passed, self._say = calls, world, passed, say
        # By address, why connections could not be read. Only those that the user may not know of.
        self.unread: dict[str, str] = {}
        self._noted: set[str] = set()

    def handle(self, request: Request, client: Client) -> None:
        destination = request.destination
        if request.header("upgrade") and request.method == "GET" and request.header("upgrade") != "h2c":
            return self._upgrade(request, client)
        if destination.host == recorded_tools.HOST:
            request.read()
            question = msgspec.json.decode(request.body, type=ToolMessage)
            return client.send(json_reply(200, self._calls.answer_tool(question)))
        api = _api_of(request)
        if not api and destination.is_local and not is_poll(request.method, request.path):
            return super().handle(request, client)
        if self.is_over or _gives_credentials(destination) or (destination in self._passed):
            if self._world and not (self._world.lets_through(destination)):
                return client.send(_shut_out(destination))
            return super().handle(request, client)
        request.read()
        if api:
            return self._calls.serve_model_call(api, request, client)
        return self._calls.serve_outside_call(request, client)

    def may_reach(self, destination: Destination) -> bool:
        return self._world is None or destination.is_local or self._world.lets_through(destination)

    def why_not_read(self, destination: Destination) -> str:
        if self.is_over:
            return super().why_not_read(destination)
        if destination.port in _MAIL_PORTS:
            return "it is not HTTP"
        if self._world:
            return self._world.why_not_read(destination)
        return _BY_CHOICE if destination in self._passed else ""

    def admits(self, destination: Destination, error: UnreachableError | None) -> bool:
        if self.is_over:
            return error is None and self.may_reach(destination)
        if world := self._world:
            if destination.is_local:
                return error is None or world.may_have_model(destination)
            return not world.was_unreachable(destination)
        if error is None or destination.host in _PROVIDERS:
            return True
        if not (destination.is_local or _gives_credentials(destination)):
            self._calls.note_connection(destination, UNREACHABLE, str(error))
        return False

    def note_tunnel(self, destination: Destination, why: str) -> None:
        if self.is_over or destination.is_local:
            return
        if self._world:
            self._world.note_tunnel(destination, why)
        elif why != _BY_CHOICE and not is_side_call(destination.host, "/"):
            self.unread.setdefault(destination.address, why)
        if destination.address not in self._noted:
            self._noted.add(destination.address)
            self._calls.note_connection(destination, UNREAD, why)

    def note_refusal(self, destination: Destination, why: str) -> None:
        if self._world:
            return self.note_tunnel(destination, why)
        return self._say(
            f"A client refused Graphmind's certificate for {destination.authority}, so its request failed. That host "
            f"is passed on unread from now on. To have that from the start, add --pass {destination.host}."
        )

    def _upgrade(self, request: Request, client: Client) -> None:
        is_to_model = request.path.endswith(("/responses", "/realtime"))
        sender = request.header("originator").lower()
        turns_to_http = any(each.originator and each.originator in sender for each in ASSISTANTS.values())
        if is_to_model and turns_to_http and not self.is_over:
            return client.send(whole_reply(426, b"", []))
        if is_to_model or not request.destination.is_local:
            self.note_tunnel(request.destination, "it is a WebSocket")
            if self._world and not self._world.lets_through(request.destination):
                return client.send(_shut_out(request.destination))
        return super().handle(request, client)


def _api_of(request: Request) -> Api | None:
    """A path is not enough to know a model call by: a tool may post to some other service's `/messages`."""
    if (api := api_at(request.method, request.path)) is None or request.by_base_url:
        return api
    request.read()
    try:
        body = request.content()
    except ValueError:
        body = request.body
    return api if api.is_asked_by(request.path, body) else None


def _gives_credentials(destination: Destination) -> bool:
    """A cloud machine asks a link-local address for its credentials, whose answers must never be stored."""
    with suppress(ValueError):
        return ipaddress.ip_address(destination.host).is_link_local
    return destination.host == "metadata.google.internal"


def _shut_out(destination: Destination) -> Reply:
    return refusal(CHAT.error(400, f"Graphmind does not let a replay reach {destination.authority}."))

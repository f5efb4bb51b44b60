"""What decides the fate of a program's requests and connections."""

from graphmind.proxy.http.client import Client
from graphmind.proxy.http.destinations import Destination
from graphmind.proxy.http.messages import Request
from graphmind.proxy.http.upstream import UnreachableError


class Handler:
    """This one lets all of them through."""

    def handle(self, request: Request, client: Client) -> None:
        try:
            client.send(client.upstream.send(request))
        except UnreachableError as error:
            client.drop(error)

    def may_reach(self, destination: Destination) -> bool:
        """Whether a real connection may be opened before it is known what the client will ask."""
        return True

    def why_not_read(self, destination: Destination) -> str:
        """Returns "" if the connection is to be decrypted."""
        return "nothing is being recorded"

    def admits(self, destination: Destination, error: UnreachableError | None) -> bool:
        """Whether to hear the client out, given what became of the real connection. If not, its connecting fails."""
        return error is None

    def note_tunnel(self, destination: Destination, why: str) -> None:
        """Is told of a connection that cannot be read. It is relayed if it may be, and otherwise closed."""

    def note_refusal(self, destination: Destination, why: str) -> None:
        """Is told that a client refused our certificate, so that its request failed."""

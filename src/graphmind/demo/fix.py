"""The replay that proves the demo's fix."""

import http.client
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from graphmind import settings
from graphmind.demo.agent import MODEL, Message, handle_ticket
from graphmind.demo.shop import Shop
from graphmind.proxy.child import environment
from graphmind.proxy.http.messages import Request, json_reply
from graphmind.proxy.http.server import Server
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.session import Ending, Session, Source
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.recording import load_run
from graphmind.proxy.replay.verdict import conclude
from graphmind.runs.store import Store
from graphmind.text import jsontext


class _ScriptedWhenLive(Player):
    """Where a replay would go on against the real model, the demo's script answers."""

    line: Message

    def source_for(self, call: ModelCall, request: Request) -> Source:
        return super().source_for(call, request) or (lambda: json_reply(200, {"choices": [{"message": self.line}]}))


def replay_with_the_fix(db: str | None, failed_run: str, say: Callable[[str], None]) -> None:
    """Runs the fixed agent through the failed run, and says how it went. The replay is not stored."""
    with closing(Store(settings.database(db))) as store:
        player = _ScriptedWhenLive(load_run(store, failed_run), say, live=True)
    session = Session(None, player.recording.app, player)
    server = Server(environment.user_proxies({}), environment.user_roots({}))
    base_url = urlsplit(server.address_for(urlsplit("http://localhost")))
    session.start(server, {}, say)

    def ask(_step: str, messages: list[Message], line: Message) -> Message:
        player.line = line
        with closing(http.client.HTTPConnection(base_url.netloc)) as connection:
            request = jsontext.encode({"model": MODEL, "messages": messages})
            connection.request("POST", f"{base_url.path}/chat/completions", request)
            answer: Message = jsontext.decode(connection.getresponse().read())["choices"][0]["message"]
        return answer

    try:
        handle_ticket(Shop(orders_version=2, converts_cents=True), ask)
    finally:
        session.stop()
        server.shutdown()
        server.server_close()
    for line in conclude(session, player, Ending(status="ok")).lines:
        say(line)

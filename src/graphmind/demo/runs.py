"""The demo's two runs, the replay that proves the fix, the week before them, and the graph."""

import http.client
import time
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

from graphmind import settings
from graphmind.demo import week
from graphmind.demo.agent import APP, MODEL, Message, RefundLimitError, Shop, handle_ticket, scripted_model, ticket_run
from graphmind.errors import Aborted, InputError, StoreError
from graphmind.proxy.child import environment
from graphmind.proxy.http.messages import Request, json_reply
from graphmind.proxy.http.server import Server
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.ending import Ending
from graphmind.proxy.model.serving import Source
from graphmind.proxy.model.session import ProxySession
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.recording import load_runs
from graphmind.proxy.replay.verdict import conclude
from graphmind.record.process import process
from graphmind.runs.filters import RunFilter
from graphmind.runs.model import batches
from graphmind.runs.store import Store
from graphmind.text import jsontext


def record(db: str | None, failing: bool) -> str:
    """Runs the agent once, and returns the run's id when all of it is stored."""
    process.configure(APP, db, source="demo")
    if (recorder := process.recorder) is None:
        raise InputError("The demo records two runs, which GRAPHMIND_DISABLED forbids. Unset it.")
    with suppress(RefundLimitError, Aborted), ticket_run() as run:
        run.set_output(handle_ticket(Shop(orders_version=2 if failing else 1), scripted_model))
    if not recorder.flush():
        raise StoreError(recorder.trouble)
    process.close()
    return str(run.run_id)


def record_week(db: str | None) -> None:
    """Stores the part of the week that no earlier demo has."""
    with closing(Store(settings.database(db))) as store:
        with store.reading() as reader:
            stored = [run.started for app in week.APPS for run in reader.select(RunFilter(app=app)).page(1)]
        for batch in batches(week.week(time.time_ns(), after=max(stored, default=0)), "demo"):
            store.write(batch)


def sample_graph(folder: Path) -> Path:
    path = folder / "graphmind.json"
    path.write_bytes(files(__package__).joinpath("graph.json").read_bytes())
    return path


class _ScriptedWhenLive(Player):
    """Where a replay would go on against the real model, the demo's script answers."""

    line: Message

    def source_for(self, call: ModelCall, request: Request) -> Source:
        return super().source_for(call, request) or (lambda: json_reply(200, {"choices": [{"message": self.line}]}))


def replay_with_the_fix(db: str | None, failed_run: str, say: Callable[[str], None]) -> None:
    """Runs the fixed agent through the failed run, and says how it went. The replay is not stored."""
    with closing(Store(settings.database(db))) as store:
        player = _ScriptedWhenLive(load_runs(store, [failed_run]), say, live=True)
    session = ProxySession(None, player.recording.app, player)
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

"""A proxy for as long as one agent runs, and the run that its calls make."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct

from graphmind.debugger.model import Point
from graphmind.errors import GraphmindError, InputError
from graphmind.proxy.model import environment
from graphmind.proxy.model.answers import injected_reply
from graphmind.proxy.model.apis import CHAT, api_at
from graphmind.proxy.model.call import ModelCall, without_keys
from graphmind.proxy.model.http.messages import CutOffError, Reply, Request, cut_off, json_reply, refusal
from graphmind.proxy.model.http.server import Client, Server
from graphmind.proxy.model.http.upstream import UnreachableError
from graphmind.proxy.model.tool_calls import InferredCall, ToolCalls
from graphmind.record import outer_run
from graphmind.record.call import Call
from graphmind.record.live import LiveCall, Step
from graphmind.record.process import process
from graphmind.record.recorder import Recorder
from graphmind.record.write_queue import MAX_WAITING_BYTES
from graphmind.redaction import mask_text
from graphmind.runs.model import Failure, Kind, Report, RunUpdate, Status
from graphmind.runs.payloads import jsontext
from graphmind.runs.store import Reader, Store

C = TypeVar("C", bound=Call)
T = TypeVar("T")

NO_CALLS = (
    "No model call came through. Graphmind sets OPENAI_BASE_URL, ANTHROPIC_BASE_URL and GOOGLE_GEMINI_BASE_URL, so it "
    "sees no call from a client that is given its base URL in code or by a .env file that overrides these, that runs "
    "in a container or without this environment, or that uses another API, such as Bedrock's or Vertex AI's."
)
# Makes the reply to one attempt at a call. None stands for dropping the connection.
Source = Callable[[], Reply | None]


class Playback(Protocol):
    """What answers in the upstream's place, from another run."""

    run_id: str

    def source_for(self, call: ModelCall, request: Request) -> Source | None:
        """Returns None to let the call through."""

    def reply_to_other(self, request: Request) -> Reply | None:
        """Returns the reply to a request that is no model call, or None to let it through."""


class Ending(Struct, kw_only=True):
    """How an agent ended."""

    status: Status
    error: Failure | None = None
    # Whether it printed the text that was looked for.
    printed_wanted: bool = False


class Outcomes(NamedTuple):
    # Each after its node's id.
    failures: list[tuple[str, Failure]]
    # The ids of the nodes that have a successful call.
    succeeded: set[str]


class Root(Call):
    replay_of = ""

    def reports(self) -> list[Report]:
        return [*super().reports(), RunUpdate(id=self.run_id, replay_of=self.replay_of)]


class Session:
    """Without a recorder it still passes calls on and replays them. With `keep`, `calls` has those that finished."""

    # The agent was told to stop, so a call that it leaves is no failure.
    interrupted = False
    # Nobody chose the run's app, so a name that the agent gives itself in `graphmind.configure` takes its place.
    app_is_guessed = False
    # The exception of a tool that ended the run, perhaps wrapped in another.
    tool_crash: Failure | None = None

    def __init__(
        self, recorder: Recorder | None, app: str, playback: Playback | None = None, keep: bool = False
    ) -> None:
        self.recorder = recorder
        self.calls: list[ModelCall] = []
        self.call_count = self.other_count = 0
        self._playback, self._keep = playback, keep
        self._kept_items: dict[bytes, object] = {}
        self._keys: set[str] = set()
        self._ids = count(secrets.randbits(62) + 1)
        self.root = Root(secrets.token_hex(16), self._new_id(), None, app, "agent", app)
        self.root.replay_of = playback.run_id if playback else ""
        self._tools = ToolCalls(lambda name: self._new_call(InferredCall, "tool", name), self._finish)
        self._routes = environment.routes(os.environ)
        self.server = Server(self._routes, self._handle)

    def start(self) -> dict[str, str]:
        """Begins the run, and returns the variables that the agent must be given."""
        variables = {route.name: self.server.address_of(route) + route.upstream.path for route in self._routes}
        variables |= environment.proxy_exceptions(os.environ)
        if self.recorder:
            self.recorder.queue.start(self.root)
            variables |= outer_run.variables(self.root, self.app_is_guessed)
            variables["GRAPHMIND_DB"] = str(self.recorder.location)
        return variables

    def end(self, ending: Ending) -> None:
        """Ends the run. The server must have been stopped."""
        # In a run that ended well, a call without a result is how a framework asks for a structured answer.
        if ending.status != "ok":
            self.tool_crash = self._tools.end_unanswered(ending.error)
        if self.app_is_guessed and (app := self.read_stored(lambda reader: reader.run(self.root.run_id).app)):
            self.root.app = self.root.name = app
        self.root.error = ending.error
        self._finish(self.root, ending.status)

    def read_stored(self, read: Callable[[Reader], T]) -> T | None:
        """Reads the database, which also has what the agent recorded itself. None if it cannot be read."""
        if self.recorder and not self.recorder.failing and self.recorder.flush():
            with suppress(GraphmindError), closing(Store(self.recorder.location)) as store, store.reading() as reader:
                return read(reader)
        return None

    def outcomes(self) -> Outcomes:
        """Returns how the run's calls went. Without a database, only those of tools are known."""
        rows = self.read_stored(lambda reader: reader.rows(reader.run(self.root.run_id)))
        if rows is None:
            failures = [(node, Failure(error.name, mask_text(error.message))) for node, error in self._tools.failures]
            return Outcomes(failures, self._tools.succeeded)
        failures = [(row.node, row.meta.error) for row in rows if row.meta.error]
        return Outcomes(failures, {row.node for row in rows if row.status == "ok"})

    def without_keys(self, text: str) -> str:
        """Masks the keys that the agent's requests were sent with."""
        return str(without_keys(text, self._keys, in_error=True))

    def _handle(self, request: Request, client: Client) -> None:
        if (api := api_at(request.method, request.path)) is None:
            self.other_count += 1
            reply = self._playback and self._playback.reply_to_other(request)
            client.send(reply or _forward(request, client, None))
            return
        self.call_count += 1
        call = self._new_call(ModelCall, "llm", "")
        call.read_request(api, request)
        self._keys.update(call.keys)
        with _only_recording():
            self._tools.answered_in(call)
        live = None
        if self.recorder:
            self.recorder.give_way()
            call.is_masked = self.recorder.privacy.masks
            live = LiveCall(self.recorder, call)
            self.recorder.queue.start(call)
        status: Status = "aborted"
        try:
            status = self._serve(call, live, request, client)
        finally:
            self._end_call(live.call if live else call, status)

    def _serve(self, call: ModelCall, live: LiveCall[ModelCall] | None, request: Request, client: Client) -> Status:
        """Takes a call through its breakpoints and attempts, and returns how the last of those went."""
        step = _reach(live, "before", client) if live else "run"
        source = self._playback.source_for(call, request) if self._playback and step == "run" else None
        while step == "run":
            call = live.call if live else call
            reply = source() if source else _forward(request, client, call)
            if reply is None or client.has_left:
                client.close_connection = True
                if self.interrupted or reply is None:
                    return "aborted"
                call.give_up()
                return "error"
            reply = call.watch(reply)
            if not (live and live.is_watched("error" if reply.status >= 400 else "after") and request.rest is None):
                client.send(reply)
                return self._conclude(call, client)
            _read_ahead(reply)
            status = self._conclude(call, client)
            step = _reach(live, "error" if status == "error" else "after", client)
            if step == "pass":
                client.send(reply)
                call.answered = time.time_ns()
                return status
        if step == "abort" or not live:
            client.send(refusal(call.api, "The call was aborted at a Graphmind breakpoint."))
            return "aborted"
        return _inject(live, request, client)

    def _conclude(self, call: ModelCall, client: Client) -> Status:
        with _only_recording():
            return call.conclude(client.has_left)
        return "aborted"

    def _end_call(self, call: ModelCall, status: Status) -> None:
        with _only_recording():
            if status == "ok":
                self._tools.asked_for_in(call)
        # Reading the answer took our time, not the model's.
        self._finish(call, status, at=call.answered if status == "ok" else None)
        if self._keep:
            self._share_items(call)
            self.calls.append(call)

    def _share_items(self, call: ModelCall) -> None:
        """Each request repeats the conversation so far, which would otherwise be kept once for each call."""
        for items in call.fields.values():
            if isinstance(items, list):
                items[:] = [self._kept_items.setdefault(jsontext.encode(item), item) for item in items]

    def _finish(self, call: Call, status: Status, at: int | None = None) -> None:
        if not (recorder := self.recorder):
            call.finished, call.status = time.time_ns(), status
            return
        # A full queue would drop the call.
        if recorder.queue.queued - recorder.queue.cleared > MAX_WAITING_BYTES // 2 and not recorder.failing:
            recorder.flush()
        recorder.finish(call, status, at)

    def _new_call(self, sort: type[C], kind: Kind, name: str) -> C:
        return sort(self.root.trace, self._new_id(), self.root, self.root.app, kind, name)

    def _new_id(self) -> str:
        return f"{next(self._ids):016x}"


def _forward(request: Request, client: Client, call: ModelCall | None) -> Reply:
    try:
        return client.upstream.send(request, readable=call is not None)
    except UnreachableError as error:
        return json_reply(502, (call.api if call else CHAT).error(502, str(error)))


def _reach(live: LiveCall[ModelCall], point: Point, client: Client) -> Step:
    client.on_leaving = live.release
    step = live.reach(point)
    if step is None and client.has_left:
        live.release()
    step = step or live.wait()
    return "abort" if client.has_left and step == "run" else step


def _inject(live: LiveCall[ModelCall], request: Request, client: Client) -> Status:
    call = live.call
    try:
        reply = injected_reply(live.decision.output, call, request)
    except InputError as error:
        call.error = Failure("BadInjection", str(error))
        client.send(refusal(call.api, str(error)))
        return "error"
    call.inject(reply)
    client.send(reply)
    return "ok"


def _read_ahead(reply: Reply) -> None:
    """Reads all of a reply, which can then still be sent as it came."""
    chunks: list[bytes] = []
    try:
        for chunk in reply.chunks:
            chunks.append(chunk)
        reply.chunks = chunks
    except CutOffError as error:
        reply.chunks = cut_off(chunks, str(error))


@contextmanager
def _only_recording() -> Iterator[None]:
    """A fault in recording must not reach the agent."""
    try:
        yield
    except Exception as error:
        process.fault(error)

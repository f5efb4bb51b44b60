"""A proxy for as long as one agent runs, and the run that its calls make."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct, field

from graphmind.debugger.model import Point
from graphmind.errors import GraphmindError, InputError
from graphmind.providers.api import Api
from graphmind.proxy.http.client import Client
from graphmind.proxy.http.destinations import Destination, Hosts
from graphmind.proxy.http.messages import CutOffError, Reply, Request, cut_off, json_reply, refusal
from graphmind.proxy.http.server import Server
from graphmind.proxy.http.upstream import UnreachableError
from graphmind.proxy.model.answers import injected_reply
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.credentials import KEY_VARIABLES, PLACEHOLDER_KEY, KeyVariables, keys_in
from graphmind.proxy.model.gate import Gate, World
from graphmind.proxy.model.outside import UNREAD, OutsideCall
from graphmind.proxy.model.proxied import ProxiedCall
from graphmind.proxy.model.tool_calls import InferredCall, ToolCalls
from graphmind.record import outer_run
from graphmind.record.call import Call
from graphmind.record.live import LiveCall, Step
from graphmind.record.process import process
from graphmind.record.recorder import Recorder
from graphmind.record.write_queue import MAX_WAITING_BYTES
from graphmind.redaction import mask_text
from graphmind.redaction.known import KnownSecrets
from graphmind.runs.model import Execution, Failure, Kind, Report, RunUpdate, Status
from graphmind.runs.payloads.privacy import is_masking_on
from graphmind.runs.store import Reader, Store
from graphmind.text import jsontext

C = TypeVar("C", bound=Call)
P = TypeVar("P", bound=ProxiedCall)
T = TypeVar("T")

NO_CALLS = (
    "No model call came through. Graphmind sees none from a program that runs in a container, or whose client ignores "
    "HTTPS_PROXY, as Java's do. For such a client, set its base URL variable, such as OPENAI_BASE_URL."
)
# In seconds: how long a call that is under way at the end may go on, and how long one that is over may take to read.
_LAST_MOMENT, _READING = 0.5, 10
# Makes the reply to one attempt at a call. None stands for dropping the connection.
Source = Callable[[], Reply | None]


class Playback(Protocol):
    """What answers in the upstream's place, from another run."""

    run_id: str

    @property
    def world(self) -> World: ...

    def source_for(self, call: ModelCall, request: Request) -> Source | None:
        """Returns None to let the call through."""

    def source_for_outside(self, call: OutsideCall, request: Request, in_tool: bool) -> Source | None:
        """Returns None to let the request through."""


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
    keys: KeyVariables

    def execution(self) -> Execution:
        execution = super().execution()
        if self.keys.found:
            execution.attributes = {KEY_VARIABLES: self.keys.found.copy()}
        return execution

    def reports(self) -> list[Report]:
        return [*super().reports(), RunUpdate(id=self.run_id, replay_of=self.replay_of)]


class _UnderWay(Struct):
    # Gives its latest attempt.
    call: Callable[[], ProxiedCall]
    ending: threading.Lock = field(default_factory=threading.Lock)
    ended: threading.Event = field(default_factory=threading.Event)


class Session:
    """Without a recorder it still passes calls on and replays them. With `keep`, `calls` has those that finished."""

    # The agent was told to stop, so a call that it leaves is no failure.
    interrupted = False
    # Nobody chose the run's app, so a name that the agent gives itself in `graphmind.configure` takes its place.
    app_is_guessed = False
    # The exception of a tool that ended the run, perhaps wrapped in another.
    tool_crash: Failure | None = None
    on_model_call: Callable[[], object] | None = None

    def __init__(
        self, recorder: Recorder | None, app: str, playback: Playback | None = None, keep: bool = False
    ) -> None:
        self.recorder = recorder
        self.calls: list[ProxiedCall] = []
        self.call_count = self.other_count = 0
        self.secrets = KnownSecrets()
        self._playback, self._keep = playback, keep
        self._kept_items: dict[bytes, object] = {}
        self._under_way: dict[Client, _UnderWay] = {}
        self._is_masked = recorder.privacy.masks if recorder else is_masking_on()
        self._ids = count(secrets.randbits(62) + 1)
        self.root = Root(secrets.token_hex(16), self._new_id(), None, app, "agent", app)
        self.root.replay_of = playback.run_id if playback else ""
        self.root.keys = KeyVariables({})
        self._tools = ToolCalls(self._new_tool_call, self._finish)

    def start(
        self, server: Server, variables: Mapping[str, str], say: Callable[[str], None], passed: Hosts | None = None
    ) -> dict[str, str]:
        """Begins the run, for an agent with these variables. Returns those that make its own calls join the run."""
        world = self._playback.world if self._playback else None
        self.gate = server.handler = Gate(self, world, passed or Hosts([]), say)
        self.root.keys = KeyVariables(variables)
        self.learn_secrets(variables)
        if self._playback:
            self.secrets.add(PLACEHOLDER_KEY)
        # A client may quote our addresses in an error, and they are new each time.
        for base_url in server.base_urls.values():
            self.secrets.add(server.address_for(base_url), f"{base_url.scheme}://{Destination.of(base_url).authority}")
        self.secrets.add(server.url, "http://graphmind")
        self.secrets.add(server.password)
        if not self.recorder:
            return {}
        self.recorder.queue.start(self.root)
        return outer_run.variables(self.root, self.app_is_guessed) | {"GRAPHMIND_DB": str(self.recorder.location)}

    def learn_secrets(self, variables: Mapping[str, str]) -> None:
        if self._is_masked:
            self.secrets.add_variables(variables)

    def stop(self) -> None:
        """Stops recording. A call that is still under way goes on, and is stored as far as it has got."""
        self.gate.is_over = True
        deadline = time.monotonic() + _LAST_MOMENT
        for client, under_way in list(self._under_way.items()):
            if not under_way.ended.wait(deadline - time.monotonic()) and (client.has_left or under_way.call().is_whole):
                under_way.ended.wait(_READING)
            self._end_call(client, under_way, "aborted")

    def end(self, ending: Ending) -> None:
        """Ends the run, after `stop`."""
        ending.error = ending.error and self.masked(ending.error)
        # In a run that ended well, a call without a result is how a framework asks for a structured answer.
        if ending.status != "ok":
            self.tool_crash = self._tools.end_unanswered(ending.error)
        else:
            self._tools.end_makers()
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

        def read(reader: Reader) -> Outcomes:
            rows = reader.rows(run := reader.run(self.root.run_id))
            # A row has only the start of an error.
            failed = reader.executions(run, [row for row in rows if row.meta.error])
            failures = [(each.node_id, each.error) for each in failed if each.error]
            return Outcomes(failures, {row.node for row in rows if row.status == "ok"})

        failures = [(node, self.masked(error)) for node, error in self._tools.failures]
        return self.read_stored(read) or Outcomes(failures, self._tools.succeeded)

    def masked(self, error: Failure) -> Failure:
        """Returns an error as it is stored."""
        texts = [self.secrets.masked_text(text, in_error=True) for text in (error.message, error.stack)]
        return Failure(error.name, *(map(mask_text, texts) if self._is_masked else texts))

    def serve_model_call(self, api: Api, request: Request, client: Client) -> None:
        self.call_count += 1
        if self.on_model_call:
            with _only_recording():
                self.on_model_call()
        call = self._new_proxied_call(ModelCall, "llm", request)
        call.read_request(api, request)
        with _only_recording():
            self._tools.answered_in(call)
        live = LiveCall(self.recorder, call) if self.recorder else None
        if self.recorder:
            self.recorder.queue.start(call)
        under_way = self._under_way[client] = _UnderWay(lambda: live.call if live else call)
        status: Status = "aborted"
        try:
            status = self._serve(call, live, request, client)
        finally:
            self._end_call(client, under_way, status)

    def serve_outside_call(self, request: Request, client: Client) -> None:
        call = self._new_proxied_call(OutsideCall, "custom", request)
        call.read_request(request)
        self.other_count += not call.is_side_call
        in_tool = not call.is_side_call and self._put_under_its_tool(call, request.caller)
        under_way = self._under_way[client] = _UnderWay(lambda: call)
        try:
            source = self._playback and self._playback.source_for_outside(call, request, in_tool)
            reply = source() if source else client.upstream.send(request, readable=True)
            client.send(call.watch(reply)) if reply else client.drop()
        except UnreachableError as error:
            call.trouble = str(error)
            client.drop(error)
        finally:
            self._end_call(client, under_way, call.conclude())

    def note_connection(self, destination: Destination, what: str, why: str) -> None:
        call = self._new_proxied_call(OutsideCall, "custom")
        call.note_connection(destination, what, why)
        if not call.is_side_call:
            self._put_under_its_tool(call, "")
        self._finish(call, "ok" if what == UNREAD else "aborted")
        if self._keep:
            self.calls.append(call)

    def _new_proxied_call(self, sort: type[P], kind: Kind, request: Request | None = None) -> P:
        if self.recorder:
            self.recorder.give_way()
        call = self._new_call(sort, kind, "")
        call.secrets, call.is_masked = self.secrets, self._is_masked
        if request:
            for key in (keys := keys_in(request, is_model_call=kind == "llm")):
                self.secrets.add_key(key)
            self.root.keys.note(request, keys, is_model_call=kind == "llm")
        return call

    def _put_under_its_tool(self, call: OutsideCall, caller: str) -> bool:
        """Returns whether any tool is at work, even if it is not known which one made the call."""
        if caller:
            call.parent_id = caller
            return True
        # The agent may be quicker than we are at reading the answer that asked for the tool.
        for under_way in list(self._under_way.values()):
            if isinstance(other := under_way.call(), ModelCall) and other.is_whole:
                under_way.ended.wait(_LAST_MOMENT)
        if tool := self._tools.maker_of(call.input):
            call.parent, tool.has_children = tool, True
        return self._tools.is_any_waiting

    def _serve(self, call: ModelCall, live: LiveCall[ModelCall] | None, request: Request, client: Client) -> Status:
        """Takes a call through its breakpoints and attempts, and returns how the last of those went."""
        step = _reach(live, "before", client) if live else "run"
        source = self._playback.source_for(call, request) if self._playback and step == "run" else None
        while step == "run":
            call = live.call if live else call
            reply = source() if source else _forward(request, client, call)
            if reply is None or client.has_left:
                client.drop()
                if self.interrupted or reply is None:
                    return "aborted"
                call.give_up()
                return "error"
            reply = call.watch(reply)
            if not (live and live.is_watched("error" if reply.status >= 400 else "after")):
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
            client.send(refusal(call.api.error(400, "The call was aborted at a Graphmind breakpoint.")))
            return "aborted"
        return _inject(live, request, client)

    def _conclude(self, call: ModelCall, client: Client) -> Status:
        with _only_recording():
            return call.conclude(client.has_left)
        return "aborted"

    def _end_call(self, client: Client, under_way: _UnderWay, status: Status) -> None:
        """Of its own thread and the one that stops the session, the first to come ends it."""
        if not under_way.ending.acquire(blocking=False):
            under_way.ended.wait(_READING)
            return
        call = under_way.call()
        try:
            with _only_recording():
                if isinstance(call, ModelCall) and status == "ok":
                    self._tools.asked_for_in(call)
            # Reading the answer took our time, not the model's.
            self._finish(call, status, at=call.answered if status == "ok" else None)
            if self._keep:
                if isinstance(call, ModelCall):
                    self._share_items(call)
                self.calls.append(call)
        finally:
            self._under_way.pop(client, None)
            under_way.ended.set()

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

    def _new_tool_call(self, name: str) -> InferredCall:
        call = self._new_call(InferredCall, "tool", name)
        call.secrets = self.secrets
        return call

    def _new_call(self, sort: type[C], kind: Kind, name: str) -> C:
        return sort(self.root.trace, self._new_id(), self.root, self.root.app, kind, name)

    def _new_id(self) -> str:
        return f"{next(self._ids):016x}"


def _forward(request: Request, client: Client, call: ModelCall) -> Reply:
    try:
        return client.upstream.send(request, readable=True)
    except UnreachableError as error:
        return json_reply(502, call.api.error(502, str(error)))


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
        client.send(refusal(call.api.error(400, str(error))))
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

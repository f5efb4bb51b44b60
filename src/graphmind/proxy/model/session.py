"""A proxy for as long as one agent runs, and the run that its calls make."""

import re
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec import Struct, field

from graphmind.errors import GraphmindError
from graphmind.failures.identity import is_same
from graphmind.failures.tracebacks import Cause
from graphmind.providers.api import Api
from graphmind.proxy.http.client import Client
from graphmind.proxy.http.destinations import Destination, Hosts
from graphmind.proxy.http.messages import Request
from graphmind.proxy.http.server import Server
from graphmind.proxy.http.upstream import UnreachableError
from graphmind.proxy.model.background import BackgroundAnswers
from graphmind.proxy.model.call import ModelCall, share_items
from graphmind.proxy.model.credentials import KEY_VARIABLES, PLACEHOLDER_KEY, KeyVariables, keys_in
from graphmind.proxy.model.ending import Ending
from graphmind.proxy.model.exceptions import LOGGED, ProgramExceptions
from graphmind.proxy.model.gate import Gate
from graphmind.proxy.model.logged import LoggedFailures, latest_failures
from graphmind.proxy.model.outside import UNREAD, OutsideCall
from graphmind.proxy.model.proxied import WORKING_FOLDER, ProxiedCall, error_without
from graphmind.proxy.model.service import InnerRuns
from graphmind.proxy.model.serving import Playback, only_recording, serve
from graphmind.proxy.model.side_calls import is_side_call
from graphmind.proxy.model.tool_calls import InferredCall, ToolCalls
from graphmind.record import outer_run, recorded_tools
from graphmind.record.call import Call
from graphmind.record.live import LiveCall
from graphmind.record.recorded_tools import ToolLink, ToolMessage
from graphmind.record.recorder import Recorder
from graphmind.record.write_queue import MAX_WAITING_BYTES
from graphmind.redaction import mask_text
from graphmind.redaction.known import KnownSecrets
from graphmind.runs.model import COMMAND_LABEL, Failure, Kind, Report, RunUpdate, Status, batches
from graphmind.runs.store import Reader, Store
from graphmind.settings import is_masking_on
from graphmind.text import jsontext

C = TypeVar("C", bound=Call)
P = TypeVar("P", bound=ProxiedCall)
T = TypeVar("T")

# In seconds: how long a call that is under way at the end may go on, and how long one that is over may take to read.
_LAST_MOMENT, _READING = 0.5, 10
_MOST_TOLD = 10_000
_CALLER = re.compile(r"(?P<trace>[0-9a-f]{32})/(?P<call>[0-9a-f]{16})/(?P<top>[0-9a-f]{16})(?P<agent>/agent)?")


class Root(Call):
    replay_of = ""

    def reports(self) -> list[Report]:
        return [*super().reports(), RunUpdate(id=self.run_id, replay_of=self.replay_of)]


class _UnderWay(Struct):
    # Gives its latest attempt.
    call: Callable[[], ProxiedCall]
    tools: ToolCalls
    ending: threading.Lock = field(default_factory=threading.Lock)
    ended: threading.Event = field(default_factory=threading.Event)


class ProxySession:
    """Without a recorder it still passes calls on and replays them. With `keep`, `calls` has those that finished."""

    interrupted = False
    # Nobody chose the run's app, so a name that the agent gives itself in `graphmind.configure` takes its place.
    app_is_guessed = False
    # The exception of a tool that ended the run, perhaps wrapped in another.
    tool_crash: Failure | None = None
    # Whether a run that the agent begins itself stays a run of its own.
    splits = False
    on_model_call: Callable[[], object] | None = None

    def __init__(
        self,
        recorder: Recorder | None,
        app: str,
        playback: Playback | None = None,
        keep: bool = False,
        recorded: Sequence[str] = (),
    ) -> None:
        self.recorder = recorder
        self.calls: list[Call] = []
        # The tools whose calls are answered from a recording, or kept for one.
        self.recorded = list(recorded)
        self.call_count = self.other_count = 0
        self.secrets, self.folder = KnownSecrets(), str(Path.cwd())
        self.playback, self._keep = playback, keep
        self._kept_items: dict[bytes, object] = {}
        self._under_way: dict[Client, _UnderWay] = {}
        self._is_masked = recorder.privacy.masks if recorder else is_masking_on()
        self._ids = count(secrets.randbits(62) + 1)
        self.root = Root(secrets.token_hex(16), self._new_id(), None, app, "agent", app)
        self.root.replay_of = playback.run_id if playback else ""
        self._keys, self._has_begun = KeyVariables({}), False
        self.exceptions = ProgramExceptions(self._add_logged)
        self._logged = LoggedFailures(lambda: (self.tools, *self.inner_runs.open_tools), self._store_logged)
        new_tools = partial(ToolCalls, self._new_tool_call, self._finish, self.exceptions)
        self.tools, self.inner_runs = new_tools(), InnerRuns(new_tools, self.read_stored)
        # For each run, the key variables that its calls have told of.
        self._told: dict[str, dict[str, bool]] = {}
        self._background = BackgroundAnswers(self._finish)

    def start(
        self, server: Server, variables: Mapping[str, str], say: Callable[[str], None], passed: Hosts | None = None
    ) -> dict[str, str]:
        """Begins the run, for an agent with these variables. Returns those that make its own calls join the run."""
        world = self.playback.world if self.playback else None
        self.gate = server.handler = Gate(self, world, passed or Hosts([]), say)
        self._keys = KeyVariables(variables)
        self.learn_secrets(variables)
        if self.playback:
            self.secrets.add(PLACEHOLDER_KEY)
        # A client may quote our addresses in an error, and they are new each time.
        for base_url in server.base_urls.values():
            self.secrets.add(server.address_for(base_url), f"{base_url.scheme}://{Destination.of(base_url).authority}")
        self.secrets.add(server.url, "http://graphmind")
        self.secrets.add(server.password)
        given = {}
        if self.recorded:
            path = urlsplit(server.address_for(urlsplit(f"http://{recorded_tools.HOST}"))).path
            given[recorded_tools.VARIABLE] = jsontext.text(ToolLink(server.port, path, self.recorded))
        if self.recorder:
            given |= outer_run.variables(self.root, self.app_is_guessed) | {"GRAPHMIND_DB": str(self.recorder.location)}
        # A service's own run is stored only if something happens outside its requests.
        if not self.splits:
            self._begin()
        return given

    def _begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            if self.recorder:
                self.recorder.queue.start(self.root)

    def learn_secrets(self, variables: Mapping[str, str]) -> None:
        if self._is_masked:
            self.secrets.add_variables(variables)

    def stop(self) -> None:
        """Stops recording. A call that is still under way goes on, and is stored as far as it has got."""
        self.gate.is_over = True
        self.exceptions.stop()
        deadline = time.monotonic() + _LAST_MOMENT
        for client, under_way in list(self._under_way.items()):
            if not under_way.ended.wait(deadline - time.monotonic()) and (client.has_left or under_way.call().is_whole):
                under_way.ended.wait(_READING)
            self._end_call(client, under_way, "aborted")
        self._background.end_all()

    def end(self, ending: Ending) -> list[str]:
        """Ends the run, after `stop`. Returns the ids of the runs that were made, the command's own last."""
        ending.error = ending.error and self.masked(ending.error)
        self.exceptions.report()
        # In a run that ended well, a call without a result is how a framework asks for a structured answer.
        if ending.status != "ok":
            self.tool_crash = self.tools.end_unanswered(ending.error)
        else:
            self.tools.end_makers()
        errors = self.inner_runs.end(ending.status)
        app = self.read_stored(lambda reader: reader.run(self.root.run_id).app) if self.splits else None
        is_explained = ending.error is None or any(is_same(ending.error, error) for error in errors)
        run_ids = self.inner_runs.ids
        if self._has_begun or app is not None or not (run_ids and is_explained):
            if self.app_is_guessed and app:
                self.root.app = self.root.name = app
            self.root.error = ending.error
            self._finish(self.root, ending.status)
            run_ids.append(self.root.run_id)
        if len(run_ids) > 1 and self.recorder and self.recorder.flush():
            updates = [RunUpdate(id=id, labels={COMMAND_LABEL: self.root.run_id}) for id in run_ids]
            with suppress(GraphmindError), closing(Store(self.recorder.location)) as store:
                store.write_all(batches(updates, "live"))
        return run_ids

    def _add_logged(self, logged: list[tuple[int, Cause]]) -> None:
        with only_recording():
            known = self.read_stored(lambda reader: latest_failures(reader, self.root.run_id, self.inner_runs.ids))
            self._logged.add([(at, self.masked(Failure(*cause))) for at, cause in logged], known or [])

    def _store_logged(self, at: int, error: Failure) -> None:
        call = self._new_call(Call, "custom", LOGGED)
        call.started, call.error = at, error
        self._begin()
        self._finish(call, "error", at)

    def read_stored(self, read: Callable[[Reader], T]) -> T | None:
        """Reads the database, which also has what the agent recorded itself. None if it cannot be read."""
        if self.recorder and not self.recorder.failing and self.recorder.flush():
            with suppress(GraphmindError), closing(Store(self.recorder.location)) as store, store.reading() as reader:
                return read(reader)
        return None

    def masked(self, error: Failure) -> Failure:
        """Returns an error as it is stored."""
        error = error_without(self.secrets, error)
        return Failure(error.name, mask_text(error.message), mask_text(error.stack)) if self._is_masked else error

    def serve_model_call(self, api: Api, request: Request, client: Client) -> None:
        self.call_count += 1
        if self.on_model_call:
            with only_recording():
                self.on_model_call()
        call, tools = self._new_proxied_call(ModelCall, "llm", request)
        call.read_request(api, request)
        with only_recording():
            tools.answered_in(call)
        live = LiveCall(self.recorder, call) if self.recorder else None
        if self.recorder:
            self.recorder.queue.start(call)
        under_way = self._under_way[client] = _UnderWay(lambda: live.call if live else call, tools)
        status: Status = "aborted"
        try:
            status = serve(call, live, request, client, self)
        finally:
            self._end_call(client, under_way, status)

    def serve_outside_call(self, request: Request, client: Client) -> None:
        call, tools = self._new_proxied_call(OutsideCall, "custom", request)
        call.read_request(request)
        self.other_count += not call.is_side_call
        in_tool = not call.is_side_call and self._put_under_its_tool(call, tools)
        under_way = self._under_way[client] = _UnderWay(lambda: call, tools)
        try:
            source = self.playback and self.playback.source_for_outside(call, request, in_tool)
            reply = source() if source else client.upstream.send(request, readable=True)
            client.send(call.watch(reply)) if reply else client.drop()
        except UnreachableError as error:
            call.trouble = str(error)
            client.drop(error)
        finally:
            with only_recording():
                if call.is_whole and request.method == "GET":
                    self._wait_for_reading()
                    self._background.note_poll(request.path.rpartition("/")[2], call)
            self._end_call(client, under_way, call.conclude())

    def answer_tool(self, question: ToolMessage) -> ToolMessage:
        if not question.has_run:
            return self.playback.answer_tool(question) if self.playback else ToolMessage(must_run=True)
        # The agent's own recorder stores it in the run. This is for a test's file.
        call = self._new_call(Call, "tool", question.tool)
        call.input, call.output = self.secrets.masked([question.input, question.output])
        call.id, call.finished = question.call_id or call.id, time.time_ns()
        call.error, call.status = question.error and self.masked(question.error), "error" if question.error else "ok"
        if self._keep:
            self.calls.append(call)
        return ToolMessage()

    def note_connection(self, destination: Destination, what: str, why: str) -> None:
        call, tools = self._new_proxied_call(OutsideCall, "custom")
        call.note_connection(destination, what, why)
        if not call.is_side_call:
            self._begin()
            self._put_under_its_tool(call, tools)
        self._finish(call, "ok" if what == UNREAD else "aborted")
        if self._keep:
            self.calls.append(call)

    def _new_proxied_call(self, sort: type[P], kind: Kind, request: Request | None = None) -> tuple[P, ToolCalls]:
        """Returns the call, in the run that it belongs to, and that run's tool calls."""
        if self.recorder:
            self.recorder.give_way()
        call, tools = self._new_call(sort, kind, ""), self.tools
        call.secrets, call.is_masked = self.secrets, self._is_masked
        found = request and _CALLER.fullmatch(request.caller)
        if found and (found["trace"] == self.root.trace or self.splits):
            call.trace, call.parent, call.remote_parent = found["trace"], None, found["call"]
            is_apart = call.trace != self.root.trace
            # A replay keeps a `run` block inside its own run, and the block's tool calls must stay in the block.
            call.top = found["top"] if is_apart or found["agent"] else ""
            tools = self.inner_runs.tools_of(call.run_id) if is_apart else tools
        if request:
            for key in (keys := keys_in(request, is_model_call=kind == "llm")):
                self.secrets.add_key(key)
            self._keys.note(request, keys, is_model_call=kind == "llm")
        if request is None or is_side_call(request.host, request.path):
            return call, tools
        if call.trace == self.root.trace:
            self._begin()
        # Any run can be replayed alone, so each is told what a replay needs.
        if self._told.get(call.trace) != self._keys.found:
            if len(self._told) > _MOST_TOLD:
                self._told.clear()  # Telling a run twice does no harm.
            told = self._told[call.trace] = self._keys.found.copy()
            call.for_replay = {KEY_VARIABLES: told, WORKING_FOLDER: self.folder}
        return call, tools

    def _put_under_its_tool(self, call: OutsideCall, tools: ToolCalls) -> bool:
        """Returns whether any tool is at work, even if it is not known which one made the call."""
        if call.remote_parent not in ("", call.top):
            return True
        self._wait_for_reading()
        if tool := tools.maker_of(call.input):
            call.parent, call.remote_parent, tool.has_children = tool, "", True
        return tools.is_any_waiting

    def _wait_for_reading(self) -> None:
        """The agent may act on a model's answer before we have read it."""
        for under_way in list(self._under_way.values()):
            if isinstance(call := under_way.call(), ModelCall) and call.is_whole:
                under_way.ended.wait(_LAST_MOMENT)

    def _end_call(self, client: Client, under_way: _UnderWay, status: Status) -> None:
        """Of its own thread and the one that stops the session, the first to come ends it."""
        if not under_way.ending.acquire(blocking=False):
            under_way.ended.wait(_READING)
            return
        call = under_way.call()
        try:
            id = ""
            with only_recording():
                if isinstance(call, ModelCall) and status == "ok" and not (id := call.pending_id):
                    under_way.tools.asked_for_in(call)
            if id and isinstance(call, ModelCall):
                self._background.wait_for(id, call, under_way.tools)
            else:
                # Reading the answer took our time, not the model's.
                self._finish(call, status, at=call.answered if status == "ok" else None)
            if self._keep:
                share_items(call.input, self._kept_items)
                self.calls.append(call)
        finally:
            self._under_way.pop(client, None)
            under_way.ended.set()

    def _finish(self, call: Call, status: Status, at: int | None = None) -> None:
        if not (recorder := self.recorder):
            call.finished, call.status = time.time_ns(), status
            return
        # A library's telemetry is no reason for a service to have a run besides those of its requests.
        if isinstance(call, OutsideCall) and call.is_side_call and not (self._has_begun or call.top):
            return
        # A full queue would drop the call.
        if recorder.queue.queued - recorder.queue.cleared > MAX_WAITING_BYTES // 2 and not recorder.failing:
            recorder.flush()
        recorder.finish(call, status, at)

    def _new_tool_call(self, name: str, asked_in: ModelCall) -> InferredCall:
        call = self._new_call(InferredCall, "tool", name)
        if asked_in.top:
            call.trace, call.parent, call.remote_parent = asked_in.trace, None, asked_in.top
        call.secrets = self.secrets
        return call

    def _new_call(self, sort: type[C], kind: Kind, name: str) -> C:
        return sort(self.root.trace, self._new_id(), self.root, self.root.app, kind, name)

    def _new_id(self) -> str:
        return f"{next(self._ids):016x}"

"""One call while it is being recorded. Its own thread changes it, and the recorder's thread reads it."""

import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Self

from graphmind.failures.tracebacks import INTERRUPTS
from graphmind.providers.responses import ResponseMetadata
from graphmind.providers.usage import Usage, with_billing_of
from graphmind.record.snapshot import as_json, cut, snapshot
from graphmind.record.stack import failure
from graphmind.runs.model import OWN_REPORTER, Execution, Failure, Kind, Labels, Report, RunUpdate, Status
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES

# What a call takes in memory besides its payloads.
_OVERHEAD = 600


class Call:
    # Most calls leave these as they are, and so pay nothing for them.
    status: Status = "running"
    finished: int | None = None
    output: Any = None
    error: Failure | None = None
    model = ""
    usage: Usage | None = None
    # Set by `LiveCall`. See `Execution` for their meaning.
    pausable = injected = released_undecided = aborted_by_user = False
    attempt = held = 0
    # Set on a run's root.
    run_name = ""
    names_app = False
    conversation = user = ""
    labels: Labels | None = None
    # The id of a parent that is not recorded in this process.
    remote_parent = ""
    # The OpenTelemetry span that was current when it began.
    beneath = 0
    has_children = False
    # For the recorder: whether the call has changed, when it may next be written, and its place in the queue.
    changed = True
    due = 0.0
    offset = 0
    _pieces: list[Any] | None = None
    _room = MAX_PAYLOAD_BYTES
    _first_piece_after: int | None = None
    # The call's own output, after another was injected. A model has used its tokens all the same.
    _replaced: Any = None
    _streamed: ResponseMetadata | None = None
    _pauses = 0
    _paused_since = 0

    def __init__(self, trace: str, id: str, parent: "Call | None", app: str, kind: Kind, name: str) -> None:
        self.trace = trace
        self.id = id
        self.parent = parent
        self.app = app
        self.kind = kind
        self.name = name
        self.input: Any = None
        self.size = _OVERHEAD
        self.started = time.time_ns()
        if parent:
            parent.has_children = True

    @property
    def run_id(self) -> str:
        return f"run_{self.trace}"

    @property
    def has_streamed(self) -> bool:
        return self._pieces is not None

    @property
    def paused_since(self) -> int | None:
        """Since when it, or a call inside it, has been paused. None if none is."""
        return self._paused_since if self._pauses else None

    def lineage(self) -> Iterator["Call"]:
        """Yields the call and then its ancestors."""
        call: Call | None = self
        while call:
            yield call
            call = call.parent

    def set_input(self, value: object) -> None:
        self.input, size = snapshot(value)
        self.size += size

    def set_output(self, value: object) -> None:
        if self.injected:
            self._replaced = self.output
        self.output, size = snapshot(value)
        self.size += size
        if self._pieces is not None:
            self._pieces, self._room = None, MAX_PAYLOAD_BYTES
        self.changed = True

    def add_output(self, value: object) -> None:
        """Appends a piece of a stream. Pieces that are all text read as one text."""
        if self._room > 0:
            piece, size = snapshot(value, self._room)
            if self._pieces is None:
                self._pieces, self._first_piece_after = [], time.time_ns() - self.started - self.held
            self._pieces.append(piece)
            self._room -= size + 8
            self.size += size + 8
            self.changed = True
        elif self.kind == "llm":
            piece, _ = snapshot(value)  # The usage comes last.
        if self.kind == "llm" and not self.injected:
            self._streamed = self._streamed or ResponseMetadata()
            self._streamed.read(piece)

    def set_error(self, error: BaseException) -> None:
        self.error = failure(error)
        self.size += len(self.error.message) + len(self.error.stack)
        self.changed = True

    def count_pause(self, change: int) -> None:
        """Takes paused time off the call and its ancestors, once however many pauses overlap."""
        now = time.time_ns()
        for call in self.lineage():
            if call._pauses:
                call.held += now - call._paused_since
                call.changed = True
            call._pauses += change
            call._paused_since = now

    def next_attempt(self, id: str) -> Self:
        """Returns a call like this one that has not run yet, and numbers both."""
        again = type(self)(self.trace, id, self.parent, self.app, self.kind, self.name)
        again.input, again.size = self.input, self.size
        again.model, again.pausable = self.model, self.pausable
        again.remote_parent, again.beneath = self.remote_parent, self.beneath
        self.attempt = self.attempt or 1
        again.attempt = self.attempt + 1
        return again

    def reports(self) -> list[Report]:
        """Returns all that is to be stored of it."""
        return [self.execution(), *self.run_updates()]

    def run_updates(self) -> list[RunUpdate]:
        """Returns what it says about its run as a whole."""
        updates = []
        if self.run_name or self.names_app:
            updates.append(RunUpdate(id=self.run_id, app=self.app, name=self.run_name))
        if self.aborted_by_user:
            updates.append(RunUpdate(id=self.run_id, aborted_by_user=True))
        return updates

    def execution(self) -> Execution:
        # The status is set last and read first, so a call that reads as finished is whole.
        status = self.status
        execution = Execution(
            status=status,
            run_id=self.run_id,
            id=self.id,
            parent_id=self.parent.id if self.parent else self.remote_parent,
            remote_parent=bool(self.remote_parent),
            kind=self.kind,
            name=self.name,
            started=self.started,
            finished=self.finished,
            app=self.app,
            conversation=self.conversation,
            user=self.user,
            labels=self.labels or {},
            reporter=OWN_REPORTER,
            input=as_json(self.input),
            output=self._whole_output(),
            error=self.error,
            model=self.model,
            usage=self.usage,
            held=self.held,
            pausable=self.pausable,
            injected=self.injected,
            released_undecided=self.released_undecided,
            attempt=self.attempt,
        )
        # A call that merely passes on a response from a call inside it must not count its tokens again.
        if self.kind == "llm" or (self.kind == "custom" and not self.has_children):
            self._add_response_metadata(execution)
        return execution

    def _add_response_metadata(self, execution: Execution) -> None:
        metadata = self._streamed or ResponseMetadata()
        output = as_json(self._replaced) if self.injected else execution.output
        metadata.read(output, from_model=self.kind == "llm")
        execution.model = self.model or metadata.model
        execution.usage = with_billing_of(self.usage, metadata.usage) if self.usage else metadata.usage
        execution.provider = metadata.provider
        execution.finish_reason = metadata.finish_reason
        if self._streamed:
            execution.time_to_first_token = self._first_piece_after

    def _whole_output(self) -> Any:
        if (pieces := self._pieces) is None:
            return as_json(self.output)
        pieces = pieces.copy()
        whole = "".join(pieces) if all(type(piece) is str for piece in pieces) else list(map(as_json, pieces))
        return whole if self._room > 0 else cut(whole)


# The call that the running code is inside.
current: ContextVar[Call | None] = ContextVar("graphmind", default=None)


def status_after(error: BaseException | None) -> Status:
    """Returns how a call ends when this exception leaves it."""
    if error is None or isinstance(error, GeneratorExit) or type(error).__name__ in INTERRUPTS:
        return "ok"
    if isinstance(error, SystemExit):
        return "ok" if error.code in (None, 0) else "error"
    return "error" if isinstance(error, Exception) else "aborted"

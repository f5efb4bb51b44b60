"""`graphmind.configure`, `run`, `span`, `score` and `flush`."""

import os
import sys
import threading
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import TracebackType
from typing import Self

from graphmind.providers.usage import Usage, token_count
from graphmind.record import context
from graphmind.record.call import Call, status_after
from graphmind.record.process import process
from graphmind.record.recorder import Recorder
from graphmind.runs.model import KINDS, Kind, Labels
from graphmind.runs.scores import new_score

_at_shutdown: dict[object, AsyncGenerator[None, None]] = {}

# More labels than a run keeps, so that the store alone decides which to keep.
_MOST = 1000


def configure(app: str | None = None, *, db: str | os.PathLike[str] | None = None, tracing: bool = False) -> None:
    """Names the app and the database, and joins OpenTelemetry's global tracer provider.

    With `tracing=True`, sets a global provider if there is none.
    """
    process.configure(app, db)
    if process.recorder:
        try:
            context.join_tracer_provider(make_one=tracing)
        except Exception as error:
            process.fault(error)


def run(
    name: str = "",
    *,
    input: object = None,
    conversation: str = "",
    user: str | None = None,
    labels: Mapping[str, object] | None = None,
) -> "Span":
    """A `with` block whose calls make one run. Runs can be found and added up by `user` and by `labels`."""
    return _RunSpan(name, input, conversation=conversation, user=user, labels=labels)


def span(name: str, kind: Kind = "custom", *, input: object = None, model: str = "") -> "Span":
    """A `with` block that is recorded as a call of the node `<kind>:<name>`."""
    return Span(name, kind, input, model)


def score(run_id: str | None, name: str, value: float, comment: str | None = None) -> None:
    """Gives a run a score, in place of an earlier one of that name. The run may be any process's, or yet to come.

    It does not wait for the database. A `run_id` of None, as a block has while nothing is recorded, does nothing.
    """
    if run_id is None:
        return
    given = new_score(run_id, name, value, comment)
    if recorder := process.recorder or process.start():
        recorder.queue.add_score(given)
        if process.ends_abruptly:
            _store_in_time(recorder)


def flush() -> bool:
    """Waits until all that has been recorded is in the database. False if that cannot be written."""
    return process.recorder is None or process.recorder.flush()


class Span:
    """What `run` and `span` return. It works with `with` and `async with`."""

    _call: Call | None = None
    _recorder: Recorder
    _outer: context.Place

    def __init__(self, name: str, kind: Kind, input: object = None, model: str = "") -> None:
        self._name = name
        self._kind = kind
        self._input = input
        self._model = model

    @property
    def run_id(self) -> str | None:
        """None while nothing is being recorded."""
        return self._call.run_id if self._call else None

    def set_output(self, value: object) -> None:
        """Sets the output. A response from OpenAI, Anthropic or Gemini also gives the model and the usage."""
        if self._call:
            self._call.set_output(value)

    def add_output(self, piece: object) -> None:
        """Appends to a streamed output, which the viewer shows as it grows."""
        if self._call:
            self._call.add_output(piece)

    def set_usage(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """Sets the token counts. The input count includes cached tokens, and the output count reasoning."""
        if self._call:
            self._call.usage = Usage(
                input_tokens=token_count(input_tokens) or 0,
                output_tokens=token_count(output_tokens) or 0,
                cache_read_tokens=token_count(cache_read_tokens),
                cache_write_tokens=token_count(cache_write_tokens),
                reasoning_tokens=token_count(reasoning_tokens),
            )

    def __enter__(self) -> Self:
        try:
            if recorder := process.recorder or process.start():
                call = self._begin(recorder)
                call.set_input(self._input)
                self._recorder, self._outer, self._call = recorder, context.enter(call), call
                recorder.queue.start(call)
        except Exception as error:
            process.fault(error)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        if call := self._call:
            try:
                context.leave(call, self._outer)
                # A forked child also leaves the blocks that it was forked in, but they are its parent's to end.
                if self._recorder is process.recorder:
                    self._end(call, error)
            except Exception as fault:
                process.fault(fault)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        self.__exit__(_type, error, _traceback)

    def _begin(self, recorder: Recorder) -> Call:
        if (kind := self._kind) not in KINDS:
            recorder.warn("kind", f"Graphmind records the kind {kind!r} as custom. The kinds: {', '.join(KINDS)}.")
            kind = "custom"
        call = context.begin(recorder, kind, str(self._name), is_run=False)
        if self._model:
            call.model = str(self._model)
        return call

    def _end(self, call: Call, error: BaseException | None) -> None:
        recorder, status = self._recorder, "ok" if error is None else status_after(error)
        if error is not None and status == "error" and not call.error:
            call.set_error(error)
        recorder.finish(call, status)
        if process.ends_abruptly and call.parent not in recorder.queue.running:
            _store_in_time(recorder)


class _RunSpan(Span):
    def __init__(
        self, name: str, input: object, *, conversation: str, user: str | None, labels: Mapping[str, object] | None
    ) -> None:
        super().__init__(name, "agent", input)
        self._conversation = conversation
        self._user = user
        self._labels = labels

    def _begin(self, recorder: Recorder) -> Call:
        call = context.begin(recorder, "agent", "", is_run=True)
        call.run_name, call.conversation = str(self._name or ""), str(self._conversation or "")
        if self._user is not None:
            call.user = str(self._user)
        if isinstance(self._labels, Mapping):
            call.labels = as_labels(self._labels)
        elif self._labels is not None:
            recorder.warn("labels", 'Graphmind leaves out labels that are no dict, such as {"release": "v42"}.')
        process.runs[call] = threading.get_ident()
        return call

    def _end(self, call: Call, error: BaseException | None) -> None:
        process.runs.pop(call, None)
        super()._end(call, error)


def _store_in_time(recorder: Recorder) -> None:
    """Waits for the database, in a process that may end without warning. An event loop waits only as it shuts down."""
    if (loop := running_loop()) is None:
        if not recorder.failing:
            recorder.flush(patience=1, longest=5)
    elif loop not in _at_shutdown:
        # A loop closes its async generators at shutdown. Use one, since the program would see a task.
        _at_shutdown[loop] = _storing_when_closed(loop, recorder)
        with suppress(StopIteration):
            _at_shutdown[loop].asend(None).send(None)


async def _storing_when_closed(loop: object, recorder: Recorder) -> AsyncGenerator[None, None]:
    try:
        yield
    finally:
        _at_shutdown.pop(loop, None)
        if recorder is process.recorder and not recorder.failing:
            recorder.flush(patience=1, longest=5)


def running_loop() -> object | None:
    asyncio = sys.modules.get("asyncio")
    return asyncio._get_running_loop() if asyncio else None


def as_labels(given: Mapping[str, object]) -> Labels:
    """Returns a copy in which each value is a text, or a list of them. None stands for no value."""
    return {str(name): _value(value) for name, value in islice(given.items(), _MOST) if value is not None}


def _value(value: object) -> str | list[str]:
    if isinstance(value, list | tuple | set | frozenset):
        return [_text(item) for item in islice(value, _MOST) if item is not None]
    return _text(value)


def _text(value: object) -> str:
    if isinstance(value, Enum):
        return _text(value.value)
    # As OpenTelemetry's attributes spell them, so that one filter finds both.
    return str(value).lower() if isinstance(value, bool) else str(value)

"""One call of a decorated function, and the drivers that take a coroutine or a generator through its attempts."""

import functools
import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

from graphmind.debugger.model import Point, with_originals
from graphmind.errors import Aborted, InputError
from graphmind.record import context, recorded_tools
from graphmind.record.api import Span
from graphmind.record.call import Call, status_after
from graphmind.record.live import LiveCall, Step
from graphmind.record.process import process
from graphmind.record.snapshot import as_json

T = TypeVar("T")
# Calls the function with its arguments, once for each attempt.
Start = Callable[[], Any]


class Invocation(Span):
    """One call of a decorated function.

    A wrapper runs the function while `step` is `run`, tells `ran` how each attempt ended, and then calls `wait`.
    """

    # None while it is paused.
    step: Step | None = "run"
    result: Any = None
    # A generator records the items of an injected output as it yields them.
    is_stream = False
    _live: LiveCall[Call] | None = None
    _consumer: context.Place
    # The call, while it waits for the coroutine or generator that it returned to be started.
    _handed_over: "tuple[Call, weakref.finalize[Any, Any]] | None" = None

    def __enter__(self) -> Self:
        if self.is_stream:
            self._consumer = context.here()
        if self._handed_over:
            (call, finalizer), self._handed_over = self._handed_over, None
            finalizer.detach()
            self._call, self._outer = call, context.enter(call)
        elif started := Span.__enter__(self)._call:
            started.pausable = True
            if self._recorder.watcher.breakpoints:
                self._reach("before")
        return self

    @property
    def is_recorded(self) -> bool:
        return self._call is not None

    def body_of(self, function: Callable[..., T]) -> Callable[..., T]:
        """Returns what is to run: the function itself, unless a replay answers for it."""
        is_answered = self._name in recorded_tools.link.tools
        return recorded_tools.stand_in(function, self._name, self._input) if is_answered else function

    def as_span(self) -> Span:
        """Returns a span that records this call and cannot be paused."""
        return Span(self._name, self._kind, self._input)

    def ran(self, error: Exception | None = None) -> bool:
        """Takes note that an attempt has ended. Returns False if its result or error simply passes."""
        self.step = "pass"
        if self._call and self._recorder.watcher.breakpoints:
            if error is None:
                self._reach("after")
            elif status_after(error) == "error":
                self._reach("error", error)
        return self.step != "pass"

    def wait(self) -> Step | None:
        """Waits while the call is paused, does what was decided, and returns the next step."""
        if (live := self._live) and (self.step is None or live.decision.action != "continue"):
            self._carry_out(live, self.step or live.wait())
        return self.step

    async def wait_async(self) -> Step | None:
        if (live := self._live) and (self.step is None or live.decision.action != "continue"):
            self._carry_out(live, self.step or await live.wait_async())
        return self.step

    def hand_over(self, rest: T, unstarted: Any = None) -> T:
        """Keeps the call open for `rest`, a coroutine or generator that will enter it again, and returns that."""
        if call := self._call:
            context.leave(call, self._outer)
            self._call, self._handed_over = None, (call, weakref.finalize(rest, self._abandon, call, unstarted))
        return rest

    @contextmanager
    def yielding(self, item: object) -> Iterator[None]:
        """Records an item. A generator's call is the current one only while the generator's own code runs."""
        self.add_output(item)
        inside = context.swap(self._consumer)
        try:
            yield
        finally:
            self._consumer = self._outer = context.swap(inside)

    def injected_items(self) -> list[Any]:
        """Returns what a generator is to yield for an injected output, if it has one."""
        if self.step != "answer":
            return []
        return self.result if isinstance(self.result, list) else [self.result]

    def _reach(self, point: Point, error: Exception | None = None) -> None:
        """Asks for the next step. A forked child leaves a call that it was forked in to its parent."""
        try:
            if (call := self._call) and self._recorder is process.recorder:
                if error is not None:
                    call.set_error(error)
                live = self._live = self._live or LiveCall(self._recorder, call)
                self.step = live.reach(point)
        except Exception as fault:
            process.fault(fault)

    def _carry_out(self, live: LiveCall[Call], step: Step) -> None:
        self.step, call = step, live.call
        if step == "abort":
            raise Aborted(f"{call.kind}:{call.name} was aborted at a breakpoint.")
        if step == "answer":
            own, self.result = self.result, live.decision.output
            if not self.is_stream:
                # What was left untouched stays the object that it was, such as a date and not its text.
                with suppress(InputError):
                    self.result = with_originals(self.result, as_json(call.output), own)
                call.set_output(self.result)
        elif self._call and call is not self._call:
            context.leave(self._call, self._outer)
            self._call, self._outer, self.result = call, context.enter(call), None

    def _abandon(self, call: Call, unstarted: Any) -> None:
        """Ends a call whose coroutine or generator was dropped, or cancelled, before it began."""
        if hasattr(unstarted, "close"):
            unstarted.close()
        if self._live:
            self._live.cancel()
        if self._recorder is process.recorder:
            self._recorder.finish(call, "ok" if self.is_stream else "aborted")


Driver = Callable[[Invocation, Start], Any]


async def drive_coroutine(call: Invocation, start: Start) -> Any:
    with call:
        await call.wait_async()
        while call.step == "run":
            try:
                result = start()
                call.result = await result if inspect.isawaitable(result) else result
            except Exception as error:
                if not call.ran(error) or await call.wait_async() == "pass":
                    raise
            else:
                call.set_output(call.result)
                if call.ran():
                    await call.wait_async()
        return call.result


def drive_generator(call: Invocation, start: Start) -> Generator[Any, Any, Any]:
    with call:
        call.wait()
        while call.step == "run":
            try:
                call.result = yield from _relay(call, start())
            except Exception as error:
                if not call.ran(error) or call.wait() == "pass":
                    raise
            else:
                if call.ran():
                    call.wait()
        yield from _relay(call, (item for item in call.injected_items()))
        return call.result if call.step == "pass" else None


async def drive_async_generator(call: Invocation, start: Start) -> AsyncGenerator[Any, Any]:
    with call:
        await call.wait_async()
        while call.step == "run":
            try:
                generator = start()
                step, given = functools.partial(_first_step, generator), None
                while True:
                    item = await step(given)
                    with call.yielding(item):
                        try:
                            step, given = generator.asend, (yield item)
                        except BaseException as error:
                            step, given = generator.athrow, error
            except StopAsyncIteration:
                if call.ran():
                    await call.wait_async()
            except Exception as error:
                if not call.ran(error) or await call.wait_async() == "pass":
                    raise
        for item in call.injected_items():
            with call.yielding(item):
                yield item


def _relay(call: Invocation, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Does as `yield from generator` would, and records each item."""
    step: Callable[[Any], Any] = generator.send
    given = None
    while True:
        try:
            item = step(given)
        except StopIteration as stop:
            return stop.value
        with call.yielding(item):
            try:
                step, given = generator.send, (yield item)
            except BaseException as error:
                step, given = generator.throw, error


def _first_step(generator: AsyncGenerator[Any, Any], _: None) -> Any:
    """Keeps the event loop from learning of the generator: at shutdown it would close it while its driver does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)

"""`graphmind.tool`: a wrapper of the function's own sort, which records each call and obeys breakpoints."""

import functools
import inspect
import sys
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any, Self, TypeVar, cast, overload

from graphmind.debugger.model import Point, with_originals
from graphmind.errors import Aborted, InputError
from graphmind.record import context, recorded_tools
from graphmind.record.api import Span, running_loop
from graphmind.record.call import Call, status_after
from graphmind.record.live import LiveCall, Step
from graphmind.record.process import process
from graphmind.record.recorder import logger
from graphmind.record.snapshot import as_json
from graphmind.runs.model import Kind

T = TypeVar("T")


# Calls the function with its arguments, once for each attempt.
Start = Callable[[], Any]

F = TypeVar("F", bound=Callable[..., Any])
Function = Callable[..., Any]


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


# Makes the invocation of a call with these positional and keyword arguments.
Invoke = Callable[[tuple[Any, ...], dict[str, Any]], Invocation]

_DRIVER_BY_FLAG: dict[int, Driver] = {
    inspect.CO_COROUTINE: drive_coroutine,
    inspect.CO_GENERATOR: drive_generator,
    inspect.CO_ASYNC_GENERATOR: drive_async_generator,
}
_DRIVER_BY_RESULT: dict[type, Driver] = {
    CoroutineType: drive_coroutine,
    GeneratorType: drive_generator,
    AsyncGeneratorType: drive_async_generator,
}


@overload
def tool(function: F, /, *, name: str | None = None, kind: Kind = "tool") -> F: ...
@overload
def tool(function: str | None = None, /, *, name: str | None = None, kind: Kind = "tool") -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, kind: Kind = "tool") -> Any:
    """Records each call of a function as the node `<kind>:<name>`. Use it bare, or as `@tool(name=...)`."""
    if function is None or isinstance(function, str):
        return functools.partial(tool, name=name or function, kind=kind)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, name=name, kind=kind))
    if not callable(function):
        logger.warning("Graphmind cannot record a %s. Put @tool directly above the function.", type(function).__name__)
        return function
    inner = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    name = name or getattr(inner, "__name__", type(inner).__name__)
    body = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner).__call__
    flags = getattr(getattr(body, "__code__", None), "co_flags", 0)
    invoke = _invoker(function, cast(str, name), kind)
    wrapper: Any
    if driver := next((driver for flag, driver in _DRIVER_BY_FLAG.items() if flags & flag), None):
        wrapper = _LazyFunction(_lazy(function, invoke, driver), body)
    else:
        wrapper = _plain(function, invoke)
    functools.update_wrapper(wrapper, function)
    if not hasattr(function, "__name__"):
        wrapper.__name__ = wrapper.__qualname__ = cast(str, name)
        wrapper.__doc__, wrapper.__annotations__ = inner.__doc__, getattr(body, "__annotations__", {})
    return wrapper


def _invoker(function: Function, name: str, kind: Kind) -> Invoke:
    """Names a call's arguments. Unlike `Signature.bind`, this is quick and leaves mistakes to the function."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in ("self", "cls") else ""

    def invoke(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        arguments = dict(zip(names, args), **kwargs)  # noqa: B905 - the keyword makes it much slower
        if len(args) > len(names):
            arguments[rest] = args[len(names) :]
        if receiver:
            arguments.pop(receiver, None)
        return Invocation(name, kind, arguments)

    return invoke


def _plain(function: Function, invoke: Invoke) -> Function:
    """Wraps an ordinary function. If it returns a coroutine or a new generator, its call lasts until that ends."""
    wraps_coroutine = inspect.iscoroutinefunction(inspect.unwrap(function, stop=inspect.iscoroutinefunction))
    last_result: type | None = None

    def likely_driver() -> Driver | None:
        """Guesses what a call that has not run would return, since an injected output has to be the same sort."""
        if last_result:
            return _DRIVER_BY_RESULT.get(last_result)
        return drive_coroutine if wraps_coroutine and running_loop() else None

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal last_result
        with invoke(args, kwargs) as call:
            body = call.body_of(function)
            if call.step != "run":
                if driver := likely_driver():
                    return call.hand_over(_driven(call, driver, functools.partial(body, *args, **kwargs)))
                call.wait()
            while call.step == "run":
                try:
                    result = call.result = body(*args, **kwargs)
                except Exception as error:
                    if not call.ran(error) or call.wait() == "pass":
                        raise
                else:
                    # A class with a metaclass of its own may not be hashable.
                    last_result = type(result) if type(type(result)) is type else object
                    if last_result in _DRIVER_BY_RESULT and call.is_recorded and _is_new(result, args, kwargs):
                        start = _first_then(result, functools.partial(body, *args, **kwargs))
                        return call.hand_over(_driven(call, _DRIVER_BY_RESULT[last_result], start, result), result)
                    call.set_output(result)
                    if call.ran():
                        call.wait()
            return call.result

    return wrapper


def _lazy(function: Function, invoke: Invoke, driver: Driver) -> Function:
    """Wraps a function whose body runs only once its result is awaited or iterated."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = invoke(args, kwargs)
        body = call.body_of(function)
        try:
            unstarted = function(*args, **kwargs)
        except TypeError:
            # Wrong arguments fail here and now, as they would without the wrapper.
            with call.as_span():
                raise
        if driver is drive_coroutine:
            unstarted.close()  # Otherwise Python would warn that it was never awaited.
        return _driven(call, driver, functools.partial(body, *args, **kwargs), unstarted)

    return wrapper


def _driven(call: Invocation, driver: Driver, start: Start, namesake: Any = None) -> Any:
    call.is_stream = driver is not drive_coroutine
    driven = driver(call, start)
    if namesake is not None:
        driven.__name__, driven.__qualname__ = namesake.__name__, namesake.__qualname__
    return driven


def _is_new(result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the function made this coroutine or generator, and has not merely passed it on or begun it."""
    if type(result) is GeneratorType and inspect.getgeneratorstate(result) != inspect.GEN_CREATED:
        return False
    return not any(result is argument for argument in (*args, *kwargs.values()))


def _first_then(first: object, again: Start) -> Start:
    waiting = [first]
    return lambda: waiting.pop() if waiting else again()


class _LazyFunction:
    """An ordinary function that `inspect` takes for a coroutine or generator function.

    A real one could not run any code when it is called, and so could neither refuse nor record wrong arguments.
    """

    __slots__ = ("__dict__", "__weakref__", "_body", "_call")

    def __init__(self, call: Function, body: Function) -> None:
        self._call = call
        self._body = body

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __get__(self, instance: object, _owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return FunctionType

    def __getattr__(self, name: str) -> Any:
        """Gives the body's `__code__`, whose flags tell its sort, and the other attributes that every function has."""
        if not hasattr(FunctionType, name):
            raise AttributeError(f"'function' object has no attribute {name!r}")
        return getattr(self._body, name)

    def __reduce__(self) -> str:
        return str(self.__qualname__)

    def __repr__(self) -> str:
        return f"<function {self.__qualname__} at {id(self):#x}>"

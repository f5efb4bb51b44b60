"""`graphmind.tool`: a wrapper of the function's own sort, which records each call and obeys breakpoints."""

import functools
import inspect
from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, FunctionType, GeneratorType, MethodType
from typing import Any, TypeVar, overload

from graphmind.record import recorded_tools
from graphmind.record.api import running_loop
from graphmind.record.invocation import (
    Driver,
    Invocation,
    Start,
    drive_async_generator,
    drive_coroutine,
    drive_generator,
)
from graphmind.record.process import process
from graphmind.record.recorder import logger
from graphmind.runs.model import Kind

F = TypeVar("F", bound=Callable[..., Any])
Function = Callable[..., Any]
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
    name = name or str(getattr(inner, "__name__", type(inner).__name__))
    body = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner).__call__
    flags = getattr(getattr(body, "__code__", None), "co_flags", 0)
    invoke = _invoker(function, name, kind)
    wrapper: Any
    if driver := next((driver for flag, driver in _DRIVER_BY_FLAG.items() if flags & flag), None):
        wrapper = _LazyFunction(_lazy(function, name, invoke, driver), body)
    else:
        wrapper = _plain(function, name, invoke)
    functools.update_wrapper(wrapper, function)
    if not hasattr(function, "__name__"):
        wrapper.__name__ = wrapper.__qualname__ = name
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


def _plain(function: Function, name: str, invoke: Invoke) -> Function:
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
        if _is_left_alone(name):
            return function(*args, **kwargs)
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


def _lazy(function: Function, name: str, invoke: Invoke, driver: Driver) -> Function:
    """Wraps a function whose body runs only once its result is awaited or iterated."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _is_left_alone(name):
            return function(*args, **kwargs)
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


def _is_left_alone(name: str) -> bool:
    """Whether nothing is being recorded, and no replay answers for this tool."""
    return process.is_inert and process.recorder is None and name not in recorded_tools.link.tools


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

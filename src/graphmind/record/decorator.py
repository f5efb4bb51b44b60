"""`graphmind.tool`: a wrapper of the function's own sort, which records each call and obeys breakpoints."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast, overload

from graphmind.record.invocation import Invocation, Streaming
from graphmind.record.process import disabled
from graphmind.record.recorder import logger
from graphmind.runs.model import Kind

F = TypeVar("F", bound=Callable[..., Any])
Arguments = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]


@overload
def tool(function: F, /, *, name: str | None = None, kind: Kind = "tool") -> F: ...
@overload
def tool(function: str | None = None, /, *, name: str | None = None, kind: Kind = "tool") -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, kind: Kind = "tool") -> Any:
    """Records each call of a function as the node `<kind>:<name>`. Use it bare, or as `@tool(name=...)`."""
    if function is None or isinstance(function, str):
        return functools.partial(tool, name=name or function, kind=kind)
    if disabled():
        return function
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
    wrap = _plain
    if inspect.iscoroutinefunction(body):
        wrap = _coroutine
    elif inspect.isgeneratorfunction(body):
        wrap = _generator
    elif inspect.isasyncgenfunction(body):
        wrap = _async_generator
    wrapper = functools.wraps(function)(wrap(function, cast(str, name), kind, _arguments(function)))
    if not hasattr(function, "__name__"):
        wrapper.__name__ = wrapper.__qualname__ = cast(str, name)
        wrapper.__doc__, wrapper.__annotations__ = inner.__doc__, getattr(body, "__annotations__", {})
    return wrapper


def _arguments(function: Callable[..., Any]) -> Arguments:
    """A way to name a call's arguments that, unlike `Signature.bind`, is quick and leaves mistakes to the function."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    receiver = names[0] if names and names[0] in ("self", "cls") else ""

    def named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(zip(names, args, strict=False), **kwargs)
        if len(args) > len(names):
            arguments[rest] = args[len(names) :]
        if receiver:
            arguments.pop(receiver, None)
        return arguments

    return named


def _plain(function: Callable[..., Any], name: str, kind: Kind, named: Arguments) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with Invocation(name, kind, named(args, kwargs)) as call:
            decision = call.pause("before")
            while decision.action != "inject":
                try:
                    result = function(*args, **kwargs)
                except Exception as error:
                    if (decision := call.pause("error", error)).action == "continue":
                        raise
                else:
                    call.set_output(result)
                    if (decision := call.pause("after")).action == "continue":
                        return result
            return decision.output

    return wrapper


def _coroutine(function: Callable[..., Any], name: str, kind: Kind, named: Arguments) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with Invocation(name, kind, named(args, kwargs)) as call:
            decision = await call.pause_async("before")
            while decision.action != "inject":
                try:
                    result = await function(*args, **kwargs)
                except Exception as error:
                    if (decision := await call.pause_async("error", error)).action == "continue":
                        raise
                else:
                    call.set_output(result)
                    if (decision := await call.pause_async("after")).action == "continue":
                        return result
            return decision.output

    return wrapper


def _generator(function: Callable[..., Any], name: str, kind: Kind, named: Arguments) -> Callable[..., Any]:
    def relay(call: Streaming, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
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

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with Streaming(name, kind, named(args, kwargs)) as call:
            decision = call.pause("before")
            while decision.action != "inject":
                try:
                    result = yield from relay(call, function(*args, **kwargs))
                except Exception as error:
                    if (decision := call.pause("error", error)).action == "continue":
                        raise
                else:
                    if (decision := call.pause("after")).action == "continue":
                        return result
            yield from relay(call, (item for item in call.injected_items(decision)))
            return None

    return wrapper


def _async_generator(function: Callable[..., Any], name: str, kind: Kind, named: Arguments) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with Streaming(name, kind, named(args, kwargs)) as call:
            decision = await call.pause_async("before")
            while decision.action != "inject":
                try:
                    generator = function(*args, **kwargs)
                    step, given = functools.partial(_first_step, generator), None
                    while True:
                        item = await step(given)
                        with call.yielding(item):
                            try:
                                step, given = generator.asend, (yield item)
                            except BaseException as error:
                                step, given = generator.athrow, error
                except StopAsyncIteration:
                    if (decision := await call.pause_async("after")).action == "continue":
                        return
                except Exception as error:
                    if (decision := await call.pause_async("error", error)).action == "continue":
                        raise
            for item in call.injected_items(decision):
                with call.yielding(item):
                    yield item

    return wrapper


def _first_step(generator: AsyncGenerator[Any, Any], _: None) -> Any:
    """Keeps the event loop from learning of the generator: at shutdown it would close it while its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)

"""The coroutine, generator and async generator that run a decorated function of the same sort inside its call."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from graphmind.record.decorator.invocation import Invocation

# Calls the function with its arguments, once for each attempt.
Start = Callable[[], Any]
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

"""Tools that a replay answers from its recording. Their wrapper asks the proxy, and does not run them."""

import builtins
import functools
import inspect
import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, suppress
from typing import Any, get_type_hints

import msgspec

from graphmind.errors import ReplayError
from graphmind.record.call import current
from graphmind.record.snapshot import as_json, snapshot
from graphmind.record.stack import failure
from graphmind.runs.model import Failure
from graphmind.text import jsontext

VARIABLE = "GRAPHMIND_RECORDED"
# The host that stands for the proxy itself.
HOST = "graphmind.invalid"


class ToolMessage(msgspec.Struct, omit_defaults=True):
    """A question about one call, or its answer. A question with `has_run` tells how the real call went."""

    tool: str = ""
    input: Any = None
    output: Any = None
    error: Failure | None = None
    call_id: str = ""
    has_run: bool = False
    # Only in answers: the tool is to run after all, or the replay has no answer and says why.
    must_run: bool = False
    refusal: str = ""


class ToolLink(msgspec.Struct):
    """What the variable holds."""

    port: int = 0
    path: str = ""
    tools: list[str] = []

    def ask(self, question: ToolMessage) -> ToolMessage:
        import http.client

        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", self.path, jsontext.encode(question))
            return msgspec.json.decode(connection.getresponse().read(), type=ToolMessage)


def read_variable() -> None:
    global link
    link = msgspec.json.decode(os.getenv(VARIABLE) or "{}", type=ToolLink)


link = ToolLink()
read_variable()


def stand_in(function: Callable[..., Any], name: str, arguments: object) -> Callable[..., Any]:
    """Returns a function of the same sort that gives this call's recorded outcome."""
    asked, body = link, inspect.unwrap(function, stop=inspect.iscoroutinefunction)
    question = ToolMessage(name, as_json(snapshot(arguments)[0]))

    def recorded() -> ToolMessage:
        answer = asked.ask(question)
        if answer.refusal:
            raise ReplayError(answer.refusal)
        if answer.error:
            raise _exception(answer.error)
        return answer

    def tell(output: Any = None, error: Exception | None = None) -> Any:
        call = current.get()
        outcome = ToolMessage(name, question.input, as_json(snapshot(output)[0]), has_run=True)
        outcome.error, outcome.call_id = failure(error) if error else None, call.id if call else ""
        asked.ask(outcome)
        return output

    def plain(*args: Any, **kwargs: Any) -> Any:
        if not (answer := recorded()).must_run:
            return _as_declared(answer.output, function)
        try:
            result = function(*args, **kwargs)
            return tell(list(result) if inspect.isgenerator(result) else result)
        except Exception as error:
            tell(error=error)
            raise

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if not (answer := recorded()).must_run:
            return _as_declared(answer.output, function)
        try:
            result = function(*args, **kwargs)
            return tell([item async for item in result] if inspect.isasyncgen(result) else await result)
        except Exception as error:
            tell(error=error)
            raise

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from _items(plain(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        for item in _items(await coroutine(*args, **kwargs)):
            yield item

    if not (inspect.isroutine(body) or isinstance(body, functools.partial)):
        body = type(body).__call__
    if inspect.iscoroutinefunction(body):
        return coroutine
    if inspect.isasyncgenfunction(body):
        return async_generator
    return generator if inspect.isgeneratorfunction(body) else plain


def _items(output: Any) -> list[Any]:
    """The pieces of a stream that were all text are recorded as one."""
    return output if isinstance(output, list) else [] if output is None else [output]


def _as_declared(output: Any, function: Callable[..., Any]) -> Any:
    """Makes JSON the dataclass, model or other type that the function says it returns, where that can be done."""

    def with_pydantic(kind: Any, value: Any) -> Any:
        return kind.model_validate(value)

    with suppress(Exception):
        return msgspec.convert(output, get_type_hints(function)["return"], strict=False, dec_hook=with_pydantic)
    return output


def _exception(error: Failure) -> Exception:
    """Returns an exception of the recorded class, or else of a new one with its name, that has the recorded message."""
    modules = re.findall(rf"^([\w.]+)\.{re.escape(error.name)}\b", error.stack, re.M)[-1:]
    holders = [*map(sys.modules.get, modules), builtins, sys.modules.get("__main__")]
    known = (getattr(holder, error.name, None) for holder in holders)
    base = next((each for each in known if isinstance(each, type) and issubclass(each, Exception)), Exception)
    # Its constructor may want other arguments, and a KeyError would put quotes around the message again.
    members = {"__init__": Exception.__init__, "__str__": lambda _: error.message, "__module__": base.__module__}
    raised: Exception = type(error.name or "Exception", (base,), members)(error.message)
    return raised

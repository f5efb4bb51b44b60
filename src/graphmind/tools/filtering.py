"""Giving a tool the arguments of the filter for runs."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from graphmind.runs.filters import filter_arguments, parse_filter
from graphmind.text.names import camel_case

T = TypeVar("T")

_EXAMPLES = {camel_case(name): argument.example for name, _, argument in filter_arguments() if argument.example}


def example_for(cause: str) -> str:
    """Returns words to follow an error's cause, with an example of the filter's argument that it names."""
    named = re.search(r"at `(\w+)", cause)
    return f". `{named[1]}` is written like {_EXAMPLES[named[1]]}" if named and named[1] in _EXAMPLES else ""


def filtered(function: Callable[..., T]) -> Callable[..., T]:
    """Returns the function with the arguments of `parse_filter` in place of its own `run_filter`."""
    filter_parameters = inspect.signature(parse_filter).parameters

    @wraps(function)
    def with_filter(*arguments: Any, **named: Any) -> T:
        run_filter = parse_filter(**{name: named.pop(name) for name in filter_parameters if name in named})
        return function(*arguments, run_filter=run_filter, **named)

    own = [each for each in inspect.signature(function).parameters.values() if each.name != "run_filter"]
    with_filter.__signature__ = inspect.Signature([*own, *filter_parameters.values()])  # type: ignore[attr-defined]
    return with_filter

"""Reading a request's query. Ids go there and not in the path, since they may hold a slash."""

from typing import Any, TypeVar, get_origin

import msgspec
from starlette.requests import Request

from graphmind.errors import InputError
from graphmind.runs.filters import RunFilter, camel_case, filter_arguments, parse_filter

S = TypeVar("S", bound=msgspec.Struct)


def parameter(request: Request, name: str) -> str:
    if name not in request.query_params:
        raise InputError(f"The query needs `{name}`.")
    return request.query_params[name]


def filter_of(request: Request) -> RunFilter:
    """Returns the filter in a request's query, where its arguments are named as a tool's are."""
    query = request.query_params
    given: dict[str, Any] = {
        name: query.getlist(camel_case(name)) if get_origin(type) is list else query.get(camel_case(name))
        for name, type, _ in filter_arguments()
    }
    return parse_filter(**given)


def query_of(request: Request, shape: type[S]) -> S:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad query: {str(error).replace('`$.', '`')}.") from None

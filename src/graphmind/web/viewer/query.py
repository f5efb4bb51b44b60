"""Reading a request's query. Ids go there and not in the path, since they may hold a slash."""

from typing import TypeVar, cast

import msgspec
from starlette.requests import Request

from graphmind.errors import InputError
from graphmind.runs.filters import RunFilter, parse_filter
from graphmind.runs.model import Status

S = TypeVar("S", bound=msgspec.Struct)


def parameter(request: Request, name: str) -> str:
    if name not in request.query_params:
        raise InputError(f"The query needs `{name}`.")
    return request.query_params[name]


def filter_of(request: Request) -> RunFilter:
    """Returns the filter in a request's query, where its arguments are named as a tool's are."""
    query = request.query_params
    return parse_filter(
        since=query.get("since"),
        until=query.get("until"),
        time_zone=query.get("timeZone"),
        app=query.get("app"),
        status=cast("Status | None", query.get("status")),
        conversation_id=query.get("conversationId"),
        user_id=query.get("userId"),
        where=query.getlist("where"),
        finding=query.get("finding"),
        score=query.get("score"),
    )


def query_of(request: Request, shape: type[S]) -> S:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad query: {str(error).replace('`$.', '`')}.") from None

"""What callers send, and the checks on it."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from graphmind.errors import InputError
from graphmind.memory.facts import dates
from graphmind.memory.graph import Triple
from graphmind.memory.limits import STRING_LIMIT, quoted, too_long

T = TypeVar("T")

Items = Sequence[T | Mapping[str, object]]
Count = Annotated[int, msgspec.Meta(ge=1)]
Depth = Annotated[int, msgspec.Meta(ge=0)]
Scope = Literal["project", "personal", "private"]


class _Item(msgspec.Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    """An item of a list argument. An unknown key is refused: it is often a misspelt one, whose facts would be lost."""

    # Clients of the official server copy this key from its file. It is accepted, and not advertised.
    type: Annotated[str, msgspec.Meta(extra_json_schema={"deprecated": True})] = ""


class NewEntity(_Item):
    name: str
    entity_type: str
    observations: list[str] | None = None


class Relation(_Item):
    source: str = msgspec.field(name="from")
    target: str = msgspec.field(name="to")
    relation_type: str

    @property
    def triple(self) -> Triple:
        return self.source, self.target, self.relation_type


class Link(_Item, kw_only=True):
    # The entity being remembered stands at whichever end is left out.
    source: str | None = msgspec.field(name="from", default=None)
    target: str | None = msgspec.field(name="to", default=None)
    relation_type: str


class Addition(_Item):
    entity_name: str
    contents: list[str]


class Deletion(_Item):
    entity_name: str
    observations: list[str]


@dataclass(frozen=True, kw_only=True)
class Search:
    query: str
    limit: int
    max_chars: int
    entity_type: str | None = None
    since: str | None = None  # A date in the file's form.
    by_meaning: bool = True
    first: Sequence[str] = ()  # Entities that are known to answer the question.


def checked(argument: str, value: object, kind: Any) -> Any:
    """Returns the value as that type, or raises an InputError that names the argument."""
    try:
        value = msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InputError(f"Bad {argument}: {str(error).replace('`$', f'`{argument}')}.") from None
    _check_strings(argument, value)
    return value


def checked_search(query: str, limit: int, entity_type: str | None, max_chars: int, since: str | None) -> Search:
    return Search(
        query=checked("query", query, str),
        limit=checked("limit", limit, Count),
        entity_type=checked("entityType", entity_type, str | None),
        max_chars=checked("maxChars", max_chars, Count),
        since=dates.start_of(checked("since", since, str)) if since else None,
    )


def refuse_blank(what: str, text: str, advice: str = "") -> None:
    if all(character.isspace() or unicodedata.category(character) == "Cf" for character in text):
        raise InputError(f"{what} cannot be blank.{advice}")


def _check_strings(argument: str, value: object) -> None:
    if isinstance(value, str):
        try:
            value.isascii() or value.encode()
        except UnicodeEncodeError:
            raise InputError(f"Bad {argument}: {value[:120]!r} holds a lone surrogate, which is not text.") from None
        if too_long(value):
            raise InputError(f"Bad {argument}: {quoted(value, 40)} is over {STRING_LIMIT}. Split it up.")
    elif isinstance(value, list | msgspec.Struct):
        for part in value if isinstance(value, list) else msgspec.structs.astuple(value):
            _check_strings(argument, part)

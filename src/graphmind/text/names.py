"""The parts of a name: its words, and the generated ids in it, such as that of `run.6f8d2449-…`."""

import re
from functools import lru_cache
from typing import Any

from graphmind.text.patterns import deferred

UUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+"

_WORD = deferred(WORD)
_SNAKE = deferred("_([a-z])")
# In an identifier, its hyphens become underscores.
_ANY_UUID = r"[0-9A-Fa-f]{8}(?:[-_][0-9A-Fa-f]{4}){3}[-_][0-9A-Fa-f]{12}"
_UUID = deferred(_ANY_UUID)
# Notes are stored under names without ids, so whatever is added here must never match a name that lasts.
_ID = deferred(
    rf"""
    (?<![A-Za-z0-9])
    (?:
        {_ANY_UUID}
      | \d{{4}}-\d\d-\d\d[T_ ]\d\d[:-]\d\d[:-]\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?    # a time
      | 0x[0-9A-Fa-f]{{8,}}                                                         # an address
      | [0-9A-Fa-f]{{16,}} | \d{{10,}}                                              # a digest, or a clock's count
      | (?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{{8,}}                                      # the start of a UUID
      | (?=(?:[A-Za-z]*\d+(?=[A-Za-z])){{3}})[A-Za-z0-9]{{16,}}                     # a ULID or a random token
      | (?:(?<=call_)|(?<=toolu_)|(?<=chatcmpl-))(?P<call>[A-Za-z0-9]{{20,}})       # a provider's, unless it is words
      | (?<=\#)\d{{3,}} | (?<=[a-z]{{2}}[-_:.\ ])(?!20\d{{6}}\b)\d{{5,}}             # a ticket's or a job's number
      | (?<=/)\d{{3,}}(?=[/?]|$)                                                    # a row's number in a path
    )
    (?![A-Za-z0-9])
    """,
    re.VERBOSE,
)
_HEX_ID = deferred(r"(?=[0-9]{0,64}[a-f])(?=[a-f]{0,64}[0-9])[0-9a-f]{12}")
_WORDS_AND_NUMBER = deferred(r"[a-z]*(?:[A-Z][a-z]{2,})*[0-9]*|[A-Z0-9]*|[0-9]*[A-Z]?[a-z]{4,}[0-9]*[a-z]?")
# In the path of a request, a number of any size is an id.
_REQUEST = deferred(r"(?:\w+:)?(?:GET|POST|PUT|PATCH|DELETE) ")
_LONGEST = 1000


def words_of(name: str) -> list[str]:
    """Returns the words and numbers in a name of any style: `get`, `HTTP`, `Url` and `2` for `getHTTPUrl_2`."""
    return _WORD.findall(name)


def camel_case(name: str) -> str:
    return _SNAKE.sub(lambda match: match[1].upper(), name)


def with_camel_case(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns an object with its keys in camel case, and without those that are null."""
    return {camel_case(name): value for name, value in fields.items() if value is not None}


def is_uuid(text: str) -> bool:
    return _UUID.fullmatch(text) is not None


def holds_uuid(text: str) -> bool:
    return _UUID.search(text) is not None


def looks_generated(id: str) -> bool:
    """Returns whether a value that is known to be an id was drawn at random, unlike `LEAVE-17` or `orderNumber7`."""
    if len(id) > 300:
        return False
    return (holds_uuid(id) or _HEX_ID.search(id) is not None) or any(
        (len(token) >= 8 and not _WORDS_AND_NUMBER.fullmatch(token)) or (len(token) >= 20 and not token.isalpha())
        for token in re.findall(r"[A-Za-z0-9]+", id)
    )


def without_ids(name: str) -> str:
    """Returns a name or a node id with `{id}` in place of each generated id. Versions and model dates stay."""
    return _replaced(name[:_LONGEST]) + name[_LONGEST:]


@lru_cache(maxsize=4096)
def _replaced(name: str) -> str:
    name = _ID.sub(lambda found: found[0] if found["call"] and _is_words(found[0]) else "{id}", name)
    return re.sub(r"(?<=/)\d+(?=[/?]|$)", "{id}", name) if _REQUEST.match(name) else name


def _is_words(token: str) -> bool:
    """Random letters change case far more often than real words do, and the longer runs of them often lack a vowel."""
    words = words_of(token)
    spoken = sum(len(word) for word in words if len(word) > 2 and re.search("[aeiouyAEIOUY]", word))
    return len(token) > 2.7 * len(words) and spoken * 2 > len(token)

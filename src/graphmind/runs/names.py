"""Names that hold an id which is new in every run, such as `run.6f8d2449-…` or `GET /api/tasks/60494115-…`."""

import re
from functools import lru_cache

from graphmind.patterns import deferred

_ID = deferred(
    r"""
    (?<![A-Za-z0-9])
    (?:
        [0-9A-Fa-f]{8}(?:[-_][0-9A-Fa-f]{4}){3}[-_][0-9A-Fa-f]{12}                  # a UUID
      | \d{4}-\d\d-\d\d[T_ ]\d\d[:-]\d\d[:-]\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?      # a time
      | 0x[0-9A-Fa-f]{8,}                                                           # an address
      | [0-9A-Fa-f]{16,} | \d{10,}                                                  # a digest, or a clock's count
      | (?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}                                        # the start of a UUID
      | (?=(?:[A-Za-z]*\d+(?=[A-Za-z])){3})[A-Za-z0-9]{16,}                         # a ULID or a random token
      | (?<=\#)\d{3,} | (?<=[a-z]{2}[-_:.\ ])(?!20\d{6}\b)\d{5,}                     # a ticket's or a job's number
      | (?<=/)\d{3,}(?=[/?]|$)                                                      # a row's number in a path
    )
    (?![A-Za-z0-9])
    """,
    re.VERBOSE,
)
# In the path of a request, a number of any size is an id.
_REQUEST = re.compile(r"(?:\w+:)?(?:GET|POST|PUT|PATCH|DELETE) ")
_LONGEST = 1000


def without_ids(name: str) -> str:
    """Returns a name or a node id with `{id}` in place of each generated id. Versions and model dates stay."""
    return _replaced(name[:_LONGEST]) + name[_LONGEST:]


@lru_cache(maxsize=4096)
def _replaced(name: str) -> str:
    name = _ID.sub("{id}", name)
    return re.sub(r"(?<=/)\d+(?=[/?]|$)", "{id}", name) if _REQUEST.match(name) else name

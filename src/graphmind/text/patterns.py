"""Patterns that are compiled at their first use. Most programs need few, and must not wait for them all at start."""

import re
from typing import Any, cast


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self._source = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        # Kept as an attribute, so that later uses cost no more than a compiled pattern's.
        value = vars(self)[name] = getattr(re.compile(self._source, self._flags), name)
        return value


def deferred(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Deferred(source, flags))

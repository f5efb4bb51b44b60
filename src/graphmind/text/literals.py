"""Reading values that a Python library wrote with `repr`."""

import json
from typing import Any

_LONGEST = 200_000


def python_literal(text: object) -> Any:
    """Returns the value, or None if it is not plain data that JSON can hold, as `[...]` is not."""
    if not isinstance(text, str) or len(text) > _LONGEST:
        return None
    from ast import literal_eval  # Late, since a hook seldom needs it.

    try:
        return json.loads(json.dumps(literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None

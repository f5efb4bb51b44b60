"""Reading a value that a framework printed as Python does, so that a path can lead into it."""

import ast
import re
from typing import Any

_LONGEST = 1_000_000
_BEGINS = re.compile(r"[\[({]|[\w.]+\(")
# How `str` prints a pydantic model: `id=1 name='Refund'`.
_FIELDS = re.compile(r"\w+=\S")
_BETWEEN_FIELDS = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?<!,) (?=\w+=)""")


def opened(text: Any) -> Any:
    """Returns a printed dict, list or object as JSON values, and anything else as the very same object."""
    if not isinstance(text, str) or len(text) > _LONGEST or not (_BEGINS.match(text) or _FIELDS.match(text)):
        return text
    source = text if _BEGINS.match(text) else f"dict({_BETWEEN_FIELDS.sub(lambda found: found[1] or ', ', text)})"
    try:
        # It is only parsed, and never run.
        value = _value(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text
    return value if isinstance(value, dict | list) else text


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            return {str(key and _value(key)): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(args=[], keywords=[_, *_] as fields):
            return {str(field.arg): _value(field.value) for field in fields}
    return ast.unparse(node)

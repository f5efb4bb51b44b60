"""A function as a tool: its input schema, and its arguments checked against it."""

import contextlib
import inspect
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import msgspec

from graphmind.errors import InputError
from graphmind.workspace import Workspace

Schema = dict[str, Any]
Answer = Mapping[str, object]


class Tool:
    """The function takes the workspace and then the arguments; its docstring is the tool's description."""

    def __init__(
        self,
        function: Callable[..., Answer],
        *,
        writes: bool = False,
        destructive: bool = False,
        idempotent: bool = True,
    ) -> None:
        self.name = function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        self.writes = writes
        self.destructive = destructive
        self.idempotent = idempotent
        self._function = function

    @cached_property
    def input_schema(self) -> Schema:
        schema = msgspec.json.schema(self._arguments)
        return _flatten(schema, schema["$defs"])

    def call(self, workspace: Workspace, arguments: Mapping[str, object] | None) -> Answer:
        given = _tidied(dict(arguments or {}), self.input_schema)
        try:
            checked = msgspec.convert(given, self._arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            cause = str(error).replace("`$.", "`").replace(" | null", "")
            cause = re.sub(
                r"^Object (contains )?(.*?)field", r"\2argument" if " - at " not in cause else r"\2key", cause
            )
            takes = _outline(self.input_schema)
            raise InputError(f"Bad arguments for {self.name}: {cause}. It takes {takes}.") from None
        return self._function(workspace, **msgspec.structs.asdict(checked))

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        _, *parameters = inspect.signature(self._function).parameters.values()
        fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
        return msgspec.defstruct(self.name, fields, rename="camel", forbid_unknown_fields=True)


def _tidied(value: object, schema: Schema) -> object:
    """Some clients send an array as a JSON string, and models send null for what they mean to leave out."""
    if isinstance(value, str) and schema.get("type") in ("array", "object"):
        with contextlib.suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            value = msgspec.json.decode(value)
    if isinstance(value, list) and "items" in schema:
        return [_tidied(item, schema["items"]) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        return {
            key: _tidied(part, schema["properties"].get(key, {})) for key, part in value.items() if part is not None
        }
    return value


def _flatten(schema: Schema, definitions: Schema) -> Schema:
    """Real clients reject `$ref` and `anyOf`, so references are written out and optional means "may be left out"."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | {"description": schema.get("description")}
    if "anyOf" in schema:
        (option,) = (option for option in schema["anyOf"] if option.get("type") != "null")
        return _flatten(option, definitions) | {key: schema[key] for key in ("description",) if key in schema}
    kept = ("type", "description", "enum", "minimum", "maximum", "default", "required")
    flat = {key: schema[key] for key in kept if schema.get(key) not in (None, [])}
    if "enum" in flat:
        flat["type"] = "string"
    if flat["type"] == "array":
        flat["items"] = _flatten(schema["items"], definitions)
    if flat["type"] == "object":
        advertised = {name: field for name, field in schema["properties"].items() if not field.get("deprecated")}
        flat["properties"] = {name: _flatten(field, definitions) for name, field in advertised.items()}
    return flat


def _outline(schema: Schema) -> str:
    """A schema in one line, such as `{names: [string], depth?: integer}`."""
    if schema["type"] == "array":
        return f"[{_outline(schema['items'])}]"
    if schema["type"] == "object":
        required = schema.get("required", ())
        fields = (f"{name}{'' if name in required else '?'}: {_outline(s)}" for name, s in schema["properties"].items())
        return f"{{{', '.join(fields)}}}"
    return " | ".join(schema.get("enum") or [schema["type"]])

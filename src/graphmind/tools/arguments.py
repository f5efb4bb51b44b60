"""A tool's arguments: their schema, and reading them as real clients and models send them."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.inspect import CollectionType, DictType, Metadata, StrType, StructType, Type, UnionType

from graphmind.text import unicode
from graphmind.text.names import words_of
from graphmind.text.wording import shortened

_MAX_NAMED = 20
_LONGEST_NAME = 40
_FOR_PERSONAL = {("scope", "personal"), ("scope", "private"), ("personal", "true"), ("private", "true")}
_LIST_OF_STRINGS = re.compile(r"""\s*\[\s*["']""")

Schema = dict[str, Any]

# The schema shows only the most expressive member of a union. The others are still accepted.
_WIDEST_FIRST = ("array", "object", "string", "number", "integer", "boolean")
_KEPT = ("type", "description", "enum", "minimum", "maximum", "default", "required")


class NearMiss(Exception):
    """An unknown name is so like a real one that ignoring it would lose what the caller meant."""


class Shape(NamedTuple):
    """What a declared type takes."""

    takes_text: bool
    takes_object: bool
    # If it takes a list, and if it takes an object with known keys.
    items: "Shape | None"
    fields: "Mapping[str, Shape] | None"


def shape_of(declared: Type) -> Shape:
    members = _members(declared)
    array = next((each for each in members if isinstance(each, CollectionType)), None)
    struct = next((each for each in members if isinstance(each, StructType)), None)
    return Shape(
        takes_text=any(isinstance(each, StrType) for each in members),
        takes_object=any(isinstance(each, StructType | DictType) for each in members),
        items=shape_of(array.item_type) if array else None,
        fields={field.encode_name: shape_of(field.type) for field in struct.fields} if struct else None,
    )


class ArgumentReader:
    """Reshapes one call's arguments to their declared types, and lists the unknown ones in `ignored`.

    `meant_personal` is the place of an unknown one that asks for the personal memory.
    """

    def __init__(self) -> None:
        self.ignored: list[str] = []
        self.meant_personal: str | None = None

    def read(self, value: object, shape: Shape, path: str = "") -> object:
        """Returns the value reshaped. What cannot be is returned as it is, for validation to report."""
        if isinstance(value, str) and shape.items:
            value = _as_list(value, shape.items, takes_text=shape.takes_text)
        elif isinstance(value, str) and shape.takes_object and isinstance(decoded := _decoded(value), dict):
            value = decoded
        if isinstance(value, dict) and shape.items and not shape.takes_object:
            value = [value]
        if isinstance(value, list) and shape.items:
            return [self.read(item, shape.items, f"{path}[]") for item in value]
        if isinstance(value, dict) and shape.fields is not None:
            return self._read_fields(value, shape.fields, path)
        return value

    def _read_fields(self, value: Mapping[str, object], fields: Mapping[str, Shape], path: str) -> dict[str, object]:
        # Models send null for what they mean to leave out.
        given = {key: part for key, part in value.items() if part is not None}
        known = {}
        for key, part in given.items():
            name = key if key in fields else shortened(unicode.repair(key), _LONGEST_NAME)
            place = f"{path}.{name}" if path else name
            if key in fields:
                known[key] = self.read(part, fields[key], place)
            elif meant := next((real for real in fields if _is_near_miss(name, real, given)), None):
                unknown = f"key `{name}` in `{path}`" if path else f"argument `{name}`"
                raise NearMiss(f"unknown {unknown}, which is probably `{meant}`")
            else:
                self._ignore(name, part, place)
        return known

    def _ignore(self, name: str, value: object, place: str) -> None:
        if isinstance(value, str | bool) and (name.lower(), str(value).lower()) in _FOR_PERSONAL:
            self.meant_personal = place
        if place not in self.ignored and len(self.ignored) < _MAX_NAMED:
            self.ignored.append(place)


def _members(declared: Type) -> list[Type]:
    if isinstance(declared, Metadata):
        return _members(declared.type)
    if isinstance(declared, UnionType):
        return [member for each in declared.types for member in _members(each)]
    return [declared]


def _as_list(text: str, items: Shape, *, takes_text: bool) -> object:
    """Returns the list that a string stands for: some clients send one as JSON, and models send "A" for ["A"]."""
    decoded = _decoded(text)
    if items.fields is not None:
        if isinstance(decoded, dict | list):
            return decoded
    # Where strings are expected, "[1]" is a name or a fact, and not a list.
    elif isinstance(decoded, list) and (not items.takes_text or all(isinstance(x, str) for x in decoded)):
        return decoded
    # A list in broken JSON must not be stored as one fact.
    if takes_text or _LIST_OF_STRINGS.match(text):
        return text
    return [text] if text else []


def _decoded(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def _is_near_miss(name: str, real: str, given: Collection[str]) -> bool:
    """Returns whether `name` is `real` misspelt (`limt`, `change_id`), or stands in for it in short (`id`)."""
    from rapidfuzz.distance import OSA

    words, real_words = ([word.lower() for word in words_of(each)] for each in (name, real))
    slips = 1 if len(real) < 8 else 2
    if OSA.distance("".join(words), "".join(real_words)) <= slips:
        return True
    return real not in given and bool(words) and set(words) <= set(real_words)


def flat_schema(arguments: type[msgspec.Struct]) -> Schema:
    schema = msgspec.json.schema(arguments)
    return _flatten(schema, schema["$defs"])


def outline(schema: Schema) -> str:
    """Returns a schema in one line, such as `{names: [string], depth?: integer}`."""
    if schema["type"] == "array":
        return f"[{outline(schema['items'])}]"
    if "additionalProperties" in schema:
        return f"{{any name: {outline(schema['additionalProperties'])}}}"
    if schema["type"] == "object":
        required = schema.get("required", ())
        fields = (f"{name}{'' if name in required else '?'}: {outline(s)}" for name, s in schema["properties"].items())
        return f"{{{', '.join(fields)}}}"
    return " | ".join(map(str, schema.get("enum") or [schema["type"]]))


def _flatten(schema: Schema, definitions: Schema) -> Schema:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | {"description": schema.get("description")}
    flat = {key: schema[key] for key in _KEPT if schema.get(key) not in (None, [])}
    if "anyOf" in schema:
        # Null is left out: an optional argument is one that may be missing.
        members = [_flatten(member, definitions) for member in schema["anyOf"] if member.get("type") != "null"]
        return min(members, key=lambda member: _WIDEST_FIRST.index(member["type"])) | flat
    if "enum" in flat:
        flat["enum"] = [value for value in flat["enum"] if value is not None]
        flat["type"] = "integer" if isinstance(flat["enum"][0], int) else "string"
    flat.setdefault("type", "string")
    if flat["type"] == "array":
        flat["items"] = _flatten(schema.get("items", {}), definitions)
    if flat["type"] == "object":
        advertised = {name: each for name, each in schema.get("properties", {}).items() if not each.get("deprecated")}
        flat["properties"] = {name: _flatten(each, definitions) for name, each in advertised.items()}
        if values := schema.get("additionalProperties"):
            flat["additionalProperties"] = _flatten(values, definitions)
    return flat

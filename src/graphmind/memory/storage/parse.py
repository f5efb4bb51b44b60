"""A graph from the bytes of a file: one JSON document, or the JSON Lines of the official memory server."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from itertools import chain
from sys import intern
from typing import Any
from unicodedata import normalize

import msgspec

from graphmind.memory.facts import keys
from graphmind.memory.facts.entity import Detail, Entity, Extra, texts_in, united_extra
from graphmind.memory.graph import Graph, Layout, Triple
from graphmind.memory.limits import DEPTH_LIMIT, MAX_DEPTH, STRING_LIMIT, SURELY_SHORT, quoted, too_long
from graphmind.text.json_stream import JsonStream, Malformed

Record = dict[str, Any]
Adapter = Callable[[Record], None]

# Written when no other line would show that a file is a graph in JSON Lines. The official server skips it.
EMPTY_MARKER = {"type": "_empty"}

_GRAPH_KEYS = frozenset({"entities", "relations"})
_ENTITY_KEYS = frozenset({"name", "entityType", "observations"})
_RELATION_KEYS = frozenset({"from", "to", "relationType"})
_NOT_A_GRAPH = 'it is not a graph: expected an object with "entities" and "relations", or one entity or relation a line'


class ObjectObservations(Malformed):
    """The observations are objects, as some forks of the official server write them."""


def parse(
    pieces: Iterable[bytes], blank_layout: Layout = "json", older: Graph | None = None, adapt: Adapter | None = None
) -> Graph:
    """Returns the graph in a file. Entities equal to those of `older` are its objects, so memory holds them once.

    `adapt` edits each entity's record before it is read, which lets an import take other forms.
    """
    # Numbers stay as they were written: a float would round them.
    raw = msgspec.Raw
    stream = JsonStream(
        pieces, json.JSONDecoder(object_pairs_hook=_object, parse_float=raw, parse_int=raw, parse_constant=raw)
    )
    tables = _Tables(older or Graph(), adapt)
    if not stream.has_more():
        return Graph(layout=blank_layout)
    line = stream.line
    first = _read_by_member(stream, tables) if stream.at_object_of_several_lines() else stream.value()
    if not stream.has_more():
        if first == []:
            return Graph(layout=blank_layout)
        if isinstance(first, dict) and (not first or _kind(first) == "graph"):
            return _from_document(first, tables)
    return _from_lines(first, line, stream, tables)


def _read_by_member(stream: JsonStream, tables: "_Tables") -> Record:
    """Returns the first object of a file. If it is a graph, its records go straight into `tables`."""
    pairs: list[tuple[str, Any]] = []
    is_record = False
    for key in stream.keys():  # noqa: SIM118
        is_record |= key in ("type", "name", "from")
        if key in _GRAPH_KEYS and not is_record and stream.at_array():
            pairs.append((key, _Streamed() if _add_all(key, stream.items(), tables) else []))
        else:
            pairs.append((key, stream.value()))
    return _object(pairs)


class _Streamed:
    """Stands for a list whose records were taken as they came."""


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        # A careless merge leaves these, and keeping only the last would lose facts.
        for key, value in pairs:
            if record[key] != value:
                name = record.get("name")
                owner = f"entity {quoted(name)}" if isinstance(name, str) else "an object"
                raise Malformed(f"{owner} has the key {quoted(key)} twice, with different values")
    return record


def _kind(record: Record) -> str | None:
    kind = record.get("type")
    if kind in ("entity", "relation"):
        return str(kind)
    if isinstance(kind, str) and (typed := normalize("NFKC", kind[:20]).strip(" .").lower()) in ("entity", "relation"):
        return typed
    if kind is None and ("entityType" in record or "entities" not in record):
        if "name" in record and ("entityType" in record or "observations" in record or len(record) == 1):
            return "entity"
        if "from" in record and "to" in record and ("relationType" in record or len(record) == 2):
            return "relation"
    return "graph" if "entities" in record or "relations" in record else None


def _from_document(document: Record, tables: "_Tables") -> Graph:
    for key in ("entities", "relations"):
        records = document.get(key)
        if isinstance(records, list):
            _add_all(key, records, tables)
        elif not isinstance(records, _Streamed | None):
            raise Malformed(f'"{key}" must be a list')
    return tables.graph("json", extra=_extra(document, _GRAPH_KEYS, depth=1))


def _add_all(key: str, records: Iterable[object], tables: "_Tables") -> int:
    """Adds the records of one of a document's two lists, and returns how many there were."""
    add = tables.add_entity if key == "entities" else tables.add_relation
    number = 0
    for number, record in enumerate(records, 1):
        try:
            if not isinstance(record, dict):
                raise Malformed("it must be an object")
            add(record, depth=3)
        except Malformed as error:
            raise type(error)(f'item {number} of "{key}": {error}') from None
    return number


def _from_lines(first: object, first_line: int, stream: JsonStream, tables: "_Tables") -> Graph:
    def records() -> Iterator[object]:
        yield first
        while stream.has_more():
            yield stream.value()

    foreign = []
    recognised = False
    only_markers = True
    for record in records():
        try:
            if not isinstance(record, dict):
                raise Malformed(_NOT_A_GRAPH)
            kind = _kind(record)
            streamed = record is first and any(isinstance(value, _Streamed) for value in record.values())
            if streamed or (kind == "graph" and "type" not in record):
                raise Malformed('an object with "entities" or "relations" must be the only JSON in the file')
            if kind in ("entity", "relation"):
                record.pop("type", None)
                (tables.add_entity if kind == "entity" else tables.add_relation)(record, depth=1)
                recognised = True
            elif record == EMPTY_MARKER:
                recognised = True
            else:
                foreign.append(_as_text(record, depth=0))
                only_markers &= str(record.get("type")).startswith("_")
        except Malformed as error:
            raise type(error)(f"line {first_line if record is first else stream.line}: {error}") from None
    if not recognised and not only_markers:
        raise Malformed(_NOT_A_GRAPH)
    return tables.graph("jsonl", foreign=tuple(foreign))


class _Tables:
    """Records as they come, checked, with those of one name or triple united at the end."""

    def __init__(self, older: Graph, adapt: Adapter | None) -> None:
        self._older = older.entities
        self._adapt = adapt
        self._entities: dict[str, Entity] = {}
        self._relations: dict[Triple, Extra] = {}
        self._entities_again: dict[str, list[Entity]] = defaultdict(list)
        self._relations_again: dict[Triple, list[Extra]] = defaultdict(list)
        self._leftovers: list[tuple[str, Detail]] = []

    def add_entity(self, record: Record, depth: int) -> None:
        name = _string(record, "name")
        try:
            entity = self._entity(name, record, depth)
        except Malformed as error:
            raise type(error)(f"entity {quoted(name)}: {error}") from None
        if name in self._entities:
            self._entities_again[name].append(entity)
        else:
            self._entities[name] = older if (older := self._older.get(name)) and older == entity else entity

    def _entity(self, name: str, record: Record, depth: int) -> Entity:
        if self._adapt:
            self._adapt(record)
        kind, observations = _string(record, "entityType", required=False), _observations(record)
        if not (others := len(record) - 1 - ("entityType" in record) - ("observations" in record)):
            return Entity(kind, observations)
        if others == len(observations) and (dates := keys.plain_dates(record, observations)):
            return Entity(kind, observations, dates=dates)
        details = keys.take_details(record)
        if any(too_long(text) for detail in details for text in texts_in(detail)):
            raise Malformed(f"a fact that a key names is over {STRING_LIMIT}")
        entity = Entity(kind, observations, _extra(record, _ENTITY_KEYS, depth))
        if details:
            entity, leftovers = keys.attached(entity, details)
            self._leftovers += [(name, detail) for detail in leftovers]
        return entity

    def add_relation(self, record: Record, depth: int) -> None:
        triple = _triple(record)
        extra = () if record.keys() <= _RELATION_KEYS else _extra(record, _RELATION_KEYS, depth)
        if self._relations.setdefault(triple, extra) is not extra:
            self._relations_again[triple].append(extra)

    def graph(self, layout: Layout, extra: Extra = (), foreign: tuple[str, ...] = ()) -> Graph:
        for name, others in self._entities_again.items():
            self._entities[name] = self._entities[name].united(*others)
        for triple, extras in self._relations_again.items():
            self._relations[triple] = united_extra(self._relations[triple], *extras)
        return Graph(
            entities=self._entities,
            relations=self._relations,
            layout=layout,
            extra=extra,
            foreign=foreign,
            repeated=tuple(self._entities_again),
            leftovers=tuple(self._leftovers),
        )


def _triple(record: Record) -> Triple:
    return _string(record, "from"), _string(record, "to"), _string(record, "relationType", required=False)


def _string(record: Record, key: str, required: bool = True) -> str:
    value = record.get(key)
    if isinstance(value, str):
        if len(value) > SURELY_SHORT and too_long(value):
            raise Malformed(f'"{key}" is over {STRING_LIMIT}')
        return intern(value)
    if value is None and not required:
        return ""
    raise Malformed(f'"{key}" is missing' if value is None else f'"{key}" must be a string')


def _observations(record: Record) -> tuple[str, ...]:
    texts = record.get("observations")
    if texts is None:
        return ()
    if not isinstance(texts, list) or not all(map(str.__instancecheck__, texts)):
        has_objects = isinstance(texts, list) and any(isinstance(text, dict) for text in texts)
        raise (ObjectObservations if has_objects else Malformed)('"observations" must be a list of strings')
    if sum(map(len, texts)) > SURELY_SHORT and any(map(too_long, texts)):
        raise Malformed(f"an observation is over {STRING_LIMIT}")
    return tuple(dict.fromkeys(texts))


def _extra(record: Record, known: Set[str], depth: int) -> Extra:
    return tuple((key, _as_text(value, depth)) for key, value in record.items() if key not in known)


def _as_text(value: object, depth: int) -> str:
    _check_limits(value, depth)
    return msgspec.json.encode(value).decode()


def _check_limits(value: object, depth: int) -> None:
    if isinstance(value, str) and too_long(value):
        raise Malformed(f"a value is over {STRING_LIMIT}")
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise Malformed(f"a value is over {DEPTH_LIMIT}")
        for part in chain(value, value.values()) if isinstance(value, dict) else value:
            _check_limits(part, depth + 1)

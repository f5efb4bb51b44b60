"""Rows to and from their tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import starmap
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from graphmind.runs.model import Score
from graphmind.runs.rows import Row, RunRow
from graphmind.runs.store.database import Session

R = TypeVar("R", bound=Struct)

_OPENS_JSON = ord("{")
_as_msgpack = msgspec.msgpack.Encoder().encode


def _encode(value: Struct) -> bytes:
    try:
        return _as_msgpack(value)
    except OverflowError:
        return msgspec.json.encode(value)  # A count of more than 64 bits.


class Table(Generic[R]):
    """A table with a column for each field of a struct. A field that is itself a struct is stored encoded."""

    def __init__(self, name: str, row_type: type[R], key: str = "") -> None:
        """`key` is the column that `update` finds a row by."""
        fields = msgspec.structs.fields(row_type)
        self.name = name
        self._names = [field.name for field in fields]
        # For a `select` or a `returning` whose results go to `read`.
        self.columns = ", ".join(f"{name}.{column}" for column in self._names)
        self._type = row_type
        self._key = key
        # MessagePack is a fifth smaller than the JSON that format 1 wrote.
        self._decoders = {
            field.name: (msgspec.json.Decoder(field.type).decode, msgspec.msgpack.Decoder(field.type).decode)
            for field in fields
            if isinstance(field.type, type) and issubclass(field.type, Struct)
        }
        self._encoded_places = [self._names.index(column) for column in self._decoders]

    def select(self, session: Session, condition: str, *parameters: object) -> list[R]:
        return self.read(
            session, session.execute(f"select {self.columns} from {self.name} where {condition}", *parameters)
        )

    def first(self, session: Session, condition: str, *parameters: object) -> R | None:
        return next(iter(self.select(session, condition, *parameters)), None)

    def select_in(self, session: Session, condition: str, values: Collection[object], *parameters: object) -> list[R]:
        """Like `select`, with the values in place of `{}`."""
        sql = f"select {self.columns} from {self.name} where {condition}"
        return self.read(session, session.execute_in(sql, values, *parameters))

    def read(self, session: Session, results: Iterable[tuple[Any, ...]]) -> list[R]:
        rows = list(starmap(self._type, results))
        for column, (from_json, from_msgpack) in self._decoders.items():
            for row in rows:
                data = getattr(row, column)
                setattr(row, column, from_json(data) if data[0] == _OPENS_JSON else from_msgpack(data))
        return rows

    def insert(self, session: Session, rows: Iterable[R]) -> None:
        session.insert_rows(self.name, self._names, [self._values(session, row) for row in rows])

    def update(self, session: Session, changes: Iterable[tuple[R, R]]) -> None:
        """Takes each row as it is stored and as it should be, and sets the columns that differ."""
        by_columns: defaultdict[tuple[str, ...], list[list[object]]] = defaultdict(list)
        for old, new in changes:
            pairs = zip(self._names, astuple(old), astuple(new), self._values(session, new), strict=True)
            if changed := {column: value for column, before, after, value in pairs if before != after}:
                by_columns[tuple(changed)].append([*changed.values(), getattr(old, self._key)])
        for columns, values in by_columns.items():
            assignments = ", ".join(f"{column} = ?" for column in columns)
            session.execute_many(f"update {self.name} set {assignments} where {self._key} = ?", values)

    def _values(self, session: Session, row: R) -> list[object]:
        values = list(astuple(row))
        for place in self._encoded_places:
            values[place] = _encode(values[place])
        return values


class _RunTable(Table[RunRow]):
    """`alive_until` is stored by the database's clock, so that machines whose clocks differ agree on what is alive."""

    def read(self, session: Session, results: Iterable[tuple[Any, ...]]) -> list[RunRow]:
        runs = super().read(session, results)
        for run in runs:
            if run.alive_until:
                run.alive_until -= session.clock_ahead
        return runs

    def _values(self, session: Session, row: RunRow) -> list[object]:
        if row.alive_until:
            row = replace(row, alive_until=row.alive_until + session.clock_ahead)
        return super()._values(session, row)


RUNS = _RunTable("runs", RunRow, key="number")
EXECUTIONS = Table("executions", Row, key="id")
SCORES = Table("scores", Score)

"""Choosing the engine for a database."""

from pathlib import Path

from graphmind.runs.store.database import Database
from graphmind.runs.store.engines.sqlite import SQLite


def open_database(location: Path | str, lock_seconds: float, *, untouched: bool = False) -> Database:
    """Returns the SQLite file at a path, or the PostgreSQL database at a URL. It connects when it is used."""
    database = _engine(location, lock_seconds, untouched)
    database.after_upgrade = _correct
    return database


def _correct(database: Database) -> None:
    from graphmind.runs.store.writing.corrections import correct_if_due  # Slow to load, and a hook seldom needs it.

    correct_if_due(database)


def _engine(location: Path | str, lock_seconds: float, untouched: bool) -> Database:
    if isinstance(location, Path) and untouched:
        from graphmind.runs.store.engines.untouched import UntouchedSQLite

        return UntouchedSQLite(location, lock_seconds)
    if isinstance(location, Path):
        return SQLite(location, lock_seconds)
    from graphmind.runs.store.engines.postgres import PostgreSQL

    return PostgreSQL(location, lock_seconds)

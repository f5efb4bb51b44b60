"""How much of each transcript has been imported, and which of its runs must not come back."""

import hashlib
import os
from collections.abc import Collection, Iterable

import msgspec

from graphmind.runs.store.database import Session
from graphmind.text import jsontext


class Bookmark(msgspec.Struct):
    size: int
    modified: int
    # How many records were read, and their checksum.
    records: int = 0
    checksum: int = 0
    run_ids: list[str] = []
    # The turns that a fork has from another chat, and that were not stored from this file.
    copied_run_ids: list[str] = []
    # The paths of its sub-agents' transcripts.
    children: list[str] = []
    # The version of the readers that stored the file's start. Release 1.1 has 0.
    version: int = 0
    # For each value of a secret variable in the file: its first byte, its length, and a checksum of what precedes it.
    secret_places: list[tuple[int, int, int]] = []


_decode = msgspec.json.Decoder(Bookmark).decode


def load(session: Session, paths: Iterable[str]) -> dict[str, Bookmark]:
    by_key = {_key(path): path for path in paths}
    found = session.execute_in("select file, bookmark from bookmarks where file in ({})", by_key)
    return {by_key[key]: _decode(bookmark) for key, bookmark in found}


def save(session: Session, path: str, bookmark: Bookmark) -> None:
    sql = "insert into bookmarks values (?, ?) on conflict (file) do update set bookmark = excluded.bookmark"
    session.execute(sql, _key(path), jsontext.encode(bookmark))


def turns_by_file(session: Session) -> list[set[str]]:
    """Returns the ids of the turns in each transcript. A fork shares some with the chat that it was made from."""
    marks = (_decode(bookmark) for (bookmark,) in session.execute("select bookmark from bookmarks"))
    return [{*mark.copied_run_ids, *mark.run_ids} for mark in marks]


def removed_runs(session: Session, marks: Collection[Bookmark]) -> set[str]:
    """Returns the ids of the runs that were imported, and are no longer there."""
    ids = {id for mark in marks for id in mark.run_ids}
    return ids - {id for (id,) in session.execute_in("select id from runs where id in ({})", ids)}


def note_removed(session: Session, run_ids: Iterable[str]) -> None:
    session.execute_many("insert into removed_runs values (?) on conflict do nothing", [(_key(id),) for id in run_ids])


def removed_by_user(session: Session, run_ids: Iterable[str]) -> set[str]:
    """Returns those of the runs that were removed, and that no import has brought back."""
    by_key = {_key(id): id for id in run_ids}
    ids = {by_key[key] for (key,) in session.execute_in("select run from removed_runs where run in ({})", by_key)}
    return ids - {id for (id,) in session.execute_in("select id from runs where id in ({})", ids)}


def _key(name: str) -> str:
    """A path may be too long for an index, and need not be valid text. A removed run's id must not stay readable."""
    return hashlib.blake2b(os.fsencode(name), digest_size=16).hexdigest()

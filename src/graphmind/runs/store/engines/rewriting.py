"""Freeing the space of removed runs in a SQLite file, and writing it anew so that nothing of them stays in it.

`secure_delete` misses the copies that SQLite leaves when it moves a row, and those of older releases. Writers wait
while the file is rewritten, and a large one takes longer than they can wait. So the job gives way to them, and an
empty file beside the database says that it is still due.
"""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from graphmind.runs.store.database import Database, Pacer

_MERGED_PAGES, _FREED_PAGES = 200, 1000
_MOST_KEPT_WAITING = 3.0
_STEPS_BETWEEN_CHECKS = 10_000


def free_pages(database: Database) -> None:
    """Works in short steps, so that intake goes on between them."""
    # A negative merge starts to fold the text index into one.
    pacer, pages = Pacer(), -_MERGED_PAGES
    while True:
        with database.writing() as session:
            ((before,),) = session.execute("select total_changes()")
            session.execute("insert into words (words, rank) values ('merge', ?)", pages)
            if session.execute("select total_changes()")[0][0] - before < 2:
                ((free,),) = session.execute("pragma freelist_count")
                break
        pages = _MERGED_PAGES
        pacer.give_way_if_due()
    for _ in range(0, free, _FREED_PAGES):
        with database.writing() as session:
            # Python steps a statement that returns no rows only once, and each step frees one page.
            for _ in range(_FREED_PAGES):
                session.execute("pragma incremental_vacuum(1)")
        pacer.give_way_if_due()


class Rewrite:
    def __init__(self, database: Path) -> None:
        self._mark = Path(f"{database}-rewrite")

    @property
    def is_due(self) -> bool:
        return self._mark.exists()

    def make_due(self) -> None:
        self._mark.touch(mode=0o600)

    def note_writer(self) -> None:
        """Tells a rewrite in any process that a writer wants the database."""
        with suppress(OSError):
            os.utime(self._mark)

    def run(self, connection: sqlite3.Connection) -> bool:
        """Returns False if it gave way, which leaves the database as it was."""
        with suppress(FileNotFoundError):
            os.utime(self._mark, (0, 0))
        wanted_since: float | None = None

        def must_give_way() -> bool:
            nonlocal wanted_since
            with suppress(OSError):
                if wanted_since is None and self._mark.stat().st_mtime:
                    wanted_since = time.monotonic()
            return wanted_since is not None and time.monotonic() >= wanted_since + _MOST_KEPT_WAITING

        connection.set_progress_handler(must_give_way, _STEPS_BETWEEN_CHECKS)
        try:
            connection.execute("vacuum")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                raise
            return False
        finally:
            connection.set_progress_handler(None, 0)
        self._mark.unlink(missing_ok=True)
        return True

"""The formats of the runs database. Each has a step that brings the one before it up to date.

A released step never changes: add another. Steps do not use the store's rows, which follow the latest format.
"""

from collections.abc import Callable

from graphmind.errors import StoreError
from graphmind.runs.store.database import Session
from graphmind.runs.store.migrations import format_1, format_2, format_3

STEPS: list[Callable[[Session], None]] = [format_1.upgrade, format_2.upgrade, format_3.upgrade]
VERSION = len(STEPS)
# The counter that holds the former format, from an upgrade until the stored runs have been judged again.
UNCORRECTED = "uncorrected"


def check(version: int, name: str) -> None:
    """Refuses a format that is newer than this program."""
    if version > VERSION:
        raise StoreError(
            f"The runs database {name} has format {version}, from a newer Graphmind; this one reads up to {VERSION}. "
            "Upgrade Graphmind, or choose another database with --db."
        )


def upgrade(session: Session, version: int) -> None:
    """Applies the steps after `version`. The caller commits them together with the new version, or not at all."""
    for step in STEPS[version:]:
        step(session)
    if version in (1, 2):
        # Left to `writing/corrections.py`, since it takes today's rules, which a step must not depend on.
        session.execute("insert into counters values (?, ?)", UNCORRECTED, version)

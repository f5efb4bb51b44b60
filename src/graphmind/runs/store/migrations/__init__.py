"""The formats of the runs database. Each has a step that brings the one before it up to date.

A released step never changes: add another. Steps do not use the store's rows, which follow the latest format.
"""

from collections.abc import Callable

from graphmind.errors import StoreError
from graphmind.runs.store.database import Session
from graphmind.runs.store.migrations import format_1, format_2, format_3

STEPS: list[Callable[[Session], None]] = [format_1.upgrade, format_2.upgrade, format_3.upgrade]
VERSION = len(STEPS)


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
        # After all the steps, since it works on today's rows. Late, since it loads all the rules.
        from graphmind.runs.store.migrations import corrections

        corrections.renew_signatures(session)
        if version == 1:
            corrections.correct_first_release(session)

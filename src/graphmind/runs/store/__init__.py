"""The database of runs. All SQL is in this package."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphmind.runs.store.api import Store
    from graphmind.runs.store.reading.reader import Reader

__all__ = ["Reader", "Store"]

# Loaded on first use: an assistant's hook asks one question of the database, and has no time for the rest.
_MODULES = {"Reader": "reading.reader", "Store": "api"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

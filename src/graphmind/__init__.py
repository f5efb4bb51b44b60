"""A local memory for AI agents: what they know, and what they did."""

from importlib import import_module
from typing import TYPE_CHECKING

from graphmind.errors import GraphmindError, InputError, NotFoundError, StoreError

if TYPE_CHECKING:
    from graphmind.memory import Memory

__version__ = "1.0.0"
__all__ = ["GraphmindError", "InputError", "Memory", "NotFoundError", "StoreError"]

# Loaded on first use, so that importing the package inside an agent costs next to nothing.
_MODULES = {"Memory": "graphmind.memory"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'graphmind' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULES[name]), name)
    return value

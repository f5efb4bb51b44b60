"""A local memory for AI agents: what they know, and what they did."""

from importlib import import_module

from graphmind.errors import Aborted, GraphmindError, InputError, NotFoundError, ReplayError, StoreError

# Type checkers know it by its name, and `typing` would be most of the time that this import takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from graphmind.memory import Memory
    from graphmind.proxy.replay.block import replay
    from graphmind.record.api import Span, configure, flush, run, score, span
    from graphmind.record.decorator import tool
    from graphmind.record.processor import SpanProcessor

__version__ = "1.2.0"
__all__ = [
    "Aborted",
    "GraphmindError",
    "InputError",
    "Memory",
    "NotFoundError",
    "ReplayError",
    "Span",
    "SpanProcessor",
    "StoreError",
    "configure",
    "flush",
    "replay",
    "run",
    "score",
    "span",
    "tool",
]

# Loaded on first use, so that importing the package inside an agent costs next to nothing.
_MODULES = {
    "Memory": "graphmind.memory",
    "SpanProcessor": "graphmind.record.processor",
    "replay": "graphmind.proxy.replay.block",
    "tool": "graphmind.record.decorator",
    **dict.fromkeys(("Span", "configure", "flush", "run", "score", "span"), "graphmind.record.api"),
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'graphmind' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULES[name]), name)
    return value

"""Moved to `graphmind.text.patterns`."""

from graphmind.text.patterns import deferred

__all__ = ["deferred"]

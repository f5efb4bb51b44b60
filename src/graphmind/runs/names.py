"""Moved to `graphmind.text.names`."""

from graphmind.text.names import without_ids

__all__ = ["without_ids"]

"""Moved to `graphmind.text.unicode`."""

from graphmind.text.unicode import decomposed

__all__ = ["decomposed"]

"""Moved to `graphmind.text.unicode`."""

from graphmind.text.unicode import repair, repair_escapes

__all__ = ["repair", "repair_escapes"]

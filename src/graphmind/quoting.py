"""Moved to `graphmind.text.shell`."""

from graphmind.text.shell import quoted

__all__ = ["quoted"]

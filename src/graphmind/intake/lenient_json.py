"""Moved to `graphmind.text.jsontext`."""

from graphmind.text.jsontext import loads

__all__ = ["loads"]

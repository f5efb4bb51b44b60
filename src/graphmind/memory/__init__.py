"""What an agent knows: a knowledge graph in one file."""

from graphmind.memory.api import Memory

__all__ = ["Memory"]

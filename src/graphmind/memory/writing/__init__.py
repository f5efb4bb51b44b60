"""The rules of each change to a graph."""

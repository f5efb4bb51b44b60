"""The ways to read a graph, other than asking it a question."""

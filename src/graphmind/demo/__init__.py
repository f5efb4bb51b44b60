"""A scripted support agent and a sample graph, for trying Graphmind with no key and no network."""

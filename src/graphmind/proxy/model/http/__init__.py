"""HTTP on both sides of the proxy: the server that the agent calls, and the upstream that gets its requests."""

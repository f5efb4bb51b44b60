"""What runs inside a user's process: the recording API, the span processor and the MCP proxy."""

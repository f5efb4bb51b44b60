"""Reading a stack trace, whether a tool's result is a failure, and whether two failures are the same.

Traces, the proxy, transcripts and hooks all ask here. An assistant waits for its hooks, so nothing slow is imported.
"""

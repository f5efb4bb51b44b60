"""The models' APIs. Each has one module in `apis`, and nothing else knows its messages, usage, streams or answers."""

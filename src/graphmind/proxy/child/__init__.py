"""The recorded program as a process: its variables, its output and signals, and what it leaves running."""

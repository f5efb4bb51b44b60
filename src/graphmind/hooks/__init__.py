"""What Graphmind does when a coding assistant calls its hook. It runs on every prompt, so it imports little."""

import os


def warn(problem: object) -> None:
    """Writes to standard error, which assistants log and do not show to the model."""
    printable = "".join(each if each.isprintable() else " " for each in str(problem)[:1000])
    os.write(2, f"graphmind hook: {printable}\n".encode())

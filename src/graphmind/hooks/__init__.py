"""What Graphmind does when a coding assistant calls its hook. It runs on every prompt, so it imports little."""

import os
import sys


def warn(problem: object) -> None:
    """Writes to standard error, which assistants log and do not show to the model."""
    printable = "".join(each if each.isprintable() else " " for each in str(problem)[:1000])
    os.write(2, f"graphmind hook: {printable}\n".encode())


def start_detached(arguments: "list[str | os.PathLike[str]]", variables: dict[str, str] | None = None) -> None:
    """Starts `python -m` with these arguments, as a process that outlasts the hook."""
    import subprocess

    subprocess.Popen(
        # With -P, no file of the project can stand in for a module.
        [sys.executable, "-P", "-m", *arguments],
        env=os.environ | (variables or {}),
        # An assistant waits until the hook's pipes are closed, and may then kill its process group.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # With no console at all, the Python of a virtual environment on Windows would open a window for one.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )

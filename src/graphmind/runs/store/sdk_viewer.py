"""The database of the viewer that comes with the published GraphMind SDKs, whose runs can be imported."""

import os

PATH = "~/.graphmind/graphmind.db"
TABLES = frozenset(["runs", "events"])


def import_command() -> str:
    """Returns the command that brings that viewer's runs over, or nothing if it has no database on this machine."""
    # Unlike pathlib's, these raise nothing for a home that is unknown or closed.
    return f"graphmind import {PATH}" if os.path.isfile(os.path.expanduser(PATH)) else ""  # noqa: PTH111, PTH113


def hint() -> str:
    command = import_command()
    return command and f"The GraphMind SDKs' own viewer has runs on this machine: `{command}` brings them over."

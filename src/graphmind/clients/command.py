"""The command that starts this copy of Graphmind from a client, which has another PATH, folder and environment."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from graphmind import installation, settings
from graphmind.assistants.assistant import ServerCommand
from graphmind.errors import InputError
from graphmind.memory.recall import encoder

# The stores are given as arguments, and the token is a secret that a server on stdio has no use for.
_NOT_CARRIED = ("GRAPHMIND_FILE", "GRAPHMIND_DB", "GRAPHMIND_TOKEN")


def server_command(arguments: Sequence[str], *, postgres: bool = False) -> ServerCommand:
    """Returns how to run `graphmind ARGUMENTS` with the settings that are in force here."""
    runner = _runner(["postgres"] if postgres else [])
    command, *leading = runner or _installed_program()
    server = ServerCommand(command, [*leading, *arguments], _settings_in_force(), installs=runner is not None)
    for text in (server.command, *server.args, *server.env.values()):
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError(
                f"{os.fsencode(text)!r} is not UTF-8, so no client's settings can hold it. Rename it."
            ) from None
    return server


def _installed_program() -> list[str]:
    script = Path(sys.executable).with_name("graphmind.exe" if sys.platform == "win32" else "graphmind")
    return [str(script)] if script.exists() else [sys.executable, "-m", "graphmind"]


def _runner(extras: Sequence[str]) -> list[str] | None:
    """Returns the uvx or pipx command to use when this copy lives in their cache, from which it may vanish."""
    environment = Path(sys.prefix)
    if not any((folder / "CACHEDIR.TAG").exists() for folder in environment.parents[:2]):
        return None
    if (environment / "pipx_metadata.json").exists():
        return [shutil.which("pipx") or "pipx", "run", "--spec", installation.requirement(extras), "graphmind"]
    # uv tells the programs that it runs where it is.
    if uv := os.getenv("UV"):
        return [uv, "tool", "run", "--from", installation.requirement(extras), "graphmind"]
    return None


def _settings_in_force() -> dict[str, str]:
    names = (name for name in sorted(os.environ) if name.startswith("GRAPHMIND_") and name not in _NOT_CARRIED)
    # A client that starts the server without the shell's variables must still find the downloaded model.
    caches = ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME") if encoder.model_in_use() else ()
    return {name: _from_anywhere(name, os.environ[name]) for name in (*names, *caches) if os.getenv(name)}


def _from_anywhere(name: str, value: str) -> str:
    """Returns a setting's value with a path made absolute. A model is either a folder or a name on the hub."""
    is_path = name.endswith(("_FILE", "_PRICES")) or (name.endswith("_MODEL") and Path(value).is_dir())
    return str(settings.absolute_path(value)) if is_path else value

"""Names and paths in the commands that Graphmind suggests."""

import re
import shlex
import sys


def quoted(word: str) -> str:
    """Returns one argument of a command, for the shells of this system."""
    # cmd knows only double quotes. But PowerShell would run a `$(...)` within them, and a name can be any text.
    if sys.platform == "win32" and not re.search(r'[$`"“”„]|\\\Z', word):
        return f'"{word}"'
    return shlex.quote(word)

"""Which chat is asking for the brief, since a tool's call and a command do not say."""

import os
import time
from contextlib import suppress
from pathlib import Path

import xxhash

from graphmind import settings
from graphmind.project import checkout_around

# Assistants set these for the commands that they run. A server's would go stale when the user starts another chat.
_VARIABLES = "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"
_LONGEST_TURN_SECONDS = 3600


def chat_of_command() -> str:
    return next(filter(None, map(os.getenv, _VARIABLES)), "")


def chat_of_tool() -> str:
    """Returns the chat in this checkout that was given a prompt last, unless it has answered."""
    with suppress(OSError):
        if (note := _note()).stat().st_mtime > time.time() - _LONGEST_TURN_SECONDS:
            return note.read_text("utf-8", "replace")
    return ""


def note_turn(chat: str, *, has_ended: bool) -> None:
    with suppress(OSError):
        if not has_ended:
            _note().parent.mkdir(0o700, parents=True, exist_ok=True)
            _note().write_text(chat, "utf-8")
        elif chat_of_tool() == chat:
            _note().unlink()


def _note() -> Path:
    checkout = os.fsencode(checkout_around(Path.cwd()) or Path.cwd())
    return settings.data_folder() / "hooks" / f"{xxhash.xxh3_64_hexdigest(checkout)}.asking"

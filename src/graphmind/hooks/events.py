"""An assistant's event, read the same way whichever assistant sent it, and the reply that it expects."""

import json
import os
import re
import sys
from typing import Any

from graphmind.errors import InputError
from graphmind.hooks.dialects import EVENTS, PROMPT
from graphmind.text import unicode

_TAIL_BYTES = 2 * 2**20
_PROJECT_VARIABLES = {"claude-code": "CLAUDE_PROJECT_DIR", "cursor": "CURSOR_PROJECT_DIR"}


class Event:
    def __init__(self, client: str, data: bytes) -> None:
        if client not in EVENTS:
            raise InputError(f"{client!r} is not a client with hooks. These are: {', '.join(EVENTS)}.")
        try:
            self._fields: dict[str, Any] = dict(json.loads(data, strict=False))
        except (ValueError, TypeError, RecursionError):
            raise InputError("Standard input does not hold an event, as a JSON object.") from None
        self.client = client
        self.name = self._text("hook_event_name", "hookEventName")
        self.moment = None if self._is_from_another_client() else EVENTS[client].get(self.name)
        self.chat = self._text("session_id", "sessionId", "conversation_id")
        self.transcript = self._text("transcript_path")
        self.cwd = _native(self._text("cwd"))
        self.is_resumed = self._text("source") == "resume"
        self.tool = self._text("tool_name")
        self.tool_input = self._fields.get("tool_input")

    def project_folder(self) -> str:
        """Returns a folder of the project. Claude Code's `cwd` follows its shell, which may have left it."""
        if (variable := _PROJECT_VARIABLES.get(self.client)) and (folder := os.getenv(variable)):
            return _native(folder)
        match self._fields.get("workspace_roots"):
            case [str(root), *_]:
                return _native(root)
        return self.cwd or "."

    def prompt(self) -> str:
        # Gemini CLI puts the brief before the first prompt.
        return self._text("prompt").rpartition("</hook_context>")[2].strip()

    def failure(self) -> str | None:
        """Returns the text of the tool's failure, or None if the tool did not fail."""
        if self.name.endswith("Failure"):
            return None if self._fields.get("is_interrupt") else self._text("error", "error_message")
        response = self._fields.get("tool_response")
        if isinstance(response, str):
            return response if self._codex_item_failed() else None
        if not isinstance(response, dict):
            return None
        if error := response.get("error"):
            return str(error.get("message", "") if isinstance(error, dict) else error)
        if self.tool == "run_shell_command" and isinstance(text := response.get("llmContent"), str):
            from graphmind.failures.shell_results import read_shell

            return text if read_shell(text).failed else None
        return None

    def last_compaction(self) -> str | None:
        """Returns Gemini CLI's latest summary of the chat. No event tells that it has made one."""
        if self.client != "gemini-cli":
            return None
        summary, found, _ = self._transcript_tail().rpartition(b"</state_snapshot>")
        return summary.rpartition(b"<state_snapshot>")[2].decode(errors="replace") if found else None

    def reply(self, context: str) -> bytes:
        """Returns the output that makes the assistant add `context` to the model's next request."""
        reply: dict[str, object] = {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": context}}
        if self.client == "cursor":
            reply = {"additional_context": context, **({"continue": True} if self.moment == PROMPT else {})}
        elif self.client == "vscode":
            # Its Copilot sessions read the text here, and its Local ones where Claude Code does.
            reply["additionalContext"] = context
        return unicode.repair(json.dumps(reply, ensure_ascii=False)).encode() + b"\n"

    def _is_from_another_client(self) -> bool:
        """Returns whether Cursor or VS Code is running Claude Code's hooks. Both do so, beside their own."""
        is_vscode = "timestamp" in self._fields and not os.getenv("CLAUDE_PROJECT_DIR")
        return self.client == "claude-code" and (is_vscode or "cursor_version" in self._fields)

    def _codex_item_failed(self) -> bool:
        """Returns whether Codex's transcript says that the command failed. The event itself has no exit code."""
        call = re.escape(json.dumps(self._text("tool_use_id")).encode())
        tail = self._transcript_tail()
        for item in re.finditer(rb'"item": ?\{"type": ?"\w+", ?"id": ?' + call, tail):
            line = tail[item.end() :].partition(b"\n")[0]
            if status := re.search(rb'[,{] ?"status": ?"(completed|failed|declined)"', line):
                return status[1] == b"failed"
        # Without that line, only the model's own form of the result can tell.
        return bool(re.search(r"^(Process exited with code|Exit code:?) -?[1-9]", self._text("tool_response"), re.M))

    def _transcript_tail(self) -> bytes:
        if not os.path.isfile(self.transcript):  # noqa: PTH113 (it may be closed to us)
            return b""
        with open(self.transcript, "rb") as file:  # noqa: PTH123
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read()

    def _text(self, *keys: str) -> str:
        return unicode.repair(next((value for key in keys if isinstance(value := self._fields.get(key), str)), ""))


def _native(folder: str) -> str:
    """Returns a folder's path. On Windows, Cursor writes it as in a URL: /c:/Users."""
    return re.sub(r"^/(?=[A-Za-z]:)", "", folder) if sys.platform == "win32" else folder

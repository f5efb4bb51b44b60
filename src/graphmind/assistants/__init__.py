"""The coding assistants, with one module for each: its settings, its hook events and its transcript.

Every hook imports all of them, so they import nothing slow.
"""

from importlib import import_module

from graphmind.assistants.assistant import Assistant

_MODULES = ("claude_code", "claude_desktop", "cursor", "vscode", "codex", "gemini_cli")

ASSISTANTS: dict[str, Assistant] = {
    assistant.name: assistant for assistant in (import_module(f"{__name__}.{module}").ASSISTANT for module in _MODULES)
}

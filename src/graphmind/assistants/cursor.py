"""Cursor's settings and hook events."""

from pathlib import Path

from graphmind.assistants.assistant import PROMPT, START, TOOL, Assistant, HookEvent, HookSettings, UserFiles


class CursorEvent(HookEvent):
    project_variable = "CURSOR_PROJECT_DIR"

    def working_folder(self) -> str:
        match self.fields.get("workspace_roots"):
            case [str(root), *_]:
                return root
        return super().working_folder()

    def reply(self, context: str) -> dict[str, object]:
        return {"additional_context": context, **({"continue": True} if self.moment == PROMPT else {})}


ASSISTANT = Assistant(
    name="cursor",
    title="Cursor",
    servers_file=".cursor/mcp.json",
    server_fields={"type": "stdio"},
    project_argument="${workspaceFolder}",
    paste_hint="Add this to .cursor/mcp.json, or to ~/.cursor/mcp.json for all projects:",
    next_step="Open this folder in Cursor, and turn the server on in its MCP settings.",
    user_files=lambda: UserFiles(Path.home() / ".cursor/mcp.json", Path.home() / ".cursor/hooks.json"),
    hooks=HookSettings(
        file=".cursor/hooks.json",
        event=CursorEvent,
        events={"sessionStart": START, "beforeSubmitPrompt": PROMPT, "postToolUseFailure": TOOL},
        # On Windows, Cursor first spends a second on starting PowerShell.
        fields={"timeout": 5},
        grouped=False,
        required={"version": 1},
    ),
)

"""VS Code's settings and hook events."""

from graphmind.assistants.assistant import PROMPT, START, Assistant, HookEvent, HookSettings


class VsCodeEvent(HookEvent):
    def reply(self, context: str) -> dict[str, object]:
        # Its Copilot sessions read the text here, and its Local ones in the usual place.
        return super().reply(context) | {"additionalContext": context}


ASSISTANT = Assistant(
    name="vscode",
    title="VS Code",
    aliases=("vs-code",),
    servers_file=".vscode/mcp.json",
    section="servers",
    server_fields={"type": "stdio"},
    project_argument="${workspaceFolder}",
    paste_hint="Add this to .vscode/mcp.json:",
    next_step="Open this folder in VS Code. It asks once whether to trust the server.",
    hooks=HookSettings(
        file=".github/hooks/graphmind.json",
        event=VsCodeEvent,
        events={"SessionStart": START, "UserPromptSubmit": PROMPT},
        grouped=False,
        required={"version": 1},
    ),
)

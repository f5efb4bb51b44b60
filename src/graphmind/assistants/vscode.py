"""VS Code's settings and hook events."""

from pathlib import Path

from graphmind.assistants.assistant import PROMPT, START, Assistant, HookEvent, HookSettings, UserFiles


class VsCodeEvent(HookEvent):
    def reply(self, context: str) -> dict[str, object]:
        # Its Copilot sessions read the text here, and its Local ones in the usual place.
        return super().reply(context) | {"additionalContext": context}


def _user_files() -> UserFiles:
    import platformdirs

    profile = platformdirs.user_config_path("Code", appauthor=False, roaming=True) / "User"
    return UserFiles(profile / "mcp.json", Path.home() / ".copilot/hooks/graphmind.json")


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
    user_files=_user_files,
    hooks=HookSettings(
        file=".github/hooks/graphmind.json",
        event=VsCodeEvent,
        events={"SessionStart": START, "UserPromptSubmit": PROMPT},
        grouped=False,
        required={"version": 1},
    ),
)

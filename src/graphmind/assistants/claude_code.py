"""Claude Code's settings, hook events and transcripts."""

import json

from graphmind.assistants.assistant import END, PROMPT, START, TOOL, Assistant, HookSettings, ServerCommand


def _add_command(server: ServerCommand) -> str:
    from graphmind.text.shell import shell_line

    variables = [word for name, value in server.env.items() for word in ("--env", f"{name}={value}")]
    words = ["claude", "mcp", "add", "graphmind", *variables, "--", server.command, *server.args]
    if not "".join(words).isprintable():
        # A control character cannot be pasted into a shell, but its JSON escape can.
        words = ["claude", "mcp", "add-json", "graphmind", json.dumps({"type": "stdio"} | server.as_entry())]
    return shell_line(words)


ASSISTANT = Assistant(
    name="claude-code",
    title="Claude Code",
    servers_file=".mcp.json",
    server_fields={"type": "stdio"},
    other_settings=lambda _: [".claude/settings.local.json"],
    paste_hint="Run this, or put its command and arguments in .mcp.json:",
    paste_text=_add_command,
    next_step="Start Claude Code here. It asks once whether to use this project's MCP server.",
    hooks=HookSettings(
        file=".claude/settings.json",
        events={
            "SessionStart": START,
            "UserPromptSubmit": PROMPT,
            "PostToolUseFailure": TOOL,
            "Stop": END,
            # In place of Stop, when a request to the model fails.
            "StopFailure": END,
            # A turn that the user interrupts has neither.
            "SessionEnd": END,
        },
    ),
    transcripts="projects/*/*.jsonl",
)

"""Each assistant's names for the four moments at which Graphmind acts, and where it keeps its transcripts."""

# A chat starts, the user sends a prompt, a tool may have failed, a turn ends.
START, PROMPT, TOOL, END = "start", "prompt", "tool", "end"

EVENTS = {
    "claude-code": {
        "SessionStart": START,
        "UserPromptSubmit": PROMPT,
        "PostToolUseFailure": TOOL,
        "Stop": END,
        # In place of Stop, when a request to the model fails.
        "StopFailure": END,
        # A turn that the user interrupts has neither.
        "SessionEnd": END,
    },
    "codex": {"SessionStart": START, "UserPromptSubmit": PROMPT, "PostToolUse": TOOL, "Stop": END, "SessionEnd": END},
    "gemini-cli": {
        "SessionStart": START,
        "BeforeAgent": PROMPT,
        "AfterTool": TOOL,
        "AfterAgent": END,
        "SessionEnd": END,
    },
    "cursor": {"sessionStart": START, "beforeSubmitPrompt": PROMPT, "postToolUseFailure": TOOL},
    "vscode": {"SessionStart": START, "UserPromptSubmit": PROMPT},
}

# The end of every transcript's path, from the folder that holds those of all projects.
TRANSCRIPTS = {
    "claude-code": "projects/*/*.jsonl",
    "codex": "sessions/*/*/*/rollout-*.jsonl",
    "gemini-cli": "tmp/*/chats/session-*.json*",
}

"""Claude Code's settings, hook events and transcripts."""

import json
import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from graphmind.assistants.assistant import (
    END,
    PROMPT,
    START,
    TOOL,
    Assistant,
    HookEvent,
    HookSettings,
    ServerCommand,
    UserFiles,
)
from graphmind.assistants.transcript import (
    SAFE_ID,
    Record,
    TranscriptReader,
    count_at,
    fingerprint,
    object_at,
    objects_at,
    text_at,
    text_of,
    time_at,
)
from graphmind.failures.results import ToolOutcome, of_command, of_result
from graphmind.failures.shell_results import ShellResult
from graphmind.text.patterns import deferred
from graphmind.text.shell import shell_line

if TYPE_CHECKING:
    from graphmind.intake.transcripts.chat import Chat, Transcript
    from graphmind.runs.model import Execution

# Lines that only Claude Code writes, and that may be all that a file holds.
_OWN_TYPES = ("queue-operation", "file-history-snapshot", "api-request-route", "permission-mode", "last-prompt")
_LONG_FIRST_LINE = deferred(r'\s*\{\s*"parentUuid"')
_COMPANION = deferred(
    r"/subagents/.*\.meta\.json$|/[0-9a-f-]{36}/tool-results/|/sessions-index\.json$|/-[^/]*/memory/.*\.md$"
)
_INTERRUPTED = "[Request interrupted by user"
_COMMAND_OUTPUT = ("<local-command-", "<bash-stdout>", "<bash-stderr>")
_TAG = deferred(r"<(task-id|status|summary|exit_code|command-name|command-args)>([^<]{0,20000}(?:<(?!/)[^<]*)?)</\1>")
_NOTIFICATION = deferred(r"\A(?:.*\n\n)?<task-notification>(?s:.*?)</task-notification>(?:\n.+)*\s*")
_POLLED_OUTPUT = deferred(r"<(stdout|stderr|output)>\n?(.*?)\n?(?:</\1>|\Z)", re.S)
_EXIT_CODE = deferred(r"exit code (-?\d{1,10})\)?$")
_CURRENT_WORK = deferred(r"^[#* ]*\d+\.[* ]*Current Work[:*]*(.*?)(?=^[#* ]*\d+\.[* ]*Optional Next|\Z)", re.S | re.M)
_BEFORE_SUMMARY = deferred(r"\AThis session is being continued[^.]*\.(?: The (?:summary|conversation)[^.:]*[.:])?\s*")
# How a chat begins that carries out an accepted plan.
_PLAN = deferred(r"Implement the following plan:\s+#+ *(?:Plan: *)?(.+)")
_RUNNING_TIMES = {"elapsedTimeSeconds": 10**9, "durationSeconds": 10**9, "elapsedTimeMs": 10**6, "durationMs": 10**6}
_SUB_AGENT = "sub-agent"
_INPUT_COUNTS = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"


class _AnswerMark(NamedTuple):
    """What every line of one answer has in common."""

    id: str
    request_id: str
    input_tokens: int

    def goes_on_in(self, line: "_AnswerMark", chat: "Chat", record: Record) -> bool:
        if (self.id, self.request_id) != (line.id, line.request_id):
            return False
        if not chat.has_new_messages:
            return True
        # Tools start while an answer is still streaming, so their results may stand between its lines.
        if self.input_tokens and line.input_tokens and self.input_tokens != line.input_tokens:
            return False
        calls_tool = any(block.get("type") == "tool_use" for block in objects_at(record, "message", "content"))
        return bool(calls_tool or line.request_id or chat.open_calls)


class ClaudeCodeReader(TranscriptReader):
    """Reads `~/.claude/projects/<folder>/<chat>.jsonl`, which has one line for each block of an answer."""

    pattern, provider = "projects/*/*.jsonl", "anthropic"

    def __init__(self, transcript: "Transcript") -> None:
        super().__init__(transcript)
        self._lines: set[int] = set()
        self._compacted_at = 0
        self._has_own_title = False
        self._prompt_id = ""
        self._agent_ids: dict[str, None] = {}
        # By the fingerprint of the prompt that each was given.
        self._agent_types: dict[int, str] = {}
        self._sub_agent_names: set[str] | None = None
        # By the agent's id, or else by the id of its latest line.
        self._sidechains: dict[str, Chat] = {}
        self._is_sub_agent = False
        # The sub-agents that report in `progress` lines, by the id of the call that started each.
        self._reporting: dict[str, Chat] = {}
        # What is known of each chat's latest answer, and the marks of all answers' lines.
        self._answers: dict[Chat, _AnswerMark] = {}
        self._answer_lines: set[int] = set()
        # The ids under which tool calls are stored, where a gateway has used theirs before.
        self._renamed_calls: dict[str, str] = {}

    @staticmethod
    def recognizes(head: str, records: list[Record]) -> bool:
        return bool(_LONG_FIRST_LINE.match(head)) or any(
            ("sessionId" in record and "uuid" in record) or "leafUuid" in record or record.get("type") in _OWN_TYPES
            for record in records
        )

    @staticmethod
    def is_companion(path: Path) -> bool:
        return _COMPANION.search(path.as_posix()) is not None and path.suffix != ".jsonl"

    def children(self) -> list[Path]:
        # Older versions put them beside the chat.
        beside = (self.path.with_name(f"agent-{id}.jsonl") for id in self._agent_ids if SAFE_ID.fullmatch(id))
        return [*sorted((self.path.with_suffix("") / "subagents").rglob("*.jsonl")), *filter(Path.is_file, beside)]

    def resume(self) -> None:
        self._sub_agent_names = None

    def read(self, record: Record) -> None:
        uuid = text_at(record, "forkedFrom", "messageUuid") or text_at(record, "uuid")
        if not uuid:
            self._read_title(record)
        if not uuid or (line := fingerprint(uuid)) in self._lines:
            return
        if not self._lines:
            self._start(record)
        self._lines.add(line)
        self._read_line(self._chat_of(record), record, uuid)

    def _read_title(self, record: Record) -> None:
        """The user's own title stands. A `summary` line may be about any other chat of the folder."""
        if title := text_at(record, "customTitle"):
            self.chat.title, self._has_own_title = title, True
        elif not self._has_own_title:
            is_about_this = record.get("type") == "summary" and fingerprint(text_at(record, "leafUuid")) in self._lines
            self.chat.title = text_at(record, "summary" if is_about_this else "aiTitle") or self.chat.title

    def _read_line(self, chat: "Chat", record: Record, uuid: str) -> None:
        kind = record.get("type")
        chat.advance(time_at(record))
        chat.shell_folder, chat.branch = text_at(record, "cwd"), text_at(record, "gitBranch")
        chat.cwd, chat.branch_named_at = chat.cwd or chat.shell_folder, chat.now
        chat.conversation = text_at(record, "forkedFrom", "sessionId") or text_at(record, "sessionId")
        if kind == "user":
            self._read_user(chat, record, uuid)
        elif kind == "assistant":
            self._read_assistant(chat, record, uuid)
        elif kind == "progress" and text_at(record, "data", "type") in ("bash_progress", "mcp_progress"):
            id = text_at(record, "parentToolUseID")
            _start_after_approval(chat, self._renamed_calls.get(id, id), object_at(record, "data"))
        elif kind == "progress":
            self._read_progress(chat, record)
        elif kind == "attachment" and text_at(record, "attachment", "type") == "queued_command":
            text = text_of(record["attachment"].get("prompt"))
            _finish_notified_command(chat, text)
            chat.add_user_message(text)
        elif record.get("subtype") == "compact_boundary":
            self._compacted_at = chat.now
        elif record.get("subtype") == "api_error" and chat.turn:
            chat.fail(uuid, _retried_error(object_at(record, "error")))

    def _start(self, first: Record) -> None:
        self._is_sub_agent = first.get("isSidechain") is True
        if not self._is_sub_agent:
            return
        try:
            meta = json.loads(self.path.with_suffix(".meta.json").read_bytes())
        except (OSError, ValueError, RecursionError):
            meta = {}
        self.chat.agent_name = text_at(meta, "agentType") or _SUB_AGENT
        parents = [Path(f"{folder.parent}.jsonl") for folder in self.path.parents if folder.name == "subagents"]
        if SAFE_ID.fullmatch(session := text_at(first, "sessionId")):
            parents.append(self.path.parent / f"{session}.jsonl")
        parent = next(filter(Path.is_file, parents), None)
        self.transcript.nest_under(parent, agent_id=text_at(first, "agentId"), call_id=text_at(meta, "toolUseId"))

    def _chat_of(self, record: Record) -> "Chat":
        """Older versions wrote a sub-agent's lines among the chat's own."""
        if self._is_sub_agent or record.get("isSidechain") is not True:
            return self.chat
        agent_id = text_at(record, "agentId")
        chat = self._sidechains.get(agent_id or text_at(record, "parentUuid"))
        if chat is None:
            chat = self.transcript.add_chat()
            chat.agent_name = self._agent_type(text_of(object_at(record, "message").get("content")))
            chat.find_parent = partial(self.chat.parents.find, agent_id=agent_id, call_id="")
        self.chat.advance(time_at(record))
        self.chat.parents.extend_turn(self.chat.now)
        self._sidechains[agent_id or text_at(record, "uuid")] = chat
        return chat

    def _read_progress(self, parent: "Chat", record: Record) -> None:
        """Some versions repeat a sub-agent's lines here. They count if the agent's own file is gone."""
        line, agent_id = object_at(record, "data", "message"), text_at(record, "data", "agentId")
        uuid, call_id = text_at(line, "uuid") or text_at(record, "uuid"), text_at(record, "parentToolUseID")
        if line.get("type") not in ("user", "assistant") or self._has_own_lines(agent_id):
            return
        if (mark := fingerprint(f"progress {uuid}")) in self._lines:
            return
        self._lines.add(mark)
        call_id = self._renamed_calls.get(call_id, call_id)
        if (chat := self._reporting.get(call_id or agent_id)) is None:
            chat = self._reporting[call_id or agent_id] = self.transcript.add_chat()
            chat.agent_name = self._agent_type(text_at(record, "data", "prompt"))
            chat.find_parent = partial(parent.parents.find, agent_id=agent_id, call_id=call_id)
        parent.parents.extend_turn(parent.now)
        shared = {key: record.get(key) for key in ("sessionId", "cwd", "gitBranch", "timestamp", "forkedFrom")}
        self._read_line(chat, shared | line, uuid)

    def _has_own_lines(self, agent_id: str) -> bool:
        if self._sub_agent_names is None:
            self._sub_agent_names = {path.name for path in self.children()}
        name = f"agent-{agent_id}.jsonl"
        if agent_id in self._sidechains or name in self._sub_agent_names:
            return True
        if SAFE_ID.fullmatch(agent_id) and self.path.with_name(name).is_file():
            self._agent_ids[agent_id] = None
            return True
        return False

    def _agent_type(self, prompt: str) -> str:
        return self._agent_types.get(fingerprint(prompt), _SUB_AGENT)

    def _read_user(self, chat: "Chat", record: Record, uuid: str) -> None:
        results = [block for block in objects_at(record, "message", "content") if block.get("type") == "tool_result"]
        for block in results:
            self._read_result(chat, record, block)
        text, prompt_id = text_of(object_at(record, "message").get("content")), text_at(record, "promptId")
        # A scheduled prompt is marked like a reminder, but has an id of its own.
        is_remark = record.get("isMeta") is True and prompt_id in ("", self._prompt_id)
        if text.startswith(_INTERRUPTED):
            chat.end("aborted" if chat.turn and not chat.turn.is_answered else None)
        elif record.get("isCompactSummary"):
            recap = work[1] if (work := _CURRENT_WORK.search(text)) else _BEFORE_SUMMARY.sub("", text)
            chat.add_summary(self.transcript.retold(text), recap=recap)
        elif results or is_remark or text.startswith(_COMMAND_OUTPUT):
            chat.add_user_message(text, is_prompt=False)
        else:
            # Ended first, so that the wait for a background command is not counted as part of it.
            chat.end()
            _finish_notified_command(chat, text)
            chat.begin(uuid, _as_typed(text))
            self._prompt_id = prompt_id
            if not chat.title and (plan := _PLAN.match(text)):
                chat.title = plan[1]

    def _read_result(self, chat: "Chat", record: Record, block: Record) -> None:
        id, text = text_at(block, "tool_use_id"), text_of(block.get("content"))
        id = self._renamed_calls.get(id, id)
        if (call := chat.open_calls.get(id)) is None:
            return
        details, is_error = object_at(record, "toolUseResult"), block.get("is_error") is True
        chat.add_tool_result(id, text, is_error=is_error)
        _start_after_approval(chat, id, details)
        if agent_id := text_at(details, "agentId"):
            chat.started_agent(id, agent_id)
            self._agent_ids[agent_id] = None
        if handle := text_at(details, "backgroundTaskId"):
            chat.background[handle], call.output = id, text
        elif details.get("interrupted") or text.startswith(_INTERRUPTED) or _was_stopped(record):
            chat.finish_call(id, ToolOutcome("aborted", text))
        else:
            chat.finish_call(id, of_result(call.name, call.input, text, is_error=is_error))
        if (agent := self._reporting.get(id)) and call.status != "running":
            # Its last answer is in no `progress` line.
            agent.advance(chat.now)
            agent.end("ok" if call.status == "ok" else "aborted")
        if (handle := text_at(call.input, "task_id") or text_at(call.input, "bash_id")) in chat.background:
            output = "\n".join(match[2] for match in _POLLED_OUTPUT.finditer(text))
            _finish_background_command(chat, handle, dict(_TAG.findall(text)), output)

    def _read_assistant(self, chat: "Chat", record: Record, uuid: str) -> None:
        message = object_at(record, "message")
        model = text_at(message, "model")
        if record.get("isApiErrorMessage"):
            return chat.fail(uuid, text_of(message.get("content")))
        # What a compaction keeps is written again after it. Claude Code's own remarks are by `<synthetic>`.
        if model == "<synthetic>" or (chat is self.chat and chat.now < self._compacted_at):
            return None
        if chat.turn and (original := text_at(record, "requestSessionId")):
            chat.turn.root.conversation = original
        chat.ends_in_copy = (text_at(record, "requestSessionId") or chat.conversation) != text_at(record, "sessionId")
        if (answer := self._answer_of(chat, record, uuid)) is None:
            return None
        # Each line has the usage of the whole answer, as far as it had come.
        chat.set_usage(object_at(message, "usage"))
        answer.finish_reason = text_at(message, "stop_reason") or answer.finish_reason
        chat.add_text(text_at(message, "content"))
        for block in objects_at(message, "content"):
            chat.add_text(text_at(block, "thinking"), thinking=True)
            chat.add_text(text_at(block, "text"))
            if block.get("type") == "tool_use":
                chat.add_tool_call(
                    self._call_id(chat, answer, text_at(block, "id")), text_at(block, "name"), block.get("input")
                )
                if agent_type := text_at(block, "input", "subagent_type"):
                    self._agent_types[fingerprint(text_at(block, "input", "prompt"))] = agent_type
        if chat.turn and answer.finish_reason == "tool_use":
            chat.turn.is_answered, chat.turn.answer_parts = False, []
        return None

    def _answer_of(self, chat: "Chat", record: Record, uuid: str) -> "Execution | None":
        """Returns the model call that a line is part of, or None for a copy. A gateway may give every call one id."""
        message = object_at(record, "message")
        id, request = text_at(message, "id") or uuid, text_at(record, "requestId")
        mark = _AnswerMark(id, request, sum(count_at(message, "usage", key) for key in _INPUT_COUNTS))
        lines = {fingerprint(f"{id} {time_at(record)}")}
        if request:
            lines.add(fingerprint(f"{id} {request} {mark.input_tokens}"))
        is_copy = not self._answer_lines.isdisjoint(lines)
        last = self._answers.get(chat)
        is_earlier = is_copy and chat.answer is not None and chat.now < chat.answer.started
        if chat.answer and last and not is_earlier and last.goes_on_in(mark, chat, record):
            self._answers[chat] = mark if mark.input_tokens else last
        elif is_copy:
            return None
        else:
            self._answers[chat], chat.model = mark, text_at(message, "model")
            if chat.has_seen(id) or id in self.chat.parents.repeated_ids:
                self.chat.parents.repeated_ids.add(id)
                chat.begin_answer(f"{id}-{uuid}")
            else:
                chat.begin_answer(id, response_id=text_at(message, "id"))
        self._answer_lines |= lines
        return chat.answer

    def _call_id(self, chat: "Chat", answer: "Execution", id: str) -> str:
        """Some gateways number the tool calls of each answer afresh."""
        if chat.has_seen(id) and not any(part.get("id") == id for part in answer.output["content"]):
            self._renamed_calls[id] = f"{id}-{answer.id}"
        return self._renamed_calls.get(id, id)


def _start_after_approval(chat: "Chat", id: str, report: Record) -> None:
    """A call is logged before the user approves it. A report of how long it has run shows when it really began."""
    for key, nanoseconds in _RUNNING_TIMES.items():
        if key in report and (call := chat.open_calls.get(id)):
            # One more, since it is rounded down.
            call.started = max(call.started, chat.now - (count_at(report, key) + 1) * nanoseconds)


def _was_stopped(record: Record) -> bool:
    return text_at(record, "toolCallEnded").startswith("stopped")


def _as_typed(prompt: str) -> str:
    """Returns `/review 12` for the tags in which such a command is recorded, and a notification's summary."""
    tags = dict(_TAG.findall(prompt)) if prompt.startswith(("<command-", "<task-notification>")) else {}
    if "command-name" in tags:
        return f"{tags['command-name']} {tags.get('command-args', '')}".strip()
    return f"{tags['summary']}\n\n{prompt}" if "summary" in tags else prompt


def without_notification(prompt: str) -> str:
    """Returns what the user said in a turn. Claude Code begins one by itself when a background task ends."""
    return _NOTIFICATION.sub("", prompt)


def _retried_error(error: Record) -> str:
    said = text_at(error, "error", "error", "message") or text_at(error, "error", "message")
    said = said or text_at(error, "message") or text_at(error, "cause", "code") or "The request failed."
    return f"{status} {said}" if (status := count_at(error, "status")) else said


def _finish_notified_command(chat: "Chat", text: str) -> None:
    if text.startswith("<task-notification>"):
        tags = dict(_TAG.findall(text))
        if code := _EXIT_CODE.search(tags.get("summary", "")):
            tags["exit_code"] = code[1]
        _finish_background_command(chat, tags.get("task-id", ""), tags, output=None)


def _finish_background_command(chat: "Chat", handle: str, tags: dict[str, str], output: str | None) -> None:
    """Finishes a background command if these tags say that it has ended. A notification holds none of its output."""
    status, code = tags.get("status"), tags.get("exit_code", "")
    # `stopped` is said when a chat is resumed, and not when the command ended.
    if status not in ("completed", "failed", "killed"):
        return
    if (call := chat.open_calls.get(chat.background.pop(handle, ""))) is None:
        return
    said = tags.get("summary", "") if output is None else output
    exit_code = int(code) if re.fullmatch(r"-?\d{1,10}", code) else int(status == "failed")
    result = ShellResult(said, exit_code, "cancelled" if status == "killed" else "")
    chat.finish_call(call.id, of_command(call.input, result))


class ClaudeCodeEvent(HookEvent):
    # Its `cwd` follows its shell, which may have left the project.
    project_variable = "CLAUDE_PROJECT_DIR"

    def is_own(self) -> bool:
        """Cursor and VS Code run Claude Code's hooks beside their own."""
        is_vscode = "timestamp" in self.fields and not os.getenv(self.project_variable)
        return not (is_vscode or "cursor_version" in self.fields)


def _add_command(server: ServerCommand) -> str:
    variables = [word for name, value in server.env.items() for word in ("--env", f"{name}={value}")]
    words = ["claude", "mcp", "add", "graphmind", *variables, "--", server.command, *server.args]
    if not "".join(words).isprintable():
        # A control character cannot be pasted into a shell, but its JSON escape can.
        words = ["claude", "mcp", "add-json", "graphmind", json.dumps({"type": "stdio"} | server.as_entry())]
    return shell_line(words)


def _user_files() -> UserFiles:
    moved = os.getenv("CLAUDE_CONFIG_DIR")
    return UserFiles(
        Path(moved or Path.home(), ".claude.json"), Path(moved or Path.home() / ".claude", "settings.json")
    )


def memory_folder(project: str) -> Path:
    """Returns where Claude Code keeps its own notes on the project in a folder."""
    return _user_files().hooks.with_name("projects") / re.sub(r"[^a-zA-Z0-9]", "-", project) / "memory"


ASSISTANT = Assistant(
    name="claude-code",
    title="Claude Code",
    servers_file=".mcp.json",
    server_fields={"type": "stdio"},
    other_settings=lambda _: [".claude/settings.local.json"],
    paste_hint="Run this, or put its command and arguments in .mcp.json:",
    paste_text=_add_command,
    next_step="Start Claude Code here. It asks once whether to use this project's MCP server.",
    user_files=_user_files,
    hooks=HookSettings(
        file=".claude/settings.json",
        event=ClaudeCodeEvent,
        hold_below=False,
        matchers={"PostToolUse": "Bash|PowerShell"},
        events={
            "SessionStart": START,
            "UserPromptSubmit": PROMPT,
            "PostToolUseFailure": TOOL,
            # For a command whose exit code a pipe hides.
            "PostToolUse": TOOL,
            "Stop": END,
            # In place of Stop, when a request to the model fails.
            "StopFailure": END,
            # A turn that the user interrupts has neither.
            "SessionEnd": END,
        },
    ),
    reader=ClaudeCodeReader,
    transcripts=lambda: _user_files().hooks.with_name("projects"),
    apps=("claude", "claude-code"),
)

"""Codex's settings, hook events and transcripts."""

import json
import os
import re
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphmind.assistants.assistant import (
    END,
    PROMPT,
    START,
    TOOL,
    Approvals,
    Assistant,
    HookEvent,
    HookSettings,
    ServerCommand,
    UserFiles,
)
from graphmind.assistants.transcript import Record, TranscriptReader, count_at, object_at, text_at, text_of, time_at
from graphmind.failures.results import ToolOutcome, of_command, of_result
from graphmind.failures.shell_results import SHELL_TOOLS, ShellResult, read_codex
from graphmind.text.names import is_uuid, words_of
from graphmind.text.patterns import deferred

if TYPE_CHECKING:
    from graphmind.intake.transcripts.chat import Chat, Transcript
    from graphmind.runs.model import Execution

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_LONG_FIRST_LINE = deferred(r'\s*\{[^{]{0,200}"type":\s*"session_meta"')

# What Codex itself tells the model in the user's name.
_CONTEXT = deferred(r"\s*(?:<([a-z]+(?:_[a-z]+)+|skill)\b.*</\1>\s*$|# AGENTS\.md instructions)", re.S)
_CWD = deferred(r"(?:<cwd>|Current working directory: )([^<\n]+)")
_BEFORE_SUMMARY = deferred(r"\AAnother language model started.*")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_MILLISECOND = 1_000_000
# A fork copies its parent's lines at once, each with a new time.
_COPYING = 500 * _MILLISECOND
_COUNTS = "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens", "reasoning_output_tokens"
_FAILED = deferred(
    r"unsupported (?:custom tool )?call|failed to parse|failed in sandbox|execution error|tool call (?:error|failed)|"
    r"err: |Script failed|\w+ (?:verification )?failed(?::| for)|(?:exec command|patch|user) rejected"
)
_MOST_OUTPUT = 1_000_000
# Codex gives an MCP server only the environment variables that its settings name.
_SERVER_VARIABLES = [
    "GRAPHMIND_ALL_PROJECTS",
    "GRAPHMIND_BASE_URL",
    "GRAPHMIND_DB",
    "GRAPHMIND_DISABLED",
    "GRAPHMIND_FILE",
    "GRAPHMIND_HIDE_INPUTS",
    "GRAPHMIND_HIDE_OUTPUTS",
    "GRAPHMIND_HISTORY",
    "GRAPHMIND_PERSONAL_FILE",
    "GRAPHMIND_PRICES",
    "GRAPHMIND_SEMANTIC",
    "GRAPHMIND_SEMANTIC_MODEL",
    "HF_HOME",
    "HF_HUB_CACHE",
    "MEMORY_FILE_PATH",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
]
# Codex's own default is 10 seconds.
_INSTALL_SECONDS = 120


class CodexReader(TranscriptReader):
    """Reads `~/.codex/sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`, or an old chat's `.jsonl.zst`."""

    pattern, provider = "sessions/*/*/*/rollout-*.jsonl", "openai"

    def __init__(self, transcript: "Transcript") -> None:
        super().__init__(transcript)
        self._tools = _CodexTools(self.chat)
        self._thread = self._turn_id = self._last_error = ""
        # A turn that has started, and whose prompt has not come yet. Its id and time.
        self._starting: tuple[str, int] | None = None
        self._forked_at = self._web_searches = 0
        self._service_tier = ""
        self._is_copy = self._has_usage_records = self._has_results = self._is_complete = False
        self._total: list[int] = []

    @staticmethod
    def recognizes(head: str, records: list[Record]) -> bool:
        return bool(_LONG_FIRST_LINE.match(head)) or any(
            (record.get("type") in _TYPES and "payload" in record) or record.get("record_type") == "state"
            for record in records
        )

    def children(self) -> list[Path]:
        return list(filter(None, map(self._file_of, self._tools.agent_ids)))

    def resume(self) -> None:
        self.chat.title = self._thread_name() or self.chat.title

    def read(self, record: Record) -> None:
        kind, payload = text_at(record, "type"), object_at(record, "payload")
        if "payload" not in record:
            # The first versions wrote the items bare, and a time only in the first line.
            kind, payload = "response_item" if self._thread else "session_meta", record
            self.chat.advance(self.chat.now and self.chat.now + _MILLISECOND)
        self.chat.advance(time_at(record))
        if kind == "session_meta" and not self._thread:
            self._read_header(payload)
        elif kind == "turn_context":
            self.chat.model = text_at(payload, "model") or self.chat.model
            self._service_tier = text_at(payload, "service_tier") or self._service_tier
            # A chat can be resumed in another project.
            self.chat.cwd = text_at(payload, "cwd") or self.chat.cwd
        elif kind == "event_msg":
            self._read_event(text_at(payload, "type"), payload)
        elif kind == "response_item":
            self._read_item(text_at(payload, "type"), payload)
        elif kind == "compacted" and not self._is_copied():
            summary = self.transcript.retold(text_at(payload, "message"))
            self.chat.add_summary(summary, recap=_BEFORE_SUMMARY.sub("", summary))
        elif kind == "token_usage_record" and not self._is_copied():
            self._has_usage_records = True
            self.chat.model = text_at(payload, "model") or self.chat.model
            self._add_usage(_counts(object_at(payload, "usage")), text_at(payload, "response_id"))

    def _read_header(self, header: Record) -> None:
        chat, spawn = self.chat, object_at(header, "source", "subagent", "thread_spawn")
        self._thread = text_at(header, "id") or Path(self.path.name.removesuffix(".zst")).stem
        parent = text_at(header, "parent_thread_id") or text_at(spawn, "parent_thread_id")
        chat.conversation = (parent and (text_at(header, "session_id") or parent)) or self._thread
        chat.cwd, chat.branch = text_at(header, "cwd"), text_at(header, "git", "branch")
        chat.branch_named_at, chat.title = chat.now, self._thread_name()
        provider = text_at(header, "model_provider") or chat.provider
        chat.provider = "ollama" if provider == "oss" else provider
        if parent or text_at(header, "forked_from_id"):
            self._forked_at = chat.now
        if parent:
            chat.agent_name = text_at(spawn, "agent_role") or text_at(header, "source", "subagent") or "sub-agent"
            self.transcript.nest_under(self._file_of(parent), agent_id=self._thread)

    def _thread_name(self) -> str:
        """Codex keeps the names of threads in a file beside its `sessions` folder. The last line about one counts."""
        for sessions in (folder for folder in self.path.parents[:4] if folder.name.endswith("sessions")):
            with suppress(OSError):
                lines = sessions.with_name("session_index.jsonl").read_text("utf-8", "replace").split("\n")
                named = [entry for line in lines if self._thread in line and (entry := _parsed(line))]
                return text_at(named[-1], "thread_name") if named else ""
        return ""

    def _read_event(self, kind: str, event: Record) -> None:
        chat = self.chat
        if kind == "token_count":
            self._read_token_count(object_at(event, "info"))
        elif kind == "thread_settings_applied":
            self._service_tier = text_at(event, "thread_settings", "service_tier")
        elif kind in ("task_started", "turn_started"):
            chat.end()
            self._turn_id = text_at(event, "turn_id")
            self._is_copy = bool(self._forked_at) and _is_earlier(self._turn_id, self._thread)
            if self._is_copy:
                chat.copied_run_ids.append(self._turn_id)
            self._starting = (self._turn_id, chat.now) if self._turn_id else None
        elif self._is_copied():
            return
        elif kind == "thread_name_updated":
            chat.title = text_at(event, "thread_name")
        elif kind in ("task_complete", "turn_complete"):
            if message := text_at(event, "error", "message"):
                self._fail(message)
            chat.end("error" if chat.turn and chat.turn.error else "ok")
            self._turn_id = self._last_error = ""
        elif kind == "turn_aborted":
            chat.end("aborted")
            self._turn_id = self._last_error = ""
        elif kind in ("error", "stream_error"):
            self._fail(text_at(event, "message"))
        else:
            self._tools.read_event(kind, event)

    def _read_item(self, kind: str, item: Record) -> None:
        chat = self.chat
        if kind == "message" and item.get("role") == "user":
            self._read_user(text_of(item.get("content")))
        elif self._is_copied():
            return
        elif kind == "message" and item.get("role") == "assistant":
            self._answer()
            chat.add_text(text_of(item.get("content")))
        elif kind == "reasoning":
            self._answer()
            chat.add_text(text_of(item.get("summary")) or text_of(item.get("content")), thinking=True)
        elif kind == "web_search_call" and text_at(item, "action", "type") in ("search", ""):
            self._web_searches += 1
        elif kind in _CALLS:
            self._answer()
            self._tools.read_call(kind, item)
        elif kind in _RESULTS:
            self._tools.read_result(item)
            self._has_results = True

    def _read_user(self, text: str) -> None:
        chat = self.chat
        if _CONTEXT.match(text):
            chat.cwd = chat.cwd or "".join(_CWD.findall(text)[:1])
        elif self._is_copy:
            return
        elif self._turn_id and chat.turn:
            chat.add_user_message(text)
            self._has_results = True
        else:
            self._begin(text)

    def _begin(self, prompt: str) -> None:
        id, started = self._starting or (f"{self._thread}-{self.transcript.file.count}", self.chat.now)
        root = self.chat.begin(id, prompt).root
        root.started, self._starting = min(started, root.started), None

    def _is_copied(self) -> bool:
        """Returns whether a fork has this line from its parent, in whose own file it counts."""
        if self._turn_id or self._is_copy:
            return self._is_copy
        return bool(self._forked_at) and self.chat.now < self._forked_at + _COPYING

    def _answer(self) -> "Execution":
        """Returns the model call that an item is from. Its usage comes after its items, or in older versions before."""
        answer = self.chat.answer
        if answer and not self._is_complete and not (self._has_results and (answer.usage or not self._total)):
            return answer
        return self._new_answer()

    def _new_answer(self) -> "Execution":
        if self._starting or not self.chat.turn:
            self._begin("")
        self._has_results = self._is_complete = False
        return self.chat.begin_answer(f"{self._thread}-{self.transcript.file.count}")

    def _read_token_count(self, info: Record) -> None:
        """The event is sent again whenever anything in it changes, so only a new running total means a new call."""
        before, total = self._total, _counts(object_at(info, "total_token_usage"))
        self._total = total or before
        if not total or total == before or self._has_usage_records or self._is_copied():
            return
        last = _counts(object_at(info, "last_token_usage")) or [
            now - then for now, then in zip_longest(total, before, fillvalue=0)
        ]
        is_inherited = not before and last != total and not self.chat.answer
        if last[0] > 0 and last[1] >= 0 and not is_inherited:
            self._add_usage(last, response_id="")

    def _add_usage(self, counts: list[int], response_id: str) -> None:
        answer = self.chat.answer
        if answer is None or answer.usage:
            answer = self._new_answer()
        answer.response_id = response_id
        if counts:
            self.chat.set_usage(_usage(*counts) | {"service_tier": self._service_tier}, web_searches=self._web_searches)
            self._web_searches = 0
        self._is_complete = bool(answer.output["content"])

    def _fail(self, message: str) -> None:
        # An error that ends a turn is in two events.
        if message != self._last_error:
            if self._starting or not self.chat.turn:
                self._begin("")
            self.chat.fail(
                f"{self._thread}-{self.transcript.file.count}", text_at(_parsed(message), "error", "message") or message
            )
        self._last_error = message

    def _file_of(self, thread: str) -> Path | None:
        if not is_uuid(thread):
            return None
        name, day = f"*{thread}.jsonl*", self.path.parent
        found = next(day.glob(name), None)
        if found is None and all(part.isdigit() for part in day.parts[-3:]) and len(day.parts) > 3:
            found = next(day.parents[2].glob(f"*/*/*/{name}"), None)
        return found


def _counts(usage: Record) -> list[int]:
    return [count_at(usage, key) for key in _COUNTS] if usage else []


def _usage(input: int, output: int, cached: int, written: int, reasoning: int) -> Record:
    """Returns the counts under the names that OpenAI's Responses API gave them."""
    return {
        "input_tokens": input,
        "output_tokens": output,
        "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        "output_tokens_details": {"reasoning_tokens": reasoning},
    }


def _parsed(value: Any) -> Any:
    from graphmind.text import jsontext

    return jsontext.parsed(value)


def _is_earlier(id: str, other: str) -> bool:
    """Returns whether both are UUIDs of version 7, which begin with their time, and the first is the older."""
    return all(is_uuid(each) and each[14] == "7" for each in (id, other)) and id[:13] < other[:13]


class _CodexTools:
    """Codex marks no result as failed: the text says so, or an event beside it."""

    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.agent_ids: list[str] = []
        # What an event said of a call whose result has not come yet.
        self._event_outcomes: dict[str, ToolOutcome] = {}

    def read_call(self, kind: str, item: Record) -> None:
        name, namespace = text_at(item, "name") or kind.removesuffix("_call"), text_at(item, "namespace")
        if namespace.startswith("mcp__"):
            name = f"{namespace.removesuffix('__')}__{name.removeprefix('_')}"
        input = _parsed(item.get("arguments", item.get("input", item.get("action"))))
        self._chat.add_tool_call(text_at(item, "call_id") or text_at(item, "id"), name, input)

    def read_result(self, item: Record) -> None:
        chat, id, output = self._chat, text_at(item, "call_id"), item.get("output")
        if (call := chat.open_calls.get(id)) is None:
            return
        text = text_of(output.get("content") if isinstance(output, dict) else output)
        result = read_codex(text)
        from_event = self._event_outcomes.pop(id, None)
        if call.name == "write_stdin":
            self._continue(call, result)
        if call.name == "spawn_agent":
            self._add_agent(id, text_at(_parsed(text), "agent_id"))
        if result.interruption == "background" and call.name in SHELL_TOOLS and not from_event:
            chat.background[result.handle], call.output = id, result.output
            chat.add_tool_result(id, text)
            return
        outcome = from_event or _outcome(call, result, is_marked=object_at(item, "output").get("success") is False)
        chat.add_tool_result(id, outcome.output, is_error=outcome.status == "error")
        chat.finish_call(id, outcome)

    def read_event(self, kind: str, event: Record) -> None:
        if kind == "item_completed":
            event = object_at(event, "item")
            kind = text_at(event, "type")
        chat, id = self._chat, text_at(event, "call_id") or text_at(event, "id")
        is_patch = kind in ("FileChange", "patch_apply_end")
        if is_patch and chat.open_calls and (event.get("status") == "completed" or event.get("success") is True):
            # Only this tells of a patch that a script of the model's has applied.
            changes = object_at(event, "changes")
            moved = filter(None, (text_at(change, "move_path") for change in changes.values()))
            chat.add_changes(next(reversed(chat.open_calls.values())), [*changes, *moved])
        if kind in ("CommandExecution", "exec_command_end") and chat.turn and id and not chat.has_seen(id):
            # The user ran it, or a script of the model's did.
            chat.start_call(id, "exec_command", {"command": event.get("command")})
            chat.finish_call(id, _outcome_in_event(chat.open_calls[id], kind, event) or ToolOutcome("ok", ""))
        elif call := chat.open_calls.get(id):
            receivers = event.get("receiver_thread_ids")
            if call.name == "spawn_agent" and isinstance(receivers, list):
                self._add_agent(id, text_of(receivers[:1]))
            if (outcome := _outcome_in_event(call, kind, event)) and id in chat.background.values():
                chat.finish_call(id, outcome)
            elif outcome:
                self._event_outcomes[id] = outcome

    def _continue(self, poll: "Execution", result: ShellResult) -> None:
        """Adds what a later call learns to the command that it asks about, whose failure it is."""
        handle = str(poll.input.get("session_id")) if isinstance(poll.input, dict) else ""
        if command := self._chat.open_calls.get(self._chat.background.get(handle, "")):
            command.output = (command.output + result.output)[-_MOST_OUTPUT:]
            if result.exit_code is not None:
                whole = ShellResult(command.output, result.exit_code)
                self._chat.finish_call(command.id, of_command(command.input, whole))

    def _add_agent(self, call_id: str, agent_id: str) -> None:
        if agent_id and agent_id not in self.agent_ids:
            self._chat.started_agent(call_id, agent_id)
            self.agent_ids.append(agent_id)


def _outcome(call: "Execution", result: ShellResult, *, is_marked: bool) -> ToolOutcome:
    if result.interruption == "cancelled" or (call.name in SHELL_TOOLS and result.exit_code is not None):
        return of_command(call.input, result)
    if call.name == "write_stdin" and (result.exit_code is not None or result.interruption):
        return ToolOutcome("ok", result.output)
    is_error = is_marked or result.failed or _FAILED.match(result.output) is not None
    return of_result(call.name, call.input, result.output, is_error=is_error)


def _outcome_in_event(call: "Execution", kind: str, event: Record) -> ToolOutcome | None:
    """Returns how an event says that a call ended, where that is surer than the text of its result."""
    if event.get("status") == "declined":
        return of_result(call.name, call.input, "The call was rejected by user.", is_error=True)
    if kind in ("CommandExecution", "exec_command_end") and type(code := event.get("exit_code")) is int:
        output = text_at(event, "aggregated_output") or text_at(event, "stdout") + text_at(event, "stderr")
        # -1 is for a process that Codex itself ended.
        return of_command(call.input, ShellResult(output, code, "cancelled" if code == -1 else ""))
    if kind in ("McpToolCall", "mcp_tool_call_end"):
        result: Any = object_at(event, "result", "Ok") or object_at(event, "result")
        error = text_at(event, "error", "message") or text_at(result, "Err")
        if error or result.get("isError") or event.get("status") == "failed":
            return of_result(call.name, call.input, error or text_of(result.get("content")), is_error=True)
        return ToolOutcome("ok", text_of(result.get("content"))) if result.get("content") else None
    return None


class CodexEvent(HookEvent):
    def failure(self) -> str | None:
        if isinstance(response := self.fields.get("tool_response"), str):
            return response if self._item_failed() else None
        return super().failure()

    def _item_failed(self) -> bool:
        """Returns whether the transcript says that the command failed. The event itself has no exit code."""
        call = re.escape(json.dumps(self.text("tool_use_id")).encode())
        tail = self.transcript_tail()
        for item in re.finditer(rb'"item": ?\{"type": ?"\w+", ?"id": ?' + call, tail):
            line = tail[item.end() :].partition(b"\n")[0]
            if status := re.search(rb'[,{] ?"status": ?"(completed|failed|declined)"', line):
                return status[1] == b"failed"
        # Without that line, only the model's own form of the result can tell.
        return bool(re.search(r"^(Process exited with code|Exit code:?) -?[1-9]", self.text("tool_response"), re.M))


def _server_table(server: ServerCommand) -> str:
    def line(key: str, value: object) -> str:
        # JSON's strings and arrays are TOML too, except that TOML also escapes DEL.
        return f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")

    lines = ["[mcp_servers.graphmind]", line("command", server.command), line("args", server.args)]
    if server.installs:
        lines.append(line("startup_timeout_sec", _INSTALL_SECONDS))
    return "\n".join([*lines, *(line(f"env.{name}", value) for name, value in server.env.items())])


def _approval(event: str, hook: dict[str, Any]) -> dict[str, str]:
    import hashlib

    identity = {"event_name": _label(event), "hooks": [hook | {"async": False}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {"trusted_hash": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"}


def _label(event: str) -> str:
    return "_".join(words_of(event)).lower()


def _user_files() -> UserFiles:
    # It resolves links in CODEX_HOME, and an approval's key holds the path.
    folder = Path(moved).resolve() if (moved := os.getenv("CODEX_HOME")) else Path.home() / ".codex"
    return UserFiles(folder / "config.toml", folder / "hooks.json")


ASSISTANT = Assistant(
    name="codex",
    originator="codex",
    title="Codex",
    aliases=("codex-cli",),
    servers_file=".codex/config.toml",
    section="mcp_servers",
    server_fields={"env_vars": _SERVER_VARIABLES},
    paste_hint="Add this to ~/.codex/config.toml:",
    paste_text=_server_table,
    next_step="Start Codex here. It reads .codex only in a folder that you trust, and asks once; "
    "`codex exec` takes --trust.",
    user_files=_user_files,
    hooks=HookSettings(
        file=".codex/hooks.json",
        event=CodexEvent,
        events={"SessionStart": START, "UserPromptSubmit": PROMPT, "PostToolUse": TOOL, "Stop": END, "SessionEnd": END},
        approvals=Approvals(
            file=lambda: _user_files().servers,
            table=("hooks", "state"),
            key=lambda path, event, group, hook: f"{path}:{_label(event)}:{group}:{hook}",
            fields=_approval,
            how_to_review="Review them with /hooks in Codex.",
        ),
    ),
    reader=CodexReader,
    transcripts=lambda: _user_files().hooks.with_name("sessions"),
    apps=("codex",),
)

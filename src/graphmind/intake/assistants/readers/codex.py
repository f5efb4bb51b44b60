"""Codex's transcripts: `~/.codex/sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`."""

import re
from collections.abc import Callable
from pathlib import Path

from graphmind.intake.assistants.readers.codex_tools import CodexTools
from graphmind.intake.assistants.readers.reader import TranscriptReader
from graphmind.intake.assistants.records import Record, RecordFile, count_at, object_at, text_at, text_of, time_at
from graphmind.intake.assistants.sub_agents import Parents
from graphmind.providers.usage import NO_USAGE, Usage
from graphmind.runs.model import MILLISECOND, Execution
from graphmind.text.jsontext import parsed
from graphmind.text.names import is_uuid

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_LONG_FIRST_LINE = re.compile(r'\s*\{[^{]{0,200}"type":\s*"session_meta"')

# What Codex itself tells the model in the user's name.
_CONTEXT = re.compile(r"\s*(?:<([a-z]+(?:_[a-z]+)+|skill)\b.*</\1>\s*$|# AGENTS\.md instructions)", re.S)
_CWD = re.compile(r"(?:<cwd>|Current working directory: )([^<\n]+)")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_LOCAL_PROVIDERS = {"oss": "ollama", "ollama": "ollama", "lmstudio": "lmstudio"}
# A fork copies its parent's lines at once, each with a new time.
_COPYING = 500 * MILLISECOND


class Codex(TranscriptReader):
    assistant, provider = "codex", "openai"

    def __init__(self, path: Path, file: RecordFile, parents_in: Callable[[Path], Parents]) -> None:
        super().__init__(path, file, parents_in)
        self._tools = CodexTools(self.chat)
        self._thread = self._turn_id = self._last_error = ""
        # A turn that has started, and whose prompt has not come yet. Its id and time.
        self._starting: tuple[str, int] | None = None
        self._forked_at = 0
        self._is_copy = self._has_usage_records = self._has_results = self._is_complete = False
        self._total: Usage | None = None

    @staticmethod
    def recognizes(head: str, records: list[Record]) -> bool:
        return bool(_LONG_FIRST_LINE.match(head)) or any(
            (record.get("type") in _TYPES and "payload" in record) or record.get("record_type") == "state"
            for record in records
        )

    def children(self) -> list[Path]:
        return list(filter(None, map(self._file_of, self._tools.agent_ids)))

    def read(self, record: Record) -> None:
        kind, payload = text_at(record, "type"), object_at(record, "payload")
        if "payload" not in record:
            # The first versions wrote the items bare, and a time only in the first line.
            kind, payload = "response_item" if self._thread else "session_meta", record
            self.chat.advance(self.chat.now and self.chat.now + MILLISECOND)
        self.chat.advance(time_at(record))
        if kind == "session_meta" and not self._thread:
            self._read_header(payload)
        elif kind == "turn_context":
            self.chat.model = text_at(payload, "model") or self.chat.model
            # A chat can be resumed in another project.
            self.chat.cwd = text_at(payload, "cwd") or self.chat.cwd
        elif kind == "event_msg":
            self._read_event(text_at(payload, "type"), payload)
        elif kind == "response_item":
            self._read_item(text_at(payload, "type"), payload)
        elif kind == "token_usage_record" and not self._is_copied():
            self._has_usage_records = True
            self.chat.model = text_at(payload, "model") or self.chat.model
            self._add_usage(_usage(object_at(payload, "usage")), text_at(payload, "response_id"))

    def _read_header(self, header: Record) -> None:
        chat, spawn = self.chat, object_at(header, "source", "subagent", "thread_spawn")
        self._thread = text_at(header, "id") or self.path.stem
        parent = text_at(header, "parent_thread_id") or text_at(spawn, "parent_thread_id")
        chat.conversation = (parent and (text_at(header, "session_id") or parent)) or self._thread
        chat.cwd, chat.branch = text_at(header, "cwd"), text_at(header, "git", "branch")
        chat.provider = _LOCAL_PROVIDERS.get(text_at(header, "model_provider"), chat.provider)
        if parent or text_at(header, "forked_from_id"):
            self._forked_at = chat.now
        if parent:
            chat.agent_name = text_at(spawn, "agent_role") or text_at(header, "source", "subagent") or "sub-agent"
            self.nest_under(self._file_of(parent), agent_id=self._thread)

    def _read_event(self, kind: str, event: Record) -> None:
        chat = self.chat
        if kind == "token_count":
            self._read_token_count(object_at(event, "info"))
        elif kind in ("task_started", "turn_started"):
            chat.end()
            self._turn_id = text_at(event, "turn_id")
            self._is_copy = bool(self._forked_at) and _is_earlier(self._turn_id, self._thread)
            self._starting = (self._turn_id, chat.now) if self._turn_id else None
        elif self._is_copied():
            return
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
        id, started = self._starting or (f"{self._thread}-{self.file.count}", self.chat.now)
        root = self.chat.begin(id, prompt).root
        root.started, self._starting = min(started, root.started), None

    def _is_copied(self) -> bool:
        """Returns whether a fork has this line from its parent, in whose own file it counts."""
        if self._turn_id or self._is_copy:
            return self._is_copy
        return bool(self._forked_at) and self.chat.now < self._forked_at + _COPYING

    def _answer(self) -> Execution:
        """Returns the model call that an item is from. Its usage comes after its items, or in older versions before."""
        answer = self.chat.answer
        if answer and not self._is_complete and not (self._has_results and (answer.usage or not self._total)):
            return answer
        return self._new_answer()

    def _new_answer(self) -> Execution:
        if self._starting or not self.chat.turn:
            self._begin("")
        self._has_results = self._is_complete = False
        return self.chat.begin_answer(f"{self._thread}-{self.file.count}")

    def _read_token_count(self, info: Record) -> None:
        """The event is sent again whenever anything in it changes, so only a new running total means a new call."""
        before, total = self._total, _usage(object_at(info, "total_token_usage"))
        self._total = total or before
        if not total or total == before or self._has_usage_records or self._is_copied():
            return
        last = _usage(object_at(info, "last_token_usage")) or total.plus(before or NO_USAGE, -1)
        is_inherited = before is None and last != total and not self.chat.answer
        if last.input_tokens > 0 and last.output_tokens >= 0 and not is_inherited:
            self._add_usage(last, response_id="")

    def _add_usage(self, usage: Usage | None, response_id: str) -> None:
        answer = self.chat.answer
        if answer is None or answer.usage:
            answer = self._new_answer()
        answer.usage, answer.response_id = usage, response_id
        self._is_complete = bool(answer.output["content"])

    def _fail(self, message: str) -> None:
        # An error that ends a turn is in two events.
        if message != self._last_error:
            if self._starting or not self.chat.turn:
                self._begin("")
            self.chat.fail(f"{self._thread}-{self.file.count}", text_at(parsed(message), "error", "message") or message)
        self._last_error = message

    def _file_of(self, thread: str) -> Path | None:
        if not is_uuid(thread):
            return None
        name, day = f"*{thread}.jsonl", self.path.parent
        found = next(day.glob(name), None)
        if found is None and all(part.isdigit() for part in day.parts[-3:]) and len(day.parts) > 3:
            found = next(day.parents[2].glob(f"*/*/*/{name}"), None)
        return found


def _usage(counts: Record) -> Usage | None:
    if not counts:
        return None
    return Usage(
        input_tokens=count_at(counts, "input_tokens"),
        output_tokens=count_at(counts, "output_tokens"),
        cache_read_tokens=count_at(counts, "cached_input_tokens") or None,
        cache_write_tokens=count_at(counts, "cache_write_input_tokens") or None,
        reasoning_tokens=count_at(counts, "reasoning_output_tokens") or None,
    )


def _is_earlier(id: str, other: str) -> bool:
    """Returns whether both are UUIDs of version 7, which begin with their time, and the first is the older."""
    return all(is_uuid(each) and each[14] == "7" for each in (id, other)) and id[:13] < other[:13]

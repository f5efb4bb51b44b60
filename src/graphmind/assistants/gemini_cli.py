"""Gemini CLI's settings, hook events and transcripts."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from graphmind import settings
from graphmind.assistants.assistant import END, PROMPT, START, TOOL, Assistant, HookEvent, HookSettings, UserFiles
from graphmind.assistants.transcript import (
    SAFE_ID,
    Record,
    TranscriptReader,
    count_at,
    object_at,
    objects_at,
    text_at,
    text_of,
    time_at,
)
from graphmind.failures.results import ToolOutcome, of_result
from graphmind.failures.shell_results import SHELL_TOOLS, read_shell, unwrapped
from graphmind.text import unicode
from graphmind.text.patterns import deferred

if TYPE_CHECKING:
    from graphmind.intake.transcripts.chat import Transcript

_HEADER = deferred(r'\s*\{(?:[^{]*"sessionId"[^{]*"projectHash"|[^{]*"lastUpdated"[^{]*"messages")')
_CONTEXT = deferred(r"<(session_context|hook_context)>.*?(?:</\1>|$)", re.S)
# Gemini CLI's own messages in the user's name.
_OWN = ("System: Please continue.", "This is the Gemini CLI. We are setting up")
_TASK_STATE = deferred(r"<(task_state|current_plan)>(.*?)(?:</\1>|$)", re.S)
_COMPANION = deferred(r"/(?:(?:logs\.json|shell_history|checkpoint-.*\.json)$|(?:checkpoints|tool[-_]outputs?|plans)/)")
_PATH = deferred(r"(?<![\w./])(?:/[\w.@ -]{1,100}){1,20}")
_HASH = deferred(r"[0-9a-f]{64}")
_COUNTS = {
    "input": "promptTokenCount",
    "output": "candidatesTokenCount",
    "cached": "cachedContentTokenCount",
    "thoughts": "thoughtsTokenCount",
    "tool": "toolUsePromptTokenCount",
}
_ENDED = ("success", "error", "cancelled")


class GeminiCliReader(TranscriptReader):
    """Reads `~/.gemini/tmp/<project>/chats/session-*.jsonl`, which in older versions is one JSON object.

    A message is written again each time that it changes. Rewinding and compressing remove messages from what the model
    is sent, but they happened and were paid for, so they stay.
    """

    pattern, provider = "tmp/*/chats/session-*.json*", "google"

    def __init__(self, transcript: "Transcript") -> None:
        super().__init__(transcript)
        self._session = ""
        self._is_sub_agent = False

    @staticmethod
    def recognizes(head: str, records: list[Record]) -> bool:
        return bool(_HEADER.match(head[:2000])) or any({"sessionId", "projectHash"} <= each.keys() for each in records)

    @staticmethod
    def is_companion(path: Path) -> bool:
        match = _COMPANION.search(path.as_posix())
        return match is not None and Path(match.string[: match.start()], "chats").is_dir()

    def children(self) -> list[Path]:
        chats = self.path.parent.parent if self._is_sub_agent else self.path.parent
        return sorted((chats / self._session).glob("*.json*")) if SAFE_ID.fullmatch(self._session) else []

    def read(self, record: Record) -> None:
        chat = self.chat
        if not self._session and text_at(record, "sessionId"):
            self._read_header(record)
        if title := text_at(record, "$set", "summary") or text_at(record, "summary"):
            chat.title = title
        if "$rewindTo" in record and chat.turn and not chat.turn.has_calls:
            chat.end("aborted")  # The request failed, and nothing says why.
        for message in objects_at(record, "messages") or objects_at(record, "$set", "messages") or [record]:
            if id := text_at(message, "id"):
                self._read_message(id, message)

    def _read_header(self, header: Record) -> None:
        chat, folder = self.chat, self.path.parent
        self._session = chat.conversation = text_at(header, "sessionId")
        self._is_sub_agent = header.get("kind") == "subagent" and folder.name != "chats"
        chat.advance(time_at(header, "startTime"))
        chat.cwd = self._project_folder(text_at(header, "projectHash"))
        if header.get("kind") == "subagent":
            chat.agent_name = "sub-agent"
        if self._is_sub_agent and SAFE_ID.fullmatch(folder.name):
            chat.conversation = folder.name
            parents = [*folder.parent.glob(f"session-*-{folder.name[:8]}.json*")]
            parents += folder.parent.glob(f"*/{folder.name}.jsonl")
            self.transcript.nest_under(max(parents, default=None), agent_id=self._session)

    def _project_folder(self, digest: str) -> str:
        """Returns the project's folder, or else a name for it. The transcript has only the hash of its path."""
        own = next((each.parent for each in self.path.parents[:2] if each.name == "chats"), None)
        try:
            if own and (root := unicode.decode((own / ".project_root").read_bytes()).strip()):
                return root
        except OSError:
            pass
        import hashlib

        for mentioned in dict.fromkeys([str(Path.cwd()), *_PATH.findall(self.transcript.file.head)]):
            for folder in map(str, (Path(mentioned), *Path(mentioned).parents)):
                if hashlib.sha256(folder.encode(errors="replace")).hexdigest() == digest:
                    return folder
        return own.name if own and not _HASH.fullmatch(own.name) else f"gemini-{digest[:8]}"

    def _read_message(self, id: str, message: Record) -> None:
        chat, kind = self.chat, message.get("type")
        if kind == "gemini":
            return self._read_answer(id, message)
        if chat.has_seen(id):
            return None
        chat.advance(time_at(message))
        text = _CONTEXT.sub("", text_of(message.get("content"))).strip()
        if kind == "user":
            self._read_user(id, message, text)
        elif kind == "error" and chat.turn and not chat.turn.is_answered:
            chat.fail(id, text)
        elif kind == "info" and text.startswith("Request cancelled"):
            chat.end("aborted")
        return None

    def _read_user(self, id: str, message: Record, text: str) -> None:
        chat = self.chat
        results = [result for part in objects_at(message, "content") if (result := object_at(part, "functionResponse"))]
        for result in results:
            self._finish(text_at(result, "id"), object_at(result, "response"), status="")
        if text.startswith("<state_snapshot>"):
            chat.add_summary(
                self.transcript.retold(text), recap=state[2] if (state := _TASK_STATE.search(text)) else ""
            )
        elif results or text.startswith(_OWN) or (self._is_sub_agent and chat.turn):
            chat.add_user_message(text, is_prompt=False)
        elif text:
            chat.begin(id, text_of(message.get("displayContent")) or text)

    def _read_answer(self, id: str, message: Record) -> None:
        chat, calls, usage = self.chat, objects_at(message, "toolCalls"), _usage(object_at(message, "tokens"))
        answer = chat.answer
        if not chat.has_seen(id):
            if not (usage or text_at(message, "model")):
                return  # Written in the model's name, such as the history after a compression.
            chat.advance(time_at(message))
            # Older versions give the tool calls of an answer a message of their own.
            if usage or not (calls and answer and chat.turn and chat.turn.is_answered):
                chat.model = text_at(message, "model") or chat.model
                answer = chat.begin_answer(id)
        if answer and answer.id == id:
            chat.set_usage(usage)
            if not answer.output["content"]:
                for thought in objects_at(message, "thoughts"):
                    chat.add_text(
                        f"{text_at(thought, 'subject')}\n{text_at(thought, 'description')}".strip(), thinking=True
                    )
                chat.add_text(text_of(message.get("content")))
        running = set(chat.open_calls)
        for call in calls:
            chat.add_tool_call(text_at(call, "id"), text_at(call, "name"), call.get("args"))
        for call in calls:
            if call.get("status") in _ENDED and (call_id := text_at(call, "id")) in chat.open_calls:
                if call_id not in running:
                    # Older versions write calls only when they have ended, those of several answers in one message.
                    chat.open_calls[call_id].started = chat.now
                chat.advance(max(chat.now, time_at(call)))
                chat.started_agent(call_id, text_at(call, "agentId"))
                responses = (object_at(part, "functionResponse", "response") for part in objects_at(call, "result"))
                response = next(filter(None, responses), None) or {"output": text_at(call, "resultDisplay")}
                self._finish(call_id, response, call["status"])
        if chat.turn and any(call.get("name") == "complete_task" and call.get("status") == "success" for call in calls):
            chat.turn.is_answered = True

    def _finish(self, id: str, response: Record, status: str) -> None:
        chat = self.chat
        if (call := chat.open_calls.get(id)) is None or id in chat.background.values():
            return
        said = response.get("error") or response.get("output", response)
        text = unwrapped(said if isinstance(said, str) else json.dumps(said, ensure_ascii=False, separators=(",", ":")))
        result = read_shell(text) if call.name in SHELL_TOOLS else None
        if result and result.interruption == "background":
            chat.background[result.handle], call.output = id, text
            chat.add_tool_result(id, text)
            return
        if status == "cancelled":
            outcome = ToolOutcome("aborted", text)
        else:
            outcome = of_result(call.name, call.input, text, is_error=status == "error" or bool(response.get("error")))
        chat.add_tool_result(id, outcome.output, is_error=outcome.status == "error")
        chat.finish_call(id, outcome)


def _usage(tokens: Record) -> Record:
    """Returns the counts under the names that Gemini's API gave them."""
    return {name: count_at(tokens, own) for own, name in _COUNTS.items()} if tokens else {}


class GeminiCliEvent(HookEvent):
    output_keys = ("llmContent",)

    def prompt(self) -> str:
        # It puts the brief before the first prompt.
        return super().prompt().rpartition("</hook_context>")[2].strip()

    def failure(self) -> str | None:
        text = text_at(self.fields, "tool_response", "llmContent")
        if (error := super().failure()) is None and self.tool in SHELL_TOOLS and read_shell(text).failed:
            return text
        return error

    def last_compaction(self) -> str | None:
        summary, found, _ = self.transcript_tail().rpartition(b"</state_snapshot>")
        return summary.rpartition(b"<state_snapshot>")[2].decode(errors="replace") if found else None


def _variable_files(folder: Path) -> list[str]:
    """It gives the variables in these to its servers and hooks."""
    if os.path.lexists(folder / ".gemini"):
        return [".gemini/.env", ".env"]
    return [".env"] if os.path.lexists(folder / ".env") and settings.user_set_up_time("gemini-cli") else []


def _user_files() -> UserFiles:
    path = Path(os.getenv("GEMINI_CLI_HOME") or Path.home(), ".gemini/settings.json")
    return UserFiles(path, path)


ASSISTANT = Assistant(
    name="gemini-cli",
    title="Gemini CLI",
    aliases=("gemini",),
    servers_file=".gemini/settings.json",
    other_settings=_variable_files,
    paste_hint="Add this to .gemini/settings.json, or to ~/.gemini/settings.json for all projects:",
    next_step="Start Gemini CLI here. It reads .gemini only in a folder that you trust, and asks once.",
    user_files=_user_files,
    hooks=HookSettings(
        file=".gemini/settings.json",
        event=GeminiCliEvent,
        hold_below=False,
        events={"SessionStart": START, "BeforeAgent": PROMPT, "AfterTool": TOOL, "AfterAgent": END, "SessionEnd": END},
        # Its timeout is in milliseconds.
        fields={"name": "graphmind", "type": "command", "timeout": 3000},
    ),
    reader=GeminiCliReader,
    transcripts=lambda: _user_files().hooks.with_name("tmp"),
    apps=("gemini", "gemini-cli"),
)

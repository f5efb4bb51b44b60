"""Codex's tool calls. It marks no result as failed: the text says so, or an event beside it."""

import re
from typing import Any

from graphmind.failures.results import ToolOutcome, of_command, of_result
from graphmind.failures.shell_results import SHELL_TOOLS, ShellResult, read_codex
from graphmind.intake.assistants.chat import Chat
from graphmind.intake.assistants.records import Record, object_at, text_at, text_of
from graphmind.runs.model import Execution
from graphmind.text import jsontext

_FAILED = re.compile(
    r"unsupported (?:custom tool )?call|failed to parse|failed in sandbox|execution error|tool call (?:error|failed)|"
    r"err: |Script failed|\w+ (?:verification )?failed(?::| for)|(?:exec command|patch|user) rejected"
)
_MOST_OUTPUT = 1_000_000


class CodexTools:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self.agent_ids: list[str] = []
        # What an event said of a call whose result has not come yet.
        self._event_outcomes: dict[str, ToolOutcome] = {}

    def read_call(self, kind: str, item: Record) -> None:
        name, namespace = text_at(item, "name") or kind.removesuffix("_call"), text_at(item, "namespace")
        if namespace.startswith("mcp__"):
            name = f"{namespace.removesuffix('__')}__{name.removeprefix('_')}"
        input = jsontext.parsed(item.get("arguments", item.get("input", item.get("action"))))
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
            self._add_agent(id, text_at(jsontext.parsed(text), "agent_id"))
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

    def _continue(self, poll: Execution, result: ShellResult) -> None:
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


def _outcome(call: Execution, result: ShellResult, *, is_marked: bool) -> ToolOutcome:
    if result.interruption == "cancelled" or (call.name in SHELL_TOOLS and result.exit_code is not None):
        return of_command(call.input, result)
    if call.name == "write_stdin" and (result.exit_code is not None or result.interruption):
        return ToolOutcome("ok", result.output)
    is_error = is_marked or result.failed or _FAILED.match(result.output) is not None
    return of_result(call.name, call.input, result.output, is_error=is_error)


def _outcome_in_event(call: Execution, kind: str, event: Record) -> ToolOutcome | None:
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

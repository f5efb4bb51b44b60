"""Turning what one agent did, as a transcript tells it step by step, into executions.

A turn is a run. Each execution is reported as soon as nothing more can be added to it, so memory does not grow with
the chat. Its id comes from the transcript, so that a copy of it in a forked chat is the same execution.
"""

from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from graphmind.assistants.edits import changed_files
from graphmind.assistants.transcript import Record, fingerprint, text_at
from graphmind.checkout import branch_of, file_name_in
from graphmind.failures.results import ToolOutcome
from graphmind.intake.transcripts.parents import Parent, Parents, TooEarlyError
from graphmind.intake.transcripts.records import RecordFile
from graphmind.project import FOLDER_LABEL, Project, project_of
from graphmind.providers.responses import provider_usage
from graphmind.runs.model import (
    IS_SUMMARY,
    SECOND,
    TRANSCRIPT_REPORTER,
    Execution,
    Failure,
    Kind,
    Report,
    RunUpdate,
    Status,
)

# For so long after its last line, an unfinished turn reads as running.
_SILENCE = 600 * SECOND

_project_of = lru_cache(maxsize=256)(project_of)


class ChatTurn(Struct):
    root: Execution
    cwd: str
    # The branch at its latest step, and whether it has been on another.
    branch: str = ""
    has_switched: bool = False
    # Whether it has an execution other than its root.
    has_calls: bool = False
    # Whether the model had the last word.
    is_answered: bool = False
    # The parts of the answer whose text is the turn's output.
    answer_parts: list[Record] = []
    # The error of the last request to the model.
    error: Failure | None = None


class Chat:
    """A reader calls a method for each step of one agent. The executions are added to `reports`."""

    def __init__(self, assistant: str, *, provider: str, reports: list[Report]) -> None:
        self.assistant, self.provider = assistant, provider
        self.conversation = self.cwd = self.branch = self.model = ""
        # When the transcript last named the branch.
        self.branch_named_at = 0
        # The assistant's or the user's name for the chat, and the folder that its shell has moved to.
        self.title = self.shell_folder = ""
        # The run of its latest turn that has a call.
        self._latest_run = ""
        # The recap of a summary that the model has not been sent yet.
        self._new_recap = ""
        self.run_ids: list[str] = []
        # The turns that a fork has from another chat, where the reader passes over them.
        self.copied_run_ids: list[str] = []
        # Whether its latest answer is a fork's copy of another chat's, which must not get the fork's title.
        self.ends_in_copy = False
        self.agent_name = assistant
        # For a sub-agent: finds where a task of that time and prompt belongs.
        self.find_parent: Callable[[int, str], Parent | None] | None = None
        self.parents = Parents()
        self.reports = reports
        self.turn: ChatTurn | None = None
        # The latest model call, to which more may be added.
        self.answer: Execution | None = None
        self._answer_calls_tool = False
        # What was last said of its usage, which most lines of an answer only repeat.
        self._reported_usage: Record = {}
        self.open_calls: dict[str, Execution] = {}
        # The ids of commands that went on after their call had returned, by the names that later calls use.
        self.background: dict[str, str] = {}
        self.now = self._asked_at = 0
        # What the model will be sent that it has not seen: the next call's input.
        self._new_messages: list[Record] = []
        self._ids: set[int] = set()

    def advance(self, at: int) -> None:
        """Sets the time of the steps that follow. 0 leaves it."""
        self.now = at or self.now
        self.parents.last_seen = max(self.parents.last_seen, at)

    @property
    def has_new_messages(self) -> bool:
        """Whether the model has been told anything since its latest answer began."""
        return bool(self._new_messages)

    def has_seen(self, id: str) -> bool:
        return fingerprint(id) in self._ids

    def begin(self, id: str, prompt: str) -> ChatTurn:
        """Ends the turn that is going on, and begins the next."""
        self.end()
        parent = self.find_parent(self.now, prompt) if self.find_parent else None
        root = Execution(
            run_id=parent.run_id if parent else id,
            id=f"agent-{id}" if parent else "turn",
            parent_id=parent.parent_id if parent else "",
            kind="agent",
            name=self.agent_name,
            conversation=parent.conversation if parent else self.conversation,
            reporter=TRANSCRIPT_REPORTER,
            started=self.now,
            finished=self.now,
        )
        self.turn = ChatTurn(root, cwd=parent.cwd if parent else self.cwd)
        self.run_ids.append(root.run_id)
        self._ids.add(fingerprint(id))
        self._new_messages, self._asked_at = [], self.now
        self.add_user_message(prompt)
        return self.turn

    def add_user_message(self, text: str, *, is_prompt: bool = True) -> None:
        """Adds a message for the model. The first that is a prompt is the turn's input."""
        if text and self.turn:
            self._new_messages.append({"role": "user", "content": text})
            self._asked_at = self.now
            if is_prompt and self.turn.root.input is None:
                self.turn.root.input = text
            elif is_prompt and not text.startswith("<"):  # An assistant's own notices come in tags.
                self._add_remark(text)

    def _add_remark(self, text: str) -> None:
        if self.turn and self.turn.root.run_id == self._latest_run:
            self.reports.append(RunUpdate(id=self._latest_run, remarks=[text]))

    def begin_answer(self, id: str, response_id: str = "") -> Execution:
        self._report_answer()
        answer = self.answer = self._child(id, "llm", self.model or "unknown")
        answer.started, answer.finished, answer.status = min(self._asked_at, self.now), self.now, "ok"
        answer.model, answer.provider, answer.response_id = self.model, self.provider, response_id
        answer.input, answer.output = self._new_messages or None, {"role": "assistant", "content": []}
        self._report_recap()
        self._new_messages, self._answer_calls_tool, self._reported_usage = [], False, {}
        self._new_recap = ""
        self._current().error = None
        return answer

    def set_usage(self, reported: Record, *, web_searches: int = 0) -> None:
        """Gives the answer its usage, in the shape of any provider's API. Of several reports, the largest counts."""
        if reported == self._reported_usage and not web_searches:
            return
        answer, usage, self._reported_usage = self.answer, provider_usage(reported), reported
        if answer and usage and usage.total >= (answer.usage or usage).total:
            answer.usage = usage.billed(web_searches=web_searches) if web_searches else usage

    def add_text(self, text: str, *, thinking: bool = False) -> None:
        """Adds text or reasoning to the model's answer."""
        if text.strip():
            self._add_part({"type": "thinking", "thinking": text} if thinking else {"type": "text", "text": text})

    def add_tool_call(self, id: str, name: str, input: Any) -> None:
        """Adds a tool call to the model's answer, and starts it."""
        if not self.has_seen(id):
            self._add_part({"type": "tool_use", "id": id, "name": name, "input": input})
            self.start_call(id, name, input)

    def start_call(self, id: str, name: str, input: Any) -> None:
        call = self._child(id or f"call-{self.now}", "tool", name or "unknown")
        self.open_calls[call.id], call.input = call, input
        if prompt := text_at(input, "prompt") or text_at(input, "message"):
            self.parents.add_call(call.started, self._as_parent(call), prompt=prompt)

    def started_agent(self, call_id: str, agent_id: str) -> None:
        if agent_id and (call := self.open_calls.get(call_id)):
            self.parents.add_call(call.started, self._as_parent(call), agent_id=agent_id)

    def add_tool_result(self, id: str, text: str, *, is_error: bool = False) -> None:
        """Adds what the model is told of a tool call."""
        result = {"type": "tool_result", "tool_use_id": id, "content": text} | ({"is_error": True} if is_error else {})
        self._new_messages.append({"role": "user", "content": [result]})
        self._asked_at = self.now

    def finish_call(self, id: str, outcome: ToolOutcome) -> None:
        if call := self.open_calls.pop(id, None):
            call.finished, call.status = max(call.started, self.now), outcome.status
            call.output, call.error = outcome.output, outcome.cause and Failure(*outcome.cause)
            call.attributes = {} if outcome.exit_code is None else {"exit_code": outcome.exit_code}
            call.declined = outcome.declined
            if outcome.reason:
                call.attributes["reason"] = outcome.reason
                self._add_remark(outcome.reason)
            self.reports.append(call)
            if call.status == "ok":
                self.add_changes(call, changed_files(call.name, call.input))
            if self.turn and self.turn.root.run_id == call.run_id:
                self._extend_turn()

    def add_changes(self, within: Execution, paths: list[str]) -> None:
        """Notes the files that were changed by a call, or while it ran."""
        if files := [file_name_in(within.project, path, cwd=self.shell_folder or self.cwd) for path in paths]:
            self.reports.append(RunUpdate(id=within.run_id, files=files))

    def add_summary(self, text: str, *, recap: str) -> None:
        """Adds a compaction's summary. The recap is the part of it that says where the work stood.

        The recap goes to the latest turn, and to the one that sends the summary, where a removal looks for it.
        """
        if text.strip():
            self._new_messages.append({"role": "user", "content": text, IS_SUMMARY: True})
            self._new_recap, self._asked_at = recap.strip() or text, self.now
            self._report_recap()

    def drop_summary(self) -> None:
        """Forgets a summary that is yet to be reported, or would be again."""
        self._new_recap, self._new_messages = "", [each for each in self._new_messages if IS_SUMMARY not in each]
        if self.answer and self.answer.input:
            self.answer.input = [each for each in self.answer.input if IS_SUMMARY not in each] or None

    def _report_recap(self) -> None:
        if self._latest_run and self._new_recap:
            self.reports.append(RunUpdate(id=self._latest_run, recap=self._new_recap))

    def fail(self, id: str, message: str) -> None:
        """Adds a request to the model that failed. Unless another follows, the turn fails with it."""
        answer = self.begin_answer(id)
        answer.status, answer.output = "error", None
        answer.error = self._current().error = Failure("APIError", message)
        # The next request sends the same again.
        self._new_messages, self._asked_at = list(answer.input or ()), self.now
        self._report_answer()

    def end(self, status: Status | None = None) -> None:
        """Ends the turn. One in which nothing happened, such as a command to the assistant itself, is no run."""
        self._report_answer()
        if (turn := self.turn) and (turn.has_calls or (status and turn.root.input)):
            if status:
                self._extend_turn()
            self._report_root(turn, status or self._status(turn) or "aborted")
        self.turn = None

    def end_of_file(self) -> None:
        """Reports what is still open in a form that a later import can replace."""
        if self.answer:
            self.answer.provisional = True
        self._report_answer()
        self.reports += self.open_calls.values()
        if self.title and self._latest_run and not self.ends_in_copy:
            self.reports.append(RunUpdate(id=self._latest_run, title=self.title))
        if (turn := self.turn) and turn.has_calls:
            turn.root.provisional = True
            self._report_root(turn, self._status(turn) or "running")
            if turn.root.status == "running" and not turn.root.parent_id:
                self.reports.append(RunUpdate(id=turn.root.run_id, alive_until=self.now + _SILENCE, last_seen=self.now))

    @staticmethod
    def _status(turn: ChatTurn) -> Status | None:
        return "error" if turn.error else "ok" if turn.is_answered else None

    def _report_root(self, turn: ChatTurn, status: Status) -> None:
        root = turn.root
        root.status, root.error = status, turn.error if status == "error" else None
        root.output = "\n".join(part["text"] for part in turn.answer_parts if "text" in part) or None
        project = self._project(turn)
        if not root.parent_id:
            if (branch := self._branch(turn)) != turn.branch:
                turn.branch, turn.has_switched = branch, True
            labels = {"assistant": self.assistant, "branch": turn.branch, FOLDER_LABEL: project.folder}
            root.labels = {name: value for name, value in labels.items() if value}
        self.reports.append(replace(root, app=project.name, project=project.folder))
        if turn.has_switched and not root.parent_id:
            # The turn may have been stored on its first branch, and only an update outranks that.
            self.reports.append(RunUpdate(id=root.run_id, labels={"branch": turn.branch}))

    def _branch(self, turn: ChatTurn) -> str:
        """Gemini CLI names no branch, and Codex only the first. So git's log is asked, unless it disagrees on that."""
        ended = turn.root.finished or 0
        if turn.branch and (
            self.branch_named_at >= ended or self.branch != branch_of(turn.cwd, self.branch_named_at / SECOND)
        ):
            return turn.branch
        return branch_of(turn.cwd, ended / SECOND) or turn.branch

    def _report_answer(self) -> None:
        if self.answer:
            self.reports.append(self.answer)
        self.answer = None

    def _add_part(self, part: Record) -> None:
        answer, turn = self.answer or self.begin_answer(f"answer-{self.now}"), self._current()
        parts = answer.output["content"]
        parts.append(part)
        answer.finished = self.now
        self._answer_calls_tool |= part["type"] == "tool_use"
        turn.is_answered = part["type"] == "text" and not self._answer_calls_tool
        turn.answer_parts = parts if turn.is_answered else []
        self._extend_turn()

    def _child(self, id: str, kind: Kind, name: str) -> Execution:
        turn = self._current(id)
        root = turn.root
        if not turn.has_calls:
            self._latest_run = "" if root.parent_id else root.run_id
            self.parents.add_turn(root.started, Parent(root.run_id, root.id, root.conversation, turn.cwd))
        turn.has_calls, turn.is_answered = True, False
        self._ids.add(fingerprint(id))
        self._extend_turn()
        project = self._project(turn)
        return Execution(
            run_id=root.run_id,
            id=id,
            parent_id=root.id,
            kind=kind,
            name=name,
            app=project.name,
            project=project.folder,
            conversation=root.conversation,
            reporter=TRANSCRIPT_REPORTER,
            started=self.now,
        )

    def _current(self, id: str = "") -> ChatTurn:
        """Returns the turn, and begins one for a call whose prompt the file lacks."""
        return self.turn or self.begin(f"turn-{id}", "")

    def _extend_turn(self) -> None:
        turn = self._current()
        if self.branch and self.branch != turn.branch:
            turn.branch, turn.has_switched = self.branch, bool(turn.branch)
        root = turn.root
        root.finished = max(root.finished or 0, self.now)
        self.parents.extend_turn(root.finished)

    def _as_parent(self, call: Execution) -> Parent:
        return Parent(call.run_id, call.id, call.conversation, self.turn.cwd if self.turn else self.cwd)

    def _project(self, turn: ChatTurn) -> Project:
        return _project_of(turn.cwd) if turn.cwd else Project(self.assistant, folder="")


class Transcript:
    """One file that is being read, and the chats in it."""

    def __init__(
        self, path: Path, file: RecordFile, *, assistant: str, provider: str, parents_in: Callable[[Path], Parents]
    ) -> None:
        """`parents_in` reads another transcript, which is the parent of this one."""
        self.path, self.file, self.parents_in = path, file, parents_in
        self._assistant, self._provider = assistant, provider
        self.is_of_sub_agent = False
        # Tells whether the user has kept one of these runs out of the record, whole or in part.
        self._omits_any: Callable[[Collection[str]], bool] | None = None
        # The executions that are complete. The importer takes them away after each record.
        self.reports: list[Report] = []
        # The file's own chat, and then those of the sub-agents whose lines are in it.
        self.chats: list[Chat] = []
        self.chat = self.add_chat()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"file": None, "parents_in": None, "_omits_any": None}

    def add_chat(self) -> Chat:
        self.chats.append(Chat(self._assistant, provider=self._provider, reports=self.reports))
        return self.chats[-1]

    def keep_out(self, omits_any: Callable[[Collection[str]], bool]) -> None:
        """Must be called before reading goes on. A checkpoint may hold a summary of a turn that is removed by now."""
        self._omits_any = omits_any
        if self._has_omissions():
            self.chat.drop_summary()

    def retold(self, text: str) -> str:
        """Returns a title or summary of the chat so far, or "" if it could tell of a turn that was kept out."""
        return "" if text and self._has_omissions() else text

    def _has_omissions(self) -> bool:
        return self._omits_any is not None and self._omits_any([*self.chat.copied_run_ids, *self.chat.run_ids])

    def open_reports(self) -> list[Report]:
        """Returns what is still open at the end of the file. Nothing more can be read after that."""
        self.chat.title = self.retold(self.chat.title)
        for chat in self.chats:
            chat.end_of_file()
        return self.reports

    def nest_under(self, parent: Path | None, *, agent_id: str, call_id: str = "") -> None:
        """Makes this the chat of a sub-agent. Without its parent's file, its turns are runs of their own."""
        self.is_of_sub_agent = True
        if parent is None or parent == self.path:
            return
        parents = self.parents_in(parent)
        self.chat.parents.repeated_ids |= parents.repeated_ids

        def find_parent(at: int, prompt: str) -> Parent | None:
            parent = parents.find(at, prompt, agent_id=agent_id, call_id=call_id)
            if parent is None and at > parents.last_seen > 0:
                raise TooEarlyError
            return parent

        self.chat.find_parent = find_parent

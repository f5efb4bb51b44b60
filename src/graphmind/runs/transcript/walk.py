"""Going through a run's executions, to tell the dialogue who said what."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from graphmind.providers import summary
from graphmind.providers.messages import Data, Message, Text, ToolCall, ToolResult, remaining
from graphmind.providers.reader import read_answer, read_conversation, read_prompt
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import MESSAGES_REPORTER, Execution
from graphmind.runs.rows import Row, is_embedding
from graphmind.runs.store import Reader
from graphmind.runs.transcript.dialogue import Dialogue
from graphmind.runs.transcript.entries import Entry, Outline, Place, flattened
from graphmind.runs.transcript.tool_calls import error_text
from graphmind.text.names import without_ids

_TOOL_KINDS = ("tool", "retriever", "resource")


class _Level(Struct):
    """An execution that the walk is inside of."""

    row: Row
    place: Place
    # Where its children's entries go.
    outline: Outline
    # The nearest agent, or the tool that stands in for one.
    agent: str
    # Whether an agent that starts here is a sub-agent.
    is_in_speaker: bool
    # A guardrail has one of its own.
    dialogue: Dialogue
    # Kept for an agent or a root, whose own payloads serve where no model call has any.
    execution: Execution | None = None
    has_prompt: bool = False
    has_answer: bool = False


def transcribe(
    reader: Reader, trees: Iterable[Tree], *, with_run_ids: bool, is_resumed: bool
) -> tuple[list[Entry], Row | None]:
    """Returns the entries of the runs in order, and a model call whose content was not recorded, if there is one."""
    outline: Outline = []
    dialogue = Dialogue(is_resumed=is_resumed)
    unrecorded = None
    for tree in trees:
        dialogue.start_run()
        walk = _Walk(tree, dialogue, outline, tree.run.id if with_run_ids else "")
        walk.run(reader)
        unrecorded = unrecorded or walk.unrecorded
    return list(flattened(outline)), unrecorded


class _Walk:
    def __init__(self, tree: Tree, dialogue: Dialogue, outline: Outline, run_id: str) -> None:
        self.unrecorded: Row | None = None
        self._tree, self._dialogue, self._outline, self._run_id = tree, dialogue, outline, run_id
        self._rows = list(tree.depth_first())
        self._speakers, self._main_agent = self._find_speakers()
        self._levels: list[_Level] = []

    def run(self, reader: Reader) -> None:
        wanted = [row for row in self._rows if self._is_read(row)]
        executions = reader.executions(self._tree.run, wanted)
        for row in self._rows:
            while self._levels and self._levels[-1].row is not self._tree.parents[row.key]:
                self._leave()
            self._enter(row, next(executions) if self._is_read(row) else None)
        while self._levels:
            self._leave()

    def _is_read(self, row: Row) -> bool:
        """A framework's steps hold its whole state, and add nothing to a conversation."""
        parent = self._tree.parents[row.key]
        if is_embedding(row) or (parent and parent.meta.kind == row.meta.kind == "retriever"):
            return False
        return parent is None or row.meta.kind in ("agent", "llm", *_TOOL_KINDS)

    def _find_speakers(self) -> tuple[set[str], str | None]:
        """Returns the agents that call a model themselves, and the name that all the topmost of them share."""
        owners: dict[str, Row | None] = {}
        speakers = set()
        for row in self._rows:
            parent = self._tree.parents[row.key]
            owner = owners.get(parent.key) if parent else None
            owners[row.key] = row if row.meta.kind in ("agent", *_TOOL_KINDS) or row.meta.is_guardrail else owner
            if owner and row.meta.kind == "llm":
                speakers.add(owner.key)
        speakers = speakers or {row.key for row in self._rows if row.meta.kind == "agent"}
        nested: set[str] = set()
        for row in self._rows:
            parent = self._tree.parents[row.key]
            if parent and (
                parent.key in nested
                or parent.key in speakers
                or parent.meta.kind in _TOOL_KINDS
                or parent.meta.is_guardrail
            ):
                nested.add(row.key)
        topmost = {
            row.meta.name
            for row in self._rows
            if row.meta.kind == "agent" and row.key in speakers and row.key not in nested
        }
        return speakers, topmost.pop() if len(topmost) == 1 else None

    def _enter(self, row: Row, execution: Execution | None) -> None:
        outer, kind = self._levels[-1] if self._levels else None, row.meta.kind
        place = self._place(row, outer)
        level = _Level(
            row,
            place,
            outline=place.outline,
            agent=outer.agent if outer else "",
            is_in_speaker=bool(outer and outer.is_in_speaker),
            dialogue=outer.dialogue if outer else self._dialogue,
        )
        if _is_side_call(row, outer):
            level.dialogue, level.agent, level.is_in_speaker = Dialogue(), row.meta.name, False
        if row.meta.reporter == MESSAGES_REPORTER and row.started == row.finished and row.meta.has_output:
            pass  # Only the prompt that has its result shows where in the conversation it belongs.
        elif execution and kind in _TOOL_KINDS:
            level.outline = level.dialogue.tool_calls.executed(execution, self._tree.run.as_of_now(row.status), place)
            level.agent, level.is_in_speaker = row.meta.name, False
        elif execution and kind == "llm":
            self._add_model_call(level, execution, asker=(level.agent, outer.row.node if outer else ""))
        elif execution:
            level.execution, level.outline = execution, []
            place.outline.append(level.outline)
            if kind == "agent":
                level.agent, level.is_in_speaker = row.meta.name, row.key in self._speakers
        self._levels.append(level)

    def _place(self, row: Row, outer: _Level | None) -> Place:
        agent, depth = (outer.place.agent, outer.place.depth) if outer else ("", 0)
        if _is_side_call(row, outer):
            agent, depth = row.meta.name, depth + 1
        elif outer and outer.row.meta.kind in _TOOL_KINDS:
            agent, depth = outer.agent, depth + 1
        if row.meta.kind == "agent":
            depth += bool(outer and outer.is_in_speaker)
            is_named = depth or (row.key in self._speakers and row.meta.name != self._main_agent)
            agent = row.meta.name if is_named else agent
        return Place(outer.outline if outer else self._outline, row.node, row.key, self._run_id, agent, depth)

    def _add_model_call(self, level: _Level, execution: Execution, asker: tuple[str, str]) -> None:
        prompt, answer = read_prompt(execution.input), read_answer(execution.output)
        if execution.error and execution.error.name.startswith("HTTP "):
            answer = []  # The body of an error is not something that the model said.
        level.has_prompt, level.has_answer = bool(prompt), bool(answer)
        if prompt:
            level.dialogue.add_prompt(prompt, level.place, asker=(without_ids(asker[0]), without_ids(asker[1])))
        elif level.row.status == "ok":  # Some libraries record no messages for a call that fails.
            self.unrecorded = self.unrecorded or level.row
        reasons = [execution.finish_reason, *(message.finish_reason for message in answer)]
        level.dialogue.add_answer(answer, level.place, cut_off=any(map(summary.is_length_limit, reasons)))

    def _leave(self) -> None:
        level = self._levels.pop()
        if level.execution:
            self._add_own_payloads(level, level.execution)
        if level.row.signature and not (level.row.meta.kind in _TOOL_KINDS and self._is_read(level.row)):
            level.place.add("error", error=error_text(level.row.meta.error))
        if (
            self._levels
            and level.row.meta.kind not in _TOOL_KINDS
            and level.place.depth == self._levels[-1].place.depth
        ):
            self._levels[-1].has_prompt |= level.has_prompt
            self._levels[-1].has_answer |= level.has_answer

    def _add_own_payloads(self, level: _Level, execution: Execution) -> None:
        """Adds an agent's input if no model call shows it, and its output if that is not the model's last word."""
        if not level.has_prompt and execution.input not in (None, {}):
            opening: Outline = []
            level.outline.insert(0, opening)
            prompt = _as_messages(execution.input, "user", summary.question(execution.input))
            level.dialogue.add_prompt(prompt, replace(level.place, outline=opening), asker=(level.agent, ""))
            level.has_prompt = True
        answer = summary.answer(execution.output)
        if not level.has_answer and execution.output is not None:
            level.dialogue.add_answer(_own_words(_as_messages(execution.output, "assistant", answer)), level.place)
            level.has_answer = True
        elif answer and _is_prose(execution.output, answer) and not level.dialogue.has_answered(answer):
            level.dialogue.add_answer([Message("assistant", [Text(answer)])], level.place)


def _is_side_call(row: Row, outer: _Level | None) -> bool:
    return row.meta.is_guardrail and outer is not None


def _is_prose(output: object, answer: str) -> bool:
    """Whether an agent's output is text or messages for a person, and not data or an object that was printed."""
    is_said = isinstance(output, str) or read_conversation(output) is not None
    return is_said and not re.match(r"\s*(?:[<{\[]|[\w.]{1,100}\(|\w{1,100}=)", answer)


def _own_words(output: list[Message]) -> list[Message]:
    """Returns what an agent said after the user's last turn. Its tool calls are known from their executions."""
    turn = max((number + 1 for number, message in enumerate(output) if message.role == "user"), default=0)
    return [
        Message(message.role, [part for part in message.parts if not isinstance(part, ToolCall | ToolResult)])
        for message in output[turn:]
        if message.role == "assistant"
    ]


def _as_messages(payload: object, role: str, text: str) -> list[Message]:
    if conversation := read_conversation(payload):
        return conversation.messages
    is_only_text = text and (not isinstance(payload, dict) or len(remaining(payload)) == 1)
    return [Message(role, [Text(text) if is_only_text else Data(payload)])]

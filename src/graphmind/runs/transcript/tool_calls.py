"""Joining the three reports of one tool call: the model's request, the execution, and the result in later prompts."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from msgspec import UNSET, Struct

from graphmind.failures.results import of_result
from graphmind.providers.messages import ToolCall, ToolResult
from graphmind.providers.summary import tool_result
from graphmind.runs.model import Execution, Failure, Status
from graphmind.runs.transcript.entries import Entry, Outline, Place
from graphmind.text import jsontext

# The key under which every call waits.
_ANY = ...
# A handoff is reported under its usual name, even if the model was offered it under another.
_HANDOFF = "transfer_to_"


class ToolUse(Struct, eq=False):
    entry: Entry
    # Its name and arguments, as they were last reported.
    content: tuple[str, bytes]
    # What happened within the call, and further attempts at it.
    inside: Outline
    executed: bool = False
    in_a_prompt: bool = False
    result_given: bool = False
    # The attempt that took its place, and gets the result.
    retry: "ToolUse | None" = None


class ToolUses:
    def __init__(self) -> None:
        # Under each of its keys, in order. A call that no longer waits is dropped when it comes to the front.
        self._unexecuted: defaultdict[Hashable, deque[ToolUse]] = defaultdict(deque)
        self._unprompted: defaultdict[Hashable, deque[ToolUse]] = defaultdict(deque)
        self._prompted: defaultdict[Hashable, list[ToolUse]] = defaultdict(list)
        self._unanswered: dict[Hashable, ToolUse] = {}
        self._in_this_prompt: Counter[Hashable] = Counter()
        self._awaiting_results: defaultdict[Hashable, deque[ToolUse]] = defaultdict(deque)
        self._answered_in_prompt: set[ToolUse] = set()

    def requested(self, part: ToolCall, place: Place) -> None:
        """Adds a call that a model's answer asks for."""
        call = self._added(place, part.name, part.arguments)
        content = call.content
        key: Hashable
        for key in content, part.name, _content("", part.arguments), _ANY:
            self._unexecuted[key].append(call)
        for key in (part.id, content), content, part.name, part.id, _ANY:
            self._unprompted[key].append(call)

    def executed(self, execution: Execution, status: Status, place: Place) -> Outline:
        """Adds an execution to the call that asked for it, or else by itself. Returns the place for what it did."""
        name, arguments = execution.name, execution.input
        content = _content(name, arguments)
        # A framework may offer a tool to the model under another name, or report it with its class or method.
        keys: tuple[Hashable, ...] = content, name, _content("", arguments) if arguments else None, *name.split(".")
        if name.startswith(_HANDOFF):
            keys = *keys, _ANY
        earlier = self._unanswered.pop(content, None)
        call = self._next_unexecuted(keys[:1] if earlier else keys)
        if call is None:
            call = self._added(place, name, arguments)
            if earlier:
                call.entry.arguments = earlier.entry.arguments
                earlier.retry = call
            else:
                for key in content, name, _ANY:
                    self._unprompted[key].append(call)
        call.executed, call.content = True, content
        entry = call.entry
        entry.node_id, entry.instance_id, entry.run_id = place.node_id, place.instance_id, place.run_id
        if execution.error:
            entry.error = error_text(execution.error)
        if status in ("running", "aborted"):
            entry.status = status
        if execution.output is not None:
            _set_result(entry, tool_result(execution.output))
        if execution.error or (execution.output is None and arguments is not None):
            self._unanswered[content] = call
        return call.inside

    def start_prompt(self) -> None:
        self._in_this_prompt.clear()
        self._awaiting_results.clear()
        self._answered_in_prompt.clear()

    def in_prompt(self, part: ToolCall, place: Place) -> None:
        """Notes a call in a prompt's history, and adds it if it was not seen before."""
        content = _content(part.name, part.arguments)
        key = part.id, content
        call = self._seen_again(key) or self._first_seen(
            key, self._next_unprompted([key, content, part.name]) or self._added(place, part.name, part.arguments)
        )
        if call.entry.arguments is UNSET and part.arguments is not None:
            call.entry.arguments = part.arguments
        for name in {part.id, part.name, _ANY} - {""}:
            self._awaiting_results[name].append(call)

    def result_in_prompt(self, part: ToolResult, place: Place) -> None:
        """Gives a call the result as the model got it, which may be less or more than the tool returned."""
        waiting = self._awaiting_results
        # Where either side lacks the id, results come in the order of their calls.
        call = _first_waiting(
            [waiting[key] for key in (part.id, part.name, _ANY)], self._answered_in_prompt.__contains__
        )
        if call is None:
            # The prompt has the results alone: the provider keeps the history, or the library left the calls out.
            key = part.id, None if part.id else jsontext.encode(part.result)
            call = self._seen_again(key) or self._first_seen(
                key, self._next_unprompted([part.id, part.name or _ANY]) or self._added(place, part.name, None)
            )
        self._answered_in_prompt.add(call)
        while call.retry:
            call = call.retry
        # It has its result, so a later execution with the same name and arguments is a new call.
        call.executed = True
        if self._unanswered.get(call.content) is call:
            del self._unanswered[call.content]
        # Later prompts may shorten an old result, or clear it to save room.
        if not call.result_given:
            call.result_given = True
            _set_result(call.entry, part)

    def _seen_again(self, key: Hashable) -> ToolUse | None:
        """Returns the call that an earlier prompt had in this place. Like calls are told apart by their order."""
        self._in_this_prompt[key] += 1
        seen, number = self._prompted[key], self._in_this_prompt[key]
        return seen[number - 1] if number <= len(seen) else None

    def _first_seen(self, key: Hashable, call: ToolUse) -> ToolUse:
        call.in_a_prompt = True
        self._prompted[key].append(call)
        return call

    def _added(self, place: Place, name: str, arguments: Any) -> ToolUse:
        entry = place.add("tool", name=name, arguments=UNSET if arguments is None else arguments)
        call = ToolUse(entry, _content(name, arguments), inside=[])
        place.outline.append(call.inside)
        return call

    def _next_unexecuted(self, keys: Iterable[Hashable]) -> ToolUse | None:
        return _first_waiting([self._unexecuted[key] for key in keys], lambda call: call.executed)

    def _next_unprompted(self, keys: Iterable[Hashable]) -> ToolUse | None:
        return _first_waiting([self._unprompted[key] for key in keys if key != ""], lambda call: call.in_a_prompt)


def error_text(error: Failure | None) -> str:
    return (error and f"{error.name}: {error.message}".strip(": ")) or "Failed without a message."


def _first_waiting(queues: list[deque[ToolUse]], is_done: Callable[[ToolUse], bool]) -> ToolUse | None:
    for queue in queues:
        while queue:
            if not is_done(call := queue.popleft()):
                return call
    return None


def _content(name: str, arguments: Any) -> tuple[str, bytes]:
    return name, jsontext.encode_sorted(jsontext.parsed(arguments))


def _set_result(entry: Entry, part: ToolResult) -> None:
    entry.result, entry.media = part.result, tuple(part.media)
    if part.is_error and not (entry.error or entry.status):
        cause = None if isinstance(part.result, str) else of_result("", None, part.result, is_error=True).cause
        entry.error = cause.message if cause else part.result or '""'
    if entry.error and part.result in (entry.error, entry.error.partition(": ")[2]):
        entry.result = UNSET

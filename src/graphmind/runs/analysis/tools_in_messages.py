"""The tool calls of a trace that has no spans for them. An answer asks for each, and a later prompt has its result.

A call that got no result is known to have run only if a stack trace names its function.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from msgspec import Struct

from graphmind.failures.identity import tells_of
from graphmind.failures.results import of_result
from graphmind.failures.tracebacks import raised_in
from graphmind.providers.messages import Message, ToolCall, ToolResult
from graphmind.providers.reader import read_answer, read_prompt
from graphmind.runs.analysis.changes import RunChanges
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import MESSAGES_REPORTER, PROXY_REPORTER, TRANSCRIPT_REPORTER, Execution, Failure
from graphmind.runs.rows import Row
from graphmind.text import jsontext

# Gives the rows with their payloads.
Load = Callable[[list[Row]], Iterable[Execution]]

# So many of a prompt's last messages are tried first, so that a long prompt costs no more than a short one.
_LAST_MESSAGES = 3
_MOST_FAILED = 50
_ENDED = ("ok", "error", "aborted")
_NOTE = "The trace has no spans for tools, so this call was read from the conversation."
# As `duplicate_of`, it hides a row behind no other.
_NO_ROW = "none"


class _Asked(Struct, eq=False):
    call: ToolCall
    by: Execution


def may_show_tools(row: Row, input: bytes, output: bytes) -> bool:
    """Returns whether a row's JSON may have a tool's call or result that its source does not report by itself."""
    if not (row.meta.kind == "llm" or row.meta.logged) or row.meta.reporter in (PROXY_REPORTER, TRANSCRIPT_REPORTER):
        return False
    return any(word in text for text in (output, input) for word in (b'"tool', b'"function'))


def is_due(changes: RunChanges) -> bool:
    """Returns whether a finished run has news, and tool calls that only its messages may show."""
    run = changes.run
    has_news = any(row.meta.reporter != MESSAGES_REPORTER for row in changes.arrived + changes.carriers)
    return run.meta.messages_show_tools and not run.meta.reports_tools and has_news and run.status in _ENDED


def give_way_to_spans(changes: RunChanges) -> None:
    """Hides the calls that were read from messages, once a late span shows that tools have spans after all."""
    meta = changes.run.meta
    are_read = {row.meta.reporter == MESSAGES_REPORTER for row in changes.arrived if row.meta.kind == "tool"}
    is_first = False in are_read and not meta.reports_tools
    meta.reports_tools |= is_first
    # Calls are read only from a run that has ended.
    was_read = is_first and meta.messages_show_tools and changes.run.status in _ENDED
    if meta.reports_tools and (was_read or True in are_read):
        for row in changes.finishing_after(0):
            if row.meta.reporter == MESSAGES_REPORTER:
                changes.edit(row).duplicate_of = _NO_ROW


def tools_in_messages(tree: Tree, load: Load) -> list[Execution]:
    failed = list(load([row for row in tree.rows if row.status == "error" and not row.is_call][-_MOST_FAILED:]))
    failed.sort(key=lambda execution: (execution.finished, -execution.started))
    waiting: list[_Asked] = []
    found: list[Execution] = []
    # A request that is sent again brings the same results.
    seen: set[tuple[str, str, bytes]] = set()
    for call in load([row for row in tree.rows if row.meta.kind == "llm"]):
        messages = _new_messages(call)
        in_prompt = _asked_in(messages, call)
        results = [part for message in messages for part in message.parts if isinstance(part, ToolResult)]
        marks = [(result.id, result.name, jsontext.encode(result.result)) for result in results]
        for number, result in enumerate(results):
            earlier, own = _take(waiting, result), _take(in_prompt, result)
            if asked := earlier or (None if marks[number] in seen else own):
                found.append(_with_result(asked, result, f"{call.id}/result/{number}", call.started, failed))
        seen.update(marks)
        waiting += _asked_in(read_answer(call.output), call)
    return [*found, *_crashed(waiting, failed)]


def _asked_in(messages: list[Message], by: Execution) -> list[_Asked]:
    parts = (part for message in messages for part in message.parts)
    return [_Asked(part, by) for part in parts if isinstance(part, ToolCall) and part.name]


def _take(asked: list[_Asked], result: ToolResult) -> _Asked | None:
    """Gemini may give no ids, and then results come in the order of their calls."""
    by_id = (each for each in asked if result.id and each.call.id == result.id)
    by_name = (each for each in asked if not (result.id and each.call.id) and each.call.name == result.name)
    if found := next(by_id, None) or next(by_name, None):
        asked.remove(found)
    return found


def _new_messages(call: Execution) -> list[Message]:
    """Returns the model's last turn in a prompt, and what follows it.

    A call that was not recorded in full stands for several, and so for all since the user's last message.
    """

    def since(messages: list[Message], role: str) -> list[Message]:
        return list(takewhile(lambda message: message.role != role, reversed(messages)))[::-1]

    if call.hint:
        return since(read_prompt(call.input), "user")
    count = _LAST_MESSAGES
    while True:
        is_part = isinstance(call.input, list) and count < len(call.input)
        messages = read_prompt(call.input[-count:] if is_part else call.input)
        after = since(messages, "assistant")
        before = messages[: len(messages) - len(after)]
        turn = list(takewhile(lambda message: message.role == "assistant", reversed(before)))[::-1]
        if not is_part or len(turn) < len(before):
            return turn + after
        count *= 4


def _with_result(asked: _Asked, result: ToolResult, id: str, told_at: int, failed: list[Execution]) -> Execution:
    outcome = of_result(asked.call.name, asked.call.arguments, result.result, is_error=result.is_error)
    tool = _execution(asked, id, until=told_at)
    tool.status, tool.output, tool.declined = outcome.status, result.result, outcome.declined
    tool.error = outcome.cause and Failure(*outcome.cause)
    # The program's own span around the tool may have the exception. The failure then counts once.
    for span in failed:
        is_within = tool.started <= span.started and (span.finished or 0) <= told_at
        if is_within and span.error and tells_of(outcome.output, span.error):
            tool.parent_id, tool.started, tool.finished = span.id, span.started, span.finished
            tool.status, tool.error = "error", span.error
            break
    return tool


def _crashed(waiting: list[_Asked], failed: list[Execution]) -> Iterator[Execution]:
    for span in failed:
        ended = span.finished or 0
        earlier = [asked for asked in waiting if asked.by.started <= ended]
        raised = {name: span.error and raised_in(span.error, name) for name in {each.call.name for each in earlier}}
        if suspects := [asked for asked in earlier if raised[asked.call.name]]:
            tool = _execution(suspects[-1], f"{span.id}/crash", until=ended)
            tool.parent_id, tool.started = span.id, min(max(tool.started, span.started), ended)
            tool.status, tool.error = "error", (cause := raised[tool.name]) and Failure(*cause)
            if len(suspects) > 1:
                tool.input, tool.attributes["possibleInputs"] = None, [each.call.arguments for each in suspects]
            waiting = [asked for asked in waiting if asked not in suspects]
            yield tool


def _execution(asked: _Asked, id: str, until: int) -> Execution:
    """It lasts from the answer to the next request, and so includes whatever else the agent did in between."""
    by = asked.by
    return Execution(
        run_id=by.run_id,
        id=id,
        # A call that is a trace of its own stays its root.
        parent_id=by.parent_id if by.parent_id and not by.remote_parent else by.id,
        kind="tool",
        name=asked.call.name,
        reporter=MESSAGES_REPORTER,
        started=min(by.finished or until, until),
        finished=until,
        input=asked.call.arguments,
        attributes={"note": _NOTE},
        pausable=False,
        # A span that comes late may tell more.
        provisional=True,
    )

"""What a run was asked and what it answered. These are its own input and output, where it recorded them."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from graphmind.providers import summary
from graphmind.providers.reader import read_conversation
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.rows import Row, is_embedding
from graphmind.runs.store import Reader
from graphmind.text import jsontext


class Said(Struct):
    """A question or an answer, and the input or output that it is from."""

    row: Row
    payload: Any
    text: str
    # The payload is neither text nor messages, so a chat shows it as it is. A question's `text` is then the prompt.
    is_data: bool = False


Exchange = tuple[Said | None, Said | None]


def exchanges(reader: Reader, trees: list[Tree]) -> list[Exchange]:
    """Returns each run's question and answer. A model call may stand in, but never against the run's own word."""
    own = _read(reader, [(tree, _own_rows(tree)) for tree in trees])
    by_model = _read(
        reader,
        [
            (tree, [] if asked and asked.text and answered and answered.text else _model_calls(tree))
            for tree, (asked, answered) in zip(trees, map(_sides, own), strict=True)
        ],
    )
    return [_exchange(*each) for each in zip(trees, own, by_model, strict=True)]


# For each execution that was read, what its input asks and what its output answers.
_Reports = list[tuple[Said, Said]]


def _read(reader: Reader, wanted: list[tuple[Tree, list[Row]]]) -> list[_Reports]:
    payloads = reader.inputs_and_outputs([row for _, rows in wanted for row in rows])

    def report(tree: Tree, row: Row) -> tuple[Said, Said]:
        input, output = next(payloads)
        if (input is None or output is None) and (tree.hidden or row.meta.content_in):
            execution = next(reader.executions(tree.run, [row]))
            input, output = execution.input, execution.output
        return Said(row, input, summary.question(input)), Said(row, output, summary.answer(output))

    return [[report(tree, row) for row in rows] for tree, rows in wanted]


def _sides(reports: _Reports) -> Exchange:
    """Returns the first question that was recorded, and the last one's answer if that was."""
    asked = next((asked for asked, _ in reports if asked.payload not in (None, {})), None)
    return asked, next((answered for _, answered in reports[-1:] if answered.payload is not None), None)


def _ends(rows: list[Row]) -> list[Row]:
    return rows[:1] + rows[1:][-1:]


def _own_rows(tree: Tree) -> list[Row]:
    roots = [row for row in tree.children[""] if not row.parent or row.meta.remote_parent or row.meta.kind == "agent"]
    if len(roots) != 1 or roots[0].meta.has_output or roots[0].meta.kind == "agent" or tree.run.status != "ok":
        return _ends(roots)
    # A request's span may hold nothing but the agent.
    inside = [row for row in tree.children.get(roots[0].key, ()) if row.meta.kind in ("agent", "chain", "llm")]
    return roots + inside if len(inside) == 1 and inside[0].meta.kind != "llm" else roots


def _model_calls(tree: Tree) -> list[Row]:
    aside = tree.in_guardrails()
    return _ends([row for row in tree.rows if row.meta.kind == "llm" and not (is_embedding(row) or row.key in aside)])


def _exchange(tree: Tree, own: _Reports, by_model: _Reports) -> Exchange:
    asked, answered = _sides([report for report in own if not _is_command(report[0].payload)])
    first, last = _sides(by_model)
    # A guard's or a rewriter's prompt holds the question, which a later call then asks by itself.
    if first and (later := by_model[-1][0]).text not in ("", first.text) and later.text in first.text:
        first = later
    asked = _chosen(asked, first)
    if asked and asked.is_data and first:
        asked.text = first.text
    # What a model last said in a run that failed or goes on is not its answer.
    return asked, _chosen(answered, last if tree.run.status == "ok" else None)


def _is_command(input: Any) -> bool:
    """Whether it is the command line of a program that was recorded, which nobody asked."""
    return isinstance(input, dict) and input.keys() == {"command"} and isinstance(input["command"], list)


def _chosen(own: Said | None, by_model: Said | None) -> Said | None:
    if own is None or own.text:
        return own or by_model
    value = jsontext.parsed(own.payload)
    if read_conversation(value) or value in ("", [], {}):
        return own
    values = [each for each in _values(value) if each not in (None, "")]
    texts = [each for each in values if isinstance(each, str)]
    printed = [text for text in texts if summary.is_printed_object(text)]
    if by_model and by_model.text and any(_words(by_model.text) in _words(text) for text in printed):
        return by_model
    if len(values) == len(texts) == 1 and not printed:
        return Said(own.row, own.payload, texts[0])
    return Said(own.row, value, "", is_data=True)


def _values(value: Any) -> Iterator[Any]:
    """Yields every plain value within a payload."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending += item.values() if isinstance(item, dict) else item
        else:
            yield item


def _words(text: str) -> str:
    """Returns what a text has in common with the way that it is printed inside an object."""
    return re.sub(r"\\+[nrt]|\W", "", text)
